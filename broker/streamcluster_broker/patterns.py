"""Regular expressions from clients. RE2 is Kafka's dialect, and it never backtracks.

The limits bound the time that it takes to compile one.
"""

MAX_PATTERN_BYTES = 4096
# Each is hundreds of ranges, which RE2 expands before it looks at the size of the program.
MAX_UNICODE_CLASSES = 16
# For a program and its caches. The library keeps the last 128 that it compiled.
MAX_PATTERN_MEMORY = 256 * 1024


class PatternError(Exception):
    """The message says what is wrong with the pattern."""


class Pattern:
    def __init__(self, text: str) -> None:
        """Raises `PatternError`."""
        import re2  # Most brokers never need it.

        data = text.encode()
        if len(data) > MAX_PATTERN_BYTES:
            raise PatternError(f"it is longer than {MAX_PATTERN_BYTES} bytes")
        if data.lower().count(rb"\p") > MAX_UNICODE_CLASSES:
            raise PatternError(f"it has more than {MAX_UNICODE_CLASSES} Unicode classes")
        options = re2.Options()
        options.log_errors, options.never_capture, options.max_mem = False, True, MAX_PATTERN_MEMORY
        try:
            self._program = re2.compile(data, options)
        except re2.error as error:
            raise PatternError(error.args[0].decode(errors="replace")) from None
        # At worst, each of them runs for each byte of a text.
        self.instructions: int = self._program.programsize

    def matches(self, text: str) -> bool:
        """As a whole."""
        return self._program.fullmatch(text.encode()) is not None
