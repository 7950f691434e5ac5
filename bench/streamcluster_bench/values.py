"""The kinds of value in a spec: how each is read, and how the CRD describes it."""

from collections.abc import Iterator
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema

from streamcluster_bench import durations, sizes
from streamcluster_bench.hints import hint
from streamcluster_bench.result import Summary

HIGHEST_RATE = 100_000_000
MOST_SHARDS = 256


def _numeric_paths(model: type[BaseModel]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        for kind in get_args(field.annotation) or [field.annotation]:
            if kind in (int, float):
                yield field.alias or name
            elif isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from (f"{field.alias or name}.{path}" for path in _numeric_paths(kind))


METRICS = tuple(_numeric_paths(Summary))
"""What a threshold can bound."""


def _metric(value: object) -> str:
    path = str(value).strip()
    if path not in METRICS:
        advice = hint(path, METRICS) or "; write a path like endToEnd.latencyMs.p99"
        raise ValueError(f"{path!r} is not a figure of the result{advice}")
    return path


def _duration(value: object) -> str:
    text = str(value).replace(" ", "")
    text = "0s" if text == "0" else text
    durations.seconds(text)
    return text


def _positive_duration(value: object) -> str:
    text = _duration(value)
    if durations.seconds(text) == 0:
        raise ValueError("must be longer than 0s")
    return text


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _acks(value: object) -> str:
    text = str(value).strip().lower()
    return "all" if text == "-1" else text


def _setting(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _number(value: object) -> object:
    if isinstance(value, bool):  # pydantic would read `yes` as 1
        raise ValueError("must be a number")
    return value


def _number_or(*words: str, most: int) -> BeforeValidator:
    def read(value: object) -> int | str:
        text = str(value).strip().lower()
        if text in words:
            return text
        if text.replace("_", "").isdecimal() and 1 <= int(text.replace("_", "")) <= most:
            return int(text.replace("_", ""))
        choices = " or ".join(words)
        raise ValueError(f"should be a whole number from 1 to {most}, or {choices} (got {value!r})")

    return BeforeValidator(read)


def _int_or_string(pattern: str, least: int, most: int) -> WithJsonSchema:
    bounds = {"minimum": least, "maximum": most, "maxLength": 32}
    return WithJsonSchema({"x-kubernetes-int-or-string": True, "pattern": pattern, **bounds})


NUMBER = BeforeValidator(_number)
WORD = BeforeValidator(_word)
_BYTES = BeforeValidator(lambda value: sizes.in_bytes(str(value).strip()))
_DURATION_SCHEMA = WithJsonSchema({"type": "string", "pattern": durations.PATTERN})

STAMP_SIZE = 16
"""Bytes at the start of every record's value that name its run, producer and sequence."""

Duration = Annotated[str, BeforeValidator(_duration), _DURATION_SCHEMA]
PositiveDuration = Annotated[str, BeforeValidator(_positive_duration), _DURATION_SCHEMA]
Acks = Annotated[
    Literal["0", "1", "all"],
    BeforeValidator(_acks),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "enum": [0, 1, -1, "0", "1", "-1", "all"]}),
]
Setting = Annotated[
    str, BeforeValidator(_setting), WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})
]
Metric = Annotated[
    str, BeforeValidator(_metric), WithJsonSchema({"type": "string", "enum": list(METRICS)})
]
Pace = Annotated[
    int | Literal["max", "search"],
    _number_or("max", "search", most=HIGHEST_RATE),
    _int_or_string("^([0-9]+|max|search)$", 1, HIGHEST_RATE),
]
Shards = Annotated[
    int | Literal["cores"],
    _number_or("cores", most=MOST_SHARDS),
    _int_or_string("^([0-9]+|cores)$", 1, MOST_SHARDS),
]

RecordSize = Annotated[
    int, Field(ge=STAMP_SIZE, le=16 << 20), _BYTES, _int_or_string(sizes.PATTERN, 16, 16 << 20)
]
BatchSize = Annotated[
    int, Field(ge=1, le=1 << 30), _BYTES, _int_or_string(sizes.PATTERN, 1, 1 << 30)
]
Volume = Annotated[int, Field(ge=0, le=1 << 50), _BYTES, _int_or_string(sizes.PATTERN, 0, 1 << 50)]
PositiveVolume = Annotated[
    int, Field(ge=1, le=1 << 50), _BYTES, _int_or_string(sizes.PATTERN, 1, 1 << 50)
]

Rate = Annotated[int, Field(ge=1, le=HIGHEST_RATE), NUMBER]
Count = Annotated[int, Field(ge=1, le=1_000), NUMBER]
Many = Annotated[int, Field(ge=1, le=10_000_000), NUMBER]
AnyNumber = Annotated[int, Field(ge=0, le=1_000_000), NUMBER]
Records = Annotated[int, Field(ge=1, le=10**12), NUMBER]
WarmupRecords = Annotated[int, Field(ge=0, le=10**12), NUMBER]
Share = Annotated[float, Field(ge=0, le=1), NUMBER]
PositiveShare = Annotated[float, Field(ge=0.01, le=1), NUMBER]
Bound = Annotated[float, Field(allow_inf_nan=False), NUMBER]
