"""When each record is due.

A load's records are numbered from 0, and record `n` is due `n / rate` seconds after the load
begins, whatever has happened to the ones before it. Producers take the numbers in turn.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

TICKS_PER_SECOND = 10_000_000
"""The unit of the times that records carry."""


@dataclass(frozen=True)
class Schedule:
    rate: float | None
    """None is flat out: a record is due when the client has room for it."""
    burst: int = 1
    """So many records are due together, at the time of the first."""

    def count_due(self, now: float) -> int:
        """How many records were due before `now`."""
        assert self.rate is not None
        return math.ceil(round(now * self.rate / self.burst, 6)) * self.burst

    def due_time(self, number: int) -> float:
        assert self.rate is not None
        return (number - number % self.burst) / self.rate

    def due_ticks(self, numbers: Integers, now: float) -> Integers:
        if self.rate is None:
            due = np.empty_like(numbers)
            due.fill(int(now * TICKS_PER_SECOND))
            return due
        if self.burst > 1:
            numbers = numbers - numbers % self.burst
        return (numbers * (TICKS_PER_SECOND / self.rate) + 0.5).astype(np.int64)


def share(count: int, index: int, takers: int) -> int:
    """How many of `count` things go to one of those who take them in turn."""
    return (count - index + takers - 1) // takers
