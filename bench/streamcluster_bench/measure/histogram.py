"""An HdrHistogram of microseconds with three significant digits, holding only the used slots.

The `hdrh` package records and reads one value at a time in Python, which would hold up the load.
So `recorder` counts in the standard layout, and `hdrh` only encodes the outcome.
"""

from collections.abc import Iterable
from typing import Self

import msgspec
import numpy as np
from hdrh.histogram import HdrHistogram

from streamcluster_bench.measure.schedule import Integers
from streamcluster_bench.result import Latency

EXACT_BITS = 11  # values below 2**11 have a slot each; every doubling above has 2**10 slots
HIGHEST = (1 << 37) - 1  # 38 hours
_SLOTS_PER_DOUBLING = 1 << (EXACT_BITS - 1)
SLOTS = (HIGHEST.bit_length() - EXACT_BITS + 2) * _SLOTS_PER_DOUBLING
_PARTS_PER_10000 = {
    "p25": 2500,
    "p50": 5000,
    "p75": 7500,
    "p90": 9000,
    "p95": 9500,
    "p99": 9900,
    "p999": 9990,
    "p9999": 9999,
}


def _highest_in(slot: int) -> int:
    shift = max(slot // _SLOTS_PER_DOUBLING - 1, 0)
    return ((slot - shift * _SLOTS_PER_DOUBLING + 1) << shift) - 1


class Histogram(msgspec.Struct, frozen=True):
    pairs: bytes = b""
    """Ascending slots, then their counts, as little-endian 64-bit integers."""
    count: int = 0
    sum: float = 0
    max: int = 0

    @classmethod
    def of(cls, counts: Integers, total: float, highest: int) -> Self:
        """`counts` has every slot."""
        slots = np.flatnonzero(counts)
        used = counts[slots]
        return cls(np.array([slots, used], "<i8").tobytes(), int(used.sum()), total, highest)

    @classmethod
    def decode(cls, text: str, total: float, highest: int) -> Self:
        """From the standard encoding of one with our range and precision."""
        counts = np.array(HdrHistogram.decode(text).counts, np.int64)
        return cls.of(counts, total, highest)

    @classmethod
    def merged(cls, parts: Iterable[Self]) -> Self:
        filled = [part for part in parts if part.count]
        if len(filled) < 2:
            return filled[0] if filled else cls()
        counts = np.zeros(SLOTS, np.int64)
        for part in filled:
            slots, used = part._arrays()
            counts[slots] += used
        return cls.of(counts, sum(part.sum for part in filled), max(part.max for part in filled))

    def latency(self) -> Latency | None:
        if not self.count:
            return None
        slots, counts = self._arrays()
        ranks = [-(-self.count * parts // 10_000) for parts in _PARTS_PER_10000.values()]
        found = slots[np.searchsorted(np.cumsum(counts), ranks)].tolist()
        percentiles = {
            name: min(_highest_in(slot), self.max) / 1000
            for name, slot in zip(_PARTS_PER_10000, found, strict=True)
        }
        return Latency(mean=round(self.sum / self.count) / 1000, max=self.max / 1000, **percentiles)

    def encode(self) -> str:
        standard = HdrHistogram(1, HIGHEST, 3)
        for slot, count in self._arrays().T.tolist():
            standard.record_value(_highest_in(slot), count)
        return bytes(standard.encode()).decode()

    def _arrays(self) -> Integers:
        return np.frombuffer(self.pairs, "<i8").reshape(2, -1)
