"""`kubectl streamcluster`. It talks only to the API server; the operator does the work."""
