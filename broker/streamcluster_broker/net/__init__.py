"""Sockets and the event loop."""
