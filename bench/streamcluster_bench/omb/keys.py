"""What OMB's two kinds of file have in common: keys that it would ignore, and numbers."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.hints import nearest
from streamcluster_bench.validation import SPEC_FIELDS

_NEAR_MISS = 0.8


def unknown_keys(content: Mapping[Any, Any], known: Collection[str], kind: str) -> list[str]:
    """Forks add keys, so these are allowed, unless one looks like a mistake."""
    unknown = [str(key) for key in content if key not in known]
    for key in unknown:
        if key in SPEC_FIELDS:
            raise BenchmarkError(f"{key} is not a key of an OMB {kind} file; use --set {key}=VALUE")
        if near := nearest(key, known, _NEAR_MISS):
            raise BenchmarkError(f"unknown key {key} in an OMB {kind} file; did you mean {near}?")
    return unknown


def number(name: str, value: object) -> float:
    text = str(value).strip()
    if not re.fullmatch(r"[0-9]{1,15}(_[0-9]{3}){0,4}(\.[0-9]+)?", text):
        raise BenchmarkError(f"{name}: should be a number, 0 or more, with no unit (got {text!r})")
    return float(text)


def truth(name: str, value: object) -> bool:
    text = str(value).strip().lower()
    if text not in {"true", "false"}:
        raise BenchmarkError(f"{name}: should be true or false (got {text!r})")
    return text == "true"
