"""Showing a run and its result."""
