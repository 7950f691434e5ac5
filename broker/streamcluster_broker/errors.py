"""Errors that a person can mend."""


class StartupError(Exception):
    """The broker cannot start. The message is one line that names the cause."""


class RefusedError(Exception):
    """An admin command cannot be carried out. The message is for the person who gave it."""
