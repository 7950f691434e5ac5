"""Subscriptions by regular expression. RE2 matches in linear time, and limits bound the rest."""

from collections.abc import Iterable
from typing import Any

from streamcluster_broker.groups.consumer.jobs import WORK_PER_SLICE, Steps

MAX_PATTERN_BYTES = 4096
# Each is hundreds of ranges, which RE2 expands before it looks at the size of the program.
MAX_UNICODE_CLASSES = 16
# For a program and its caches. The library keeps the last 128 that it compiled.
_MAX_MEMORY = 256 * 1024
# At worst, each instruction of a program runs for each character of a name.
_INSTRUCTIONS_PER_WORK = 200


class PatternError(Exception):
    """The message says what is wrong with the pattern."""


def compile_pattern(pattern: str) -> Any:
    import re2  # Few clusters need it, and every shard would pay for loading it.

    data = pattern.encode()
    if len(data) > MAX_PATTERN_BYTES:
        raise PatternError(f"it is longer than {MAX_PATTERN_BYTES} bytes")
    if data.lower().count(rb"\p") > MAX_UNICODE_CLASSES:
        raise PatternError(f"it has more than {MAX_UNICODE_CLASSES} Unicode classes")
    options = re2.Options()
    options.max_mem = _MAX_MEMORY
    options.never_capture = True
    options.log_errors = False
    try:
        return re2.compile(data, options)
    except re2.error as error:
        raise PatternError(error.args[0].decode(errors="replace")) from None


def matching(pattern: str, names: Iterable[str]) -> Steps[frozenset[str]]:
    """The names that the pattern matches in full."""
    try:
        program = compile_pattern(pattern)
    except PatternError:  # Only a log that another build wrote can hold one.
        return frozenset()
    yield min(len(pattern), WORK_PER_SLICE)
    size, found = program.programsize, []
    for name in names:
        if program.fullmatch(name.encode()):
            found.append(name)
        yield 2 + len(name) * size // _INSTRUCTIONS_PER_WORK
    return frozenset(found)
