"""A StreamCluster: observe, decide, apply, report. Only `observe` and `reconcile` do I/O."""
