"""Liveness, elections and the register: one instance a broker, free of I/O."""
