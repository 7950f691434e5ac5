"""A cluster's certificates. Only `keeper` does I/O."""
