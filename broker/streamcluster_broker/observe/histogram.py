"""Durations counted in fixed buckets."""

from bisect import bisect_left

from msgspec import Struct, field

# In seconds. One more bucket takes all that is longer.
BOUNDS = (
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0
)  # fmt: skip


class Histogram(Struct, gc=False):
    counts: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    seconds: float = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += 1
        self.seconds += seconds

    def __add__(self, other: "Histogram") -> "Histogram":
        counts = [ours + theirs for ours, theirs in zip(self.counts, other.counts, strict=True)]
        return Histogram(counts, self.seconds + other.seconds)

    def copy(self) -> "Histogram":
        return Histogram(self.counts.copy(), self.seconds)
