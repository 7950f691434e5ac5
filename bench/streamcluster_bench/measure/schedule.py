# cython: language_level=3, binding=False, auto_pickle=False
"""When each record is due. Runs only compiled.

A load's records are numbered from 0, and record `n` is due `n / rate` seconds after the load
begins, whatever has happened to the ones before it. Producers take the numbers in turn.
"""

from __future__ import annotations

import math
from typing import Any

import cython
import cython.cimports.streamcluster_bench.measure.words as arrays
import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

TICKS_PER_SECOND = 10_000_000
"""The unit of the times that records carry."""


_INT64 = np.dtype(np.int64)
_empty = np.empty


@cython.final
@cython.cclass
class Schedule:
    # None is flat out: a record is due when the client has room for it.
    rate: Any = cython.declare(object, visibility="readonly")
    # So many records are due together, at the time of the first.
    _burst: cython.longlong

    def __init__(self, rate: Any, burst: int = 1) -> None:
        self.rate, self._burst = rate, burst

    def count_due(self, now: float) -> int:
        """How many records were due before `now`."""
        # Less a trifle, which rounding may have added.
        count: int = math.ceil(now * self.rate / self._burst - 5e-7) * self._burst
        return count

    def due_time(self, number: cython.longlong) -> float:
        seconds: float = (number - number % self._burst) / self.rate
        return seconds

    def due_ticks(self, numbers: Integers, now: float) -> Integers:
        count: cython.Py_ssize_t = len(numbers)
        due: Integers = _empty(count, _INT64)
        if self.rate is None:
            due.fill(int(now * TICKS_PER_SECOND))
            return due
        listed: arrays.Words = arrays.words(numbers, count, False)
        times: arrays.Words = arrays.words(due, count, True)
        step: cython.double = TICKS_PER_SECOND / self.rate
        index: cython.Py_ssize_t
        for index in range(count):
            first: cython.longlong = listed[index]
            if self._burst > 1:
                first -= first % self._burst
            times[index] = cython.cast(cython.longlong, first * step + 0.5)
        return due


def share(count: int, index: int, takers: int) -> int:
    """How many of `count` things go to one of those who take them in turn."""
    return (count - index + takers - 1) // takers
