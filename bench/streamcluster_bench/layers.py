"""Lays specs over one another: the defaults, a preset, files, flags."""

from dataclasses import dataclass, field
from typing import Any

from streamcluster_bench.spec import ALTERNATIVES, BenchmarkSpec

Fields = dict[str, Any]
"""Part of a spec, by camelCase names."""

_NESTED = ("topicConfig", "fault")
_OURS = set(BenchmarkSpec.model_fields)


@dataclass(frozen=True)
class Layer:
    """What one file says."""

    fields: Fields
    title: str | None = None
    """The name that an OMB workload gives itself."""
    bare: bool = False
    """A spec without a manifest around it, such as a copied preset."""
    sample_value: bytes | None = None
    notes: list[str] = field(default_factory=list)
    security: dict[str, str] = field(default_factory=dict, repr=False)
    """The TLS and SASL properties of an OMB driver file."""


def fields_of(spec: BenchmarkSpec) -> Fields:
    """What was set. The operator's spec has more fields, which are left out."""
    return spec.model_dump(by_alias=True, include=_OURS, exclude_unset=True, exclude_none=True)


def overlay(lower: Fields, upper: Fields) -> Fields:
    replaced = {name for pair in ALTERNATIVES if upper.keys() & pair for name in pair}
    merged = {name: value for name, value in lower.items() if name not in replaced} | upper
    for name in _NESTED:
        if name in lower and name in upper:
            merged[name] = lower[name] | upper[name]
    return merged
