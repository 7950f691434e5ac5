"""Any percentile of a result's encoded histograms."""

import zlib
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from math import ceil

from hdrh import codec
from hdrh.histogram import HdrHistogram

from streamcluster_bench.result import Result

_DAMAGE = (
    ValueError,
    IndexError,
    OverflowError,
    MemoryError,
    zlib.error,
    codec.HdrCookieException,
    codec.HdrLengthException,
    codec.HdrHistogramSettingsException,
)


@dataclass(frozen=True)
class Distribution:
    micros: list[int]
    """Every value that was recorded, rising."""
    running: list[int]
    """How many records took that long at most."""

    @property
    def count(self) -> int:
        return self.running[-1]

    @property
    def mean(self) -> float:
        before = [0, *self.running]
        return (
            sum(v * (n - m) for v, n, m in zip(self.micros, self.running, before, strict=False))
            / self.count
        )

    def at(self, percent: float) -> int:
        # As a decimal: 99.9% of 1,000 in floating point is a little over 999.
        rank = ceil(Fraction(str(percent)) * self.count / 100)
        return self.micros[bisect_left(self.running, min(rank, self.count))]


def distribution(result: Result, name: str) -> Distribution | None:
    """None where the histogram is absent, empty or unreadable."""
    if name not in result.histograms:
        return None
    try:
        histogram = HdrHistogram.decode(result.histograms[name])
        slots = [(slot, count) for slot, count in enumerate(histogram.counts[:]) if count]
        micros = [
            histogram.get_highest_equivalent_value(histogram.get_value_from_index(slot))
            for slot, _ in slots
        ]
    except _DAMAGE:
        return None
    return Distribution(micros, list(accumulate(count for _, count in slots))) if slots else None
