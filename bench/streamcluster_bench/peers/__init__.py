"""Transports that need no broker, measured by a Java helper: Aeron and Chronicle Queue."""
