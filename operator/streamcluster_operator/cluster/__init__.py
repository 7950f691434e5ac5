"""A StreamCluster: observe, decide, apply, report.

Only `observe`, `entrance`, `wiring`, `tls.keeper`, `maintain`, `act` and `reconcile` do I/O.
"""
