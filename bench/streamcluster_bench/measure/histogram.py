"""An HdrHistogram of microseconds with three significant digits, filled an array at a time.

The `hdrh` package records and reads one value at a time in Python, which would hold up the load.
So the counts live in NumPy, in the standard layout, and `hdrh` only encodes them.
"""

import numpy as np
from hdrh.histogram import HdrHistogram

from streamcluster_bench.measure.schedule import Integers, Seconds
from streamcluster_bench.result import Latency

_EXACT_BITS = 11  # values below 2**11 have a slot each; every doubling above has 2**10 slots
_SLOTS_PER_DOUBLING = 1 << (_EXACT_BITS - 1)
_HIGHEST = (1 << 37) - 1  # 38 hours
_SLOTS = (_HIGHEST.bit_length() - _EXACT_BITS + 2) * _SLOTS_PER_DOUBLING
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


class Histogram:
    def __init__(self) -> None:
        self._counts: Integers = np.zeros(_SLOTS, np.int64)
        self._sum = 0
        self._max = 0

    def record(self, latencies: Seconds) -> None:
        micros = np.clip(np.rint(latencies * 1e6), 0, _HIGHEST).astype(np.int64)
        shifts = np.maximum(np.frexp(micros)[1] - _EXACT_BITS, 0)
        np.add.at(self._counts, shifts * _SLOTS_PER_DOUBLING + (micros >> shifts), 1)
        self._sum += int(micros.sum())
        self._max = int(micros.max(initial=self._max))

    def merge(self, other: "Histogram") -> None:
        self._counts += other._counts
        self._sum += other._sum
        self._max = max(self._max, other._max)

    def latency(self) -> Latency | None:
        running = np.cumsum(self._counts)
        total = int(running[-1])
        if total == 0:
            return None
        ranks = [-(-total * parts // 10_000) for parts in _PARTS_PER_10000.values()]
        percentiles = {
            name: min(_highest_in(int(slot)), self._max) / 1000
            for name, slot in zip(_PARTS_PER_10000, np.searchsorted(running, ranks), strict=True)
        }
        return Latency(mean=round(self._sum / total) / 1000, max=self._max / 1000, **percentiles)

    def encode(self) -> str:
        standard = HdrHistogram(1, _HIGHEST, 3)
        for slot in np.flatnonzero(self._counts).tolist():
            standard.record_value(_highest_in(slot), int(self._counts[slot]))
        return bytes(standard.encode()).decode()
