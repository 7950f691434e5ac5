"""The one error that a benchmark shows to its user."""


class BenchmarkError(Exception):
    """A benchmark cannot run. The message is one line that names the cause."""
