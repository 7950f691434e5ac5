"""Rate and latency of one kind of event: acknowledgement, or receipt."""

from typing import NamedTuple

import numpy as np

from streamcluster_bench.measure.histogram import Histogram
from streamcluster_bench.measure.schedule import Integers, Schedule

_MOST_UNFOLDED = 64  # batches; NumPy's cost per call is shared, and the pause stays short


class Sample(NamedTuple):
    records: int
    p99_ms: float | None


class Track:
    """A record adds to the rate of the round in which it arrived, and to the latency of the
    round in which it was due. So a stall's victims are measured even if they arrive after the end.
    """

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self._unfolded: list[Integers] = []
        self._arrivals: list[float] = []
        self._counts = [0] * schedule.rounds
        self._histograms = [Histogram() for _ in range(schedule.rounds)]
        self._recent = Histogram()
        self._recent_count = 0

    def record(self, numbers: Integers, now: float) -> None:
        self._unfolded.append(numbers)
        self._arrivals.append(now)
        self._recent_count += len(numbers)
        arrived_in = (now - self._schedule.warmup) // self._schedule.duration
        if 0 <= arrived_in < self._schedule.rounds:
            self._counts[int(arrived_in)] += len(numbers)
        if len(self._unfolded) >= _MOST_UNFOLDED:
            self._fold()

    def sample(self) -> Sample:
        """What arrived since the last sample."""
        self._fold()
        latency = self._recent.latency()
        sample = Sample(self._recent_count, latency.p99 if latency else None)
        self._recent, self._recent_count = Histogram(), 0
        return sample

    @property
    def count(self) -> int:
        """Arrivals while the run was measured."""
        return sum(self._counts)

    @property
    def rate(self) -> float:
        return self.count / self._schedule.measured

    def round_rates(self) -> list[float]:
        return [count / self._schedule.duration for count in self._counts]

    def round_histograms(self) -> list[Histogram]:
        self._fold()
        return self._histograms

    def histogram(self) -> Histogram:
        merged = Histogram()
        for histogram in self.round_histograms():
            merged.merge(histogram)
        return merged

    def _fold(self) -> None:
        if not self._unfolded:
            return
        due = np.concatenate(self._unfolded) / self._schedule.rate
        latencies = np.repeat(self._arrivals, [len(each) for each in self._unfolded]) - due
        self._unfolded, self._arrivals = [], []
        self._recent.record(latencies)
        due_in = self._schedule.round_at(due)
        for index in np.unique(due_in).tolist():
            if 0 <= index < self._schedule.rounds:
                self._histograms[index].record(latencies[due_in == index])
