"""What a worker counted. Each kind adds up over workers; histograms are merged, never averaged."""

from collections import Counter
from collections.abc import Sequence
from typing import Self

import msgspec

from streamcluster_bench.measure.histogram import Histogram
from streamcluster_bench.result import Records


class Latencies(msgspec.Struct, frozen=True):
    produce: Histogram = Histogram()
    end_to_end: Histogram = Histogram()
    send_latency: Histogram = Histogram()
    send_delay: Histogram = Histogram()

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*map(msgspec.structs.astuple, parts), strict=True)
        return cls(*map(Histogram.merged, columns))


class Sample(msgspec.Struct, frozen=True):
    """What arrived since the last sample."""

    seconds: float
    latencies: Latencies
    failed: int
    backlog: int
    cpu_seconds: float

    @classmethod
    def side_by_side(cls, parts: Sequence[Self]) -> Self:
        return cls(
            max(part.seconds for part in parts),
            Latencies.merged([part.latencies for part in parts]),
            sum(part.failed for part in parts),
            sum(part.backlog for part in parts),
            sum(part.cpu_seconds for part in parts),
        )

    @classmethod
    def in_a_row(cls, parts: Sequence[Self]) -> Self:
        seconds, backlog = sum(part.seconds for part in parts), parts[-1].backlog
        return msgspec.structs.replace(cls.side_by_side(parts), seconds=seconds, backlog=backlog)


class Status(msgspec.Struct, frozen=True):
    """How far a load has got."""

    acknowledged: int
    received: int
    """By the subscription that is furthest behind."""
    receipts: int
    """By all subscriptions together."""
    missing: int
    movements: int
    """Grows whenever anything is answered or read."""
    last_acknowledged: float
    last_received: float
    has_sent_all: bool
    is_produced: bool
    """Every send has been answered too."""
    is_read_to_end: bool

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        return cls(
            sum(part.acknowledged for part in parts),
            sum(part.received for part in parts),
            sum(part.receipts for part in parts),
            sum(part.missing for part in parts),
            sum(part.movements for part in parts),
            max(part.last_acknowledged for part in parts),
            max(part.last_received for part in parts),
            all(part.has_sent_all for part in parts),
            all(part.is_produced for part in parts),
            all(part.is_read_to_end for part in parts),
        )


class RoundTally(msgspec.Struct, frozen=True):
    produced: int
    consumed: int
    latencies: Latencies

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        return cls(
            sum(part.produced for part in parts),
            sum(part.consumed for part in parts),
            Latencies.merged([part.latencies for part in parts]),
        )


class Fates(msgspec.Struct, frozen=True):
    """What became of all records, measured or not."""

    counts: dict[str, int] = {}
    errors: dict[str, int] = {}
    parcels: int = 0

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        return cls(
            dict(sum((Counter(part.counts) for part in parts), Counter[str]())),
            dict(sum((Counter(part.errors) for part in parts), Counter[str]())),
            sum(part.parcels for part in parts),
        )

    def records(self) -> Records:
        return Records(**{name: self.counts.get(name, 0) for name in Records.model_fields})


class Tally(msgspec.Struct, frozen=True):
    rounds: list[RoundTally]
    fates: Fates

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        rounds = zip(*(part.rounds for part in parts), strict=True)
        return cls(
            [RoundTally.merged(each) for each in rounds],
            Fates.merged([part.fates for part in parts]),
        )
