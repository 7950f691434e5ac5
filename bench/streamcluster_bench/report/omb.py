"""A result in the JSON of the OpenMessaging Benchmark, whose readers reject any other key.

OMB times publishing from the actual send and gives the delay before it apart, in microseconds.
Its arrays have no way to say "absent", so an interval without a record has 0, as in OMB itself.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from streamcluster_bench.report.percentiles import Distribution, distribution
from streamcluster_bench.result import Interval, Latency, Result

_SUFFIXES = {
    "50pct": ("p50", 50),
    "75pct": ("p75", 75),
    "95pct": ("p95", 95),
    "99pct": ("p99", 99),
    "999pct": ("p999", 99.9),
    "9999pct": ("p9999", 99.99),
    "Max": ("max", 100),
}
_TICKS_PER_HALVING = 100


@dataclass(frozen=True)
class _Family:
    name: str
    histogram: str
    of: Callable[[Interval], Latency | None]
    in_micros: bool = False

    def unit(self, micros: float) -> float:
        """OMB declares the delay's percentiles as integers."""
        return round(micros) if self.in_micros else round(micros) / 1000

    def mean(self, micros: float) -> float:
        return round(float(micros), 3) if self.in_micros else round(micros / 1000, 6)


_PUBLISH = _Family("publishLatency", "sendLatency", lambda each: each.send_latency_ms)
_DELAY = _Family("publishDelayLatency", "sendDelay", lambda each: each.send_delay_ms, True)
_END_TO_END = _Family("endToEndLatency", "endToEnd", lambda each: each.end_to_end_latency_ms)


def omb_json(result: Result) -> str:
    series = result.ten_second_series or result.series

    def count(name: str) -> int:
        value = result.settings.get(name)
        return value if isinstance(value, int) else 0

    document: dict[str, object] = {
        "workload": result.name,
        "driver": str(result.settings.get("driver", "")),
        "messageSize": count("recordSize"),
        "topics": count("topics"),
        "partitions": count("partitions"),
        "producersPerTopic": count("producers"),
        "consumersPerTopic": count("consumers"),
        "publishRate": [each.produce_records_per_second for each in series],
        "publishErrorRate": [each.failed_records_per_second for each in series],
        "consumeRate": [each.consume_records_per_second for each in series],
        "backlog": [each.backlog for each in series],
    }
    for family in _PUBLISH, _DELAY, _END_TO_END:
        document |= _arrays(family, [family.of(each) for each in series])
        document |= _aggregates(family, distribution(result, family.histogram))
    return json.dumps(document, indent=2)


def _arrays(family: _Family, latencies: list[Latency | None]) -> dict[str, list[float]]:
    """What the driver never timed is an empty array."""

    def micros(field: str) -> list[float]:
        values = [getattr(each, field, None) for each in latencies]
        seen = any(value is not None for value in values)
        return [(value or 0) * 1000 for value in values] if seen else []

    arrays = {f"{family.name}Avg": [family.mean(each) for each in micros("mean")]}
    for suffix, (field, _) in _SUFFIXES.items():
        arrays[family.name + suffix] = [family.unit(each) for each in micros(field)]
    return arrays


def _aggregates(family: _Family, whole: Distribution | None) -> dict[str, object]:
    name = f"aggregated{family.name[0].upper()}{family.name[1:]}"
    if whole is None:
        return {f"{name}Quantiles": {}}
    figures: dict[str, object] = {f"{name}Avg": family.mean(whole.mean)}
    for suffix, (_, percent) in _SUFFIXES.items():
        figures[name + suffix] = family.unit(whole.at(percent))
    figures[f"{name}Quantiles"] = {
        str(percent): family.unit(whole.at(percent)) for percent in _percents(whole.count)
    }
    return figures


def _percents(count: int) -> Iterator[float]:
    """HdrHistogram's own ladder: equal steps in each halving of the distance to 100%."""
    left = 100.0
    while left * count >= 100:
        for tick in range(_TICKS_PER_HALVING):
            yield round(100 - left + left / 2 * tick / _TICKS_PER_HALVING, 12)
        left /= 2
    yield 100.0
