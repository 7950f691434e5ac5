"""Durations as people write them in Kubernetes: 500ms, 30s, 1m30s."""

import re

PATTERN = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$"
_PART = re.compile(r"([0-9.]+)(ms|s|m|h)")
_UNIT_SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0}


def seconds(text: str) -> float:
    if not re.fullmatch(PATTERN, text):
        raise ValueError(f"{text!r} is not a duration; write a number and ms, s, m or h, like 30s")
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in _PART.findall(text))
