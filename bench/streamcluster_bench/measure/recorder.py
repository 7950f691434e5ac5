# cython: language_level=3, binding=False, auto_pickle=False, cdivision=True
"""Counts latencies into histograms, every record's. Runs only compiled."""

from __future__ import annotations

from bisect import bisect_right

import cython
import cython.cimports.streamcluster_bench.measure.words as arrays
import numpy as np

from streamcluster_bench.measure.histogram import EXACT_BITS, HIGHEST, SLOTS, Histogram
from streamcluster_bench.measure.schedule import TICKS_PER_SECOND, Integers

_EXACT_BITS = cython.declare(cython.int, EXACT_BITS)
_HIGHEST = cython.declare(cython.longlong, HIGHEST)
_TICKS_PER_MICRO = cython.declare(cython.longlong, TICKS_PER_SECOND // 1_000_000)
_TICKS_PER_SECOND = cython.declare(cython.double, TICKS_PER_SECOND)


@cython.final
@cython.cclass
class _Counts:
    array: Integers
    slots: arrays.Words
    total: cython.double
    highest: cython.longlong

    def __init__(self) -> None:
        self.array = np.zeros(SLOTS, np.int64)
        self.slots = arrays.words(self.array, SLOTS, True)

    @cython.cfunc
    def add(self, ticks: cython.longlong, count: cython.longlong) -> None:
        micros: cython.longlong = (ticks + _TICKS_PER_MICRO // 2) // _TICKS_PER_MICRO
        micros = min(max(micros, 0), _HIGHEST)
        shift: cython.int = 0
        while micros >> shift >> _EXACT_BITS:
            shift += 1
        self.slots[(shift << (_EXACT_BITS - 1)) + (micros >> shift)] += count
        self.total += cython.cast(cython.double, micros) * count
        self.highest = max(self.highest, micros)

    def histogram(self) -> Histogram:
        return Histogram.of(self.array, self.total, self.highest)

    def clear(self) -> None:
        self.array.fill(0)
        self.total = self.highest = 0


@cython.final
@cython.cclass
class Recorder:
    """Rate and latency of one kind of event, in rounds that lie between `edges`, in seconds.

    A record adds to the rate of the round in which it arrived, and to the latency of the round in
    which it was due. So a stall's victims are measured even if they arrive after the end.
    """

    last_arrival = cython.declare(cython.double, visibility="readonly")
    edges: list[float]
    _recent: _Counts
    _latencies: dict[int, _Counts]
    _arrivals: dict[int, int]

    def __init__(self, edges: list[float]) -> None:
        self.edges = edges
        self._recent = _Counts()
        self._latencies = {}
        self._arrivals = {}

    def record(
        self, due: Integers, count: cython.Py_ssize_t, now: cython.double, since: cython.double = -1
    ) -> None:
        """Takes the first `count` of `due`. Latency runs from those ticks, or else from `since`."""
        if count == 0:
            return
        times: arrays.Words = arrays.words(due, count, False)
        end: cython.longlong = cython.cast(cython.longlong, now * _TICKS_PER_SECOND)
        start: cython.longlong = cython.cast(cython.longlong, since * _TICKS_PER_SECOND)
        of_round: _Counts | None = None
        low: cython.double = 0
        high: cython.double = -1
        first: cython.Py_ssize_t = 0
        while first < count:
            time: cython.longlong = times[first]
            stop: cython.Py_ssize_t = first + 1
            while stop < count and times[stop] == time:
                stop += 1
            seconds: cython.double = time / _TICKS_PER_SECOND
            if not low <= seconds < high:
                index: cython.Py_ssize_t = bisect_right(self.edges, seconds)
                low = self.edges[index - 1] if index else -1e300
                high = self.edges[index] if index < len(self.edges) else 1e300
                of_round = self._counts_of(index - 1) if 0 < index < len(self.edges) else None
            latency: cython.longlong = end - (time if since < 0 else start)
            self._recent.add(latency, stop - first)
            if of_round is not None:
                of_round.add(latency, stop - first)
            first = stop
        arrived_in = bisect_right(self.edges, now) - 1
        self._arrivals[arrived_in] = self._arrivals.get(arrived_in, 0) + count
        self.last_arrival = now

    def sample(self) -> Histogram:
        """What arrived since the last sample."""
        histogram: Histogram = self._recent.histogram()
        self._recent.clear()
        return histogram

    def arrivals(self, round_index: int) -> int:
        return self._arrivals.get(round_index, 0)

    def latencies(self, round_index: int) -> Histogram:
        counts = self._latencies.get(round_index)
        return counts.histogram() if counts else Histogram()

    @cython.cfunc
    def _counts_of(self, round_index: int) -> _Counts:
        if round_index not in self._latencies:
            self._latencies[round_index] = _Counts()
        return self._latencies[round_index]
