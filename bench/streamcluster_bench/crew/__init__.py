"""The processes that make the load, and how the one that leads the run talks to them.

The leader makes no load itself, so its display and its probes never show in a latency.
"""
