"""A StreamCluster: observe, decide, apply, report.

Only `observe`, `maintain`, `act` and `reconcile` do I/O.
"""
