"""Regular expressions from clients. RE2 is Kafka's dialect, and it never backtracks."""

from collections.abc import Callable

MAX_PATTERN_MEMORY = 1 << 20


def full_matcher(pattern: str) -> Callable[[str], object] | None:
    """Its result is true for a text that matches as a whole. None if the pattern is not valid."""
    import re2  # Most brokers never need it.

    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, MAX_PATTERN_MEMORY
    try:
        match: Callable[[str], object] = re2.compile(pattern, options).fullmatch
    except re2.error:
        return None
    return match
