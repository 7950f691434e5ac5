"""A broker's shards, as its agent sees them."""

from collections.abc import Callable, Sequence

from streamcluster_broker.control.messages import (
    Drained,
    LogEnd,
    Released,
    Report,
    Stopped,
    Surveyed,
    ToShard,
)
from streamcluster_broker.observe.metrics import ShardStats


class Crew:
    def __init__(self, shards: Sequence[Callable[[ToShard], None]], now: float) -> None:
        self._shards = shards
        self._reports = [Report(0, 0, (), ShardStats(shard=n)) for n in range(len(shards))]
        self._reported_at = [now] * len(shards)
        self._released = [0] * len(shards)
        self._drained: set[int] = set()
        self._flushed: dict[int, bool] = {}
        self.on_surveyed: Callable[[Surveyed], None] = lambda _: None

    def tell(self, shard: int, message: ToShard) -> None:
        self._shards[shard](message)

    def tell_all(self, message: ToShard) -> None:
        for send in self._shards:
            send(message)

    def receive(
        self, shard: int, message: Report | Surveyed | Released | Drained | Stopped, now: float
    ) -> None:
        if isinstance(message, Report):
            self._reports[shard], self._reported_at[shard] = message, now
        elif isinstance(message, Surveyed):
            self.on_surveyed(message)
        elif isinstance(message, Released):
            before, self._released[shard] = min(self._released), message.revision
            if min(self._released) > before:
                self.tell_all(Released(min(self._released)))
        elif isinstance(message, Drained):
            self._drained.add(shard)
        else:
            self._flushed[shard] = message.flushed

    def is_any_silent_since(self, moment: float) -> bool:
        return min(self._reported_at) <= moment

    def log_ends(self) -> tuple[LogEnd, ...]:
        return tuple(end for report in self._reports for end in report.log_ends)

    def stats(self) -> list[ShardStats]:
        return [report.stats for report in self._reports]

    def has_opened_logs(self) -> bool:
        return all(report.revision and not report.unopened_logs for report in self._reports)

    def has_drained(self) -> bool:
        return len(self._drained) == len(self._shards)

    def has_stopped(self) -> bool:
        return len(self._flushed) == len(self._shards)

    def has_flushed(self) -> bool:
        return self.has_stopped() and all(self._flushed.values())
