class CompareError(Exception):
    """The comparison cannot go on. The message names the cause."""
