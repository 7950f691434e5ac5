"""Errors that a person can mend."""


class StartupError(Exception):
    """The broker cannot start. The message is one line that names the cause."""
