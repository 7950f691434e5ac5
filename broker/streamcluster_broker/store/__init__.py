"""Stores for the register: one value with compare-and-swap."""
