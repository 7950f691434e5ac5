"""Figures and users' text, written the same way in every report."""

import json
import unicodedata

ABSENT = "-"
PERCENTILES = {
    "p25": "p25",
    "p50": "p50",
    "p75": "p75",
    "p90": "p90",
    "p95": "p95",
    "p99": "p99",
    "p99.9": "p999",
    "p99.99": "p9999",
    "max": "max",
}
"""The field of `Latency` for each name that a reader sees."""

_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}
_DIRECTION_MARKS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def plain(text: str) -> str:
    """One line that can neither steer a terminal nor reverse the figures that follow it."""
    if text.isprintable():
        return text
    return "".join(
        each.encode("unicode_escape").decode()
        if unicodedata.category(each) in _UNPRINTABLE
        or unicodedata.bidirectional(each) in _DIRECTION_MARKS
        else each
        for each in text
    )


def whole(value: float | None) -> str:
    return ABSENT if value is None else f"{value:,.0f}"


def figure(value: float | None) -> str:
    """About three significant digits, and never an exponent."""
    if value is None:
        return ABSENT
    size = abs(value)
    places = 0 if size >= 100 or size == 0 else 1 if size >= 10 else 2 if size >= 0.1 else 3
    return f"{value:,.{places}f}"


def exact(value: float | None) -> str:
    """For limits and the figures held against them, which rounding could make look equal."""
    return ABSENT if value is None else f"{value:,.6f}".rstrip("0").rstrip(".")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def setting(value: object) -> str:
    if value is None:
        return ABSENT
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def flattened(settings: dict[str, object], prefix: str = "") -> dict[str, str]:
    """Nested settings by their dotted names."""
    flat: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}.")
        elif value is not None and value != []:
            flat[f"{prefix}{name}"] = setting(value)
    return flat
