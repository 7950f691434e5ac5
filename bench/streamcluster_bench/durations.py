"""Durations as people write them in Kubernetes: 500ms, 30s, 1m30s."""

import re

PATTERN = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"
_PART = re.compile(r"([0-9.]+)(ms|s|m|h)")
_UNIT_SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0}


def seconds(written: str) -> float:
    if not re.fullmatch(PATTERN, written):
        raise ValueError(
            f"{written!r} is not a duration; write a number and ms, s, m or h, like 30s"
        )
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _PART.findall(written))


def text(length: float) -> str:
    """What `seconds` reads, to the microsecond: 2m30s, 1.5s, 0.25ms."""
    if 0 < length < 1:
        return f"{round(length * 1000, 3):g}ms"
    minutes, rest = divmod(round(length, 3), 60)
    hours, minutes = divmod(int(minutes), 60)
    parts = [(hours, "h"), (minutes, "m"), (round(rest, 3), "s")]
    return "".join(f"{number:g}{unit}" for number, unit in parts if number) or "0s"
