"""Checks spec fields, and names the first that is wrong."""

import reprlib
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import ValidationError

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.hints import hint
from streamcluster_bench.layers import Fields, fields_of
from streamcluster_bench.spec import BenchmarkSpec, FaultSpec, ThresholdSpec

SPEC_FIELDS = frozenset(field.alias or name for name, field in BenchmarkSpec.model_fields.items())
_NESTED_FIELDS = {"fault": FaultSpec.model_fields, "thresholds": ThresholdSpec.model_fields}


def refuse_unknown(mapping: Mapping[Any, Any], known: Collection[str], prefix: str = "") -> None:
    for key in mapping:
        if key not in known:
            raise BenchmarkError(f"unknown field {prefix}{key}{hint(key, known)}")


def validated(given: Fields, prefix: str = "", written: Mapping[str, str] | None = None) -> Fields:
    """`written` has the user's own names for fields that were translated."""
    refuse_unknown(given, SPEC_FIELDS, prefix)
    try:
        present = {name: value for name, value in given.items() if value is not None}
        return fields_of(BenchmarkSpec.model_validate(present))
    except ValidationError as error:
        errors = error.errors()
    # A misspelt key is also a missing one, and the misspelling is the better clue.
    first = min(errors, key=lambda each: each["type"] != "extra_forbidden")
    field, *inside = first["loc"] or [""]
    path = prefix + (written or {}).get(str(field), str(field))
    path += "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in inside)
    match first["type"]:
        case "extra_forbidden":
            advice = hint(inside[-1], _NESTED_FIELDS[str(field)])
            raise BenchmarkError(f"unknown field {path}{advice}")
        case "value_error":
            problem = str(first["ctx"]["error"])
        case "missing":
            problem = "is missing"
        case "model_type" | "dict_type":
            problem = "must be a mapping"
        case "list_type":
            problem = "must be a list, like [a, b]"
        case _:
            problem = f"{first['msg'].removeprefix('Input ')} (got {reprlib.repr(first['input'])})"
    raise BenchmarkError(f"{path}: {problem}" if field else problem)
