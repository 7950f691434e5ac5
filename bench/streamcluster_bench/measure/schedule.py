"""When each record is due.

The run's records are numbered from 0, and record `n` is due `n / rate` seconds after the load
begins, whatever has happened to the ones before it. Producers take the numbers in turn.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Seconds = NDArray[np.float64]


@dataclass(frozen=True)
class Schedule:
    rate: int
    producers: int
    warmup: float
    duration: float
    rounds: int

    @property
    def measured(self) -> float:
        return self.duration * self.rounds

    @property
    def end(self) -> float:
        return self.warmup + self.measured

    def count_due(self, now: float) -> int:
        """How many records were due before `now`."""
        return math.ceil(now * self.rate)

    def share(self, count: int, producer: int) -> int:
        """How many of the first `count` records are this producer's."""
        return (count - producer + self.producers - 1) // self.producers

    def due_time(self, producer: int, sequence: int) -> float:
        return (sequence * self.producers + producer) / self.rate

    def numbers(self, producers: Integers | int, sequences: Integers) -> Integers:
        return sequences * self.producers + producers

    def round_at(self, times: Seconds) -> Integers:
        """Negative in the warm-up, and `rounds` or more after the end."""
        return np.floor((times - self.warmup) / self.duration).astype(np.int64)
