"""StreamUsers. Only `roster` and `reconcile` do I/O."""
