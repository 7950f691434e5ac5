"""Everything that producers and consumers report, in one place."""

from collections import Counter
from collections.abc import Hashable

from streamcluster_bench.measure.ledger import Ledger
from streamcluster_bench.measure.schedule import Integers, Schedule
from streamcluster_bench.measure.track import Track
from streamcluster_bench.result import Interval


class Meter:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.ledger = Ledger(schedule.producers)
        self.produce = Track(schedule)
        self.consume = Track(schedule)
        self.errors: Counter[str] = Counter()
        self.measured_batches = 0
        self.sampled_at = 0.0

    def acknowledged(self, numbers: Integers, now: float) -> None:
        """Takes one batch."""
        self.ledger.acknowledge(numbers)
        self.produce.record(numbers, now)
        self.measured_batches += self.schedule.warmup <= now < self.schedule.end

    def received(
        self, partition: Hashable, offsets: Integers, numbers: Integers, now: float
    ) -> None:
        is_ours = (numbers >= 0) & (numbers < self.ledger.issued)
        if not is_ours.all():
            self.errors["UnrecognisedRecord"] += int((~is_ours).sum())
            offsets, numbers = offsets[is_ours], numbers[is_ours]
        if len(numbers):
            self.consume.record(self.ledger.receive(partition, offsets, numbers), now)

    def seconds_behind(self, now: float) -> float:
        """The slower of producing and consuming, in seconds' worth of load."""
        done = min(self.ledger.acknowledged, self.ledger.received)
        return (self.schedule.count_due(now) - done) / self.schedule.rate

    def sample(self, now: float) -> Interval:
        """What happened since the last sample."""
        produced, consumed = self.produce.sample(), self.consume.sample()
        elapsed, self.sampled_at = now - self.sampled_at, now
        return Interval(
            seconds=round(now - self.schedule.warmup, 3),
            produce_records_per_second=round(produced.records / elapsed, 1),
            consume_records_per_second=round(consumed.records / elapsed, 1),
            produce_p99_ms=produced.p99_ms,
            end_to_end_p99_ms=consumed.p99_ms,
            backlog=self.schedule.count_due(now) - self.ledger.received,
        )
