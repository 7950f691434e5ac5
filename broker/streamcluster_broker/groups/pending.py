"""Offsets that open transactions have written, which count only if a marker commits them.

Of all the records of one key that count, the last in the log wins, wherever the markers stand.
That is also the one that compaction keeps.
"""

from collections.abc import Collection, Iterator

from streamcluster_broker.groups.budget import OFFSET_OVERHEAD, Budget
from streamcluster_broker.groups.offset_records import CommittedOffset, TopicPartition

# By producer id, in the order of the log. None stands for an offset that a later one has beaten.
_Candidates = dict[int, CommittedOffset | None]


def pending_weight(value: CommittedOffset | None) -> int:
    return 3 * OFFSET_OVERHEAD + (0 if value is None else len(value.metadata))


class PendingOffsets:
    def __init__(self, budget: Budget) -> None:
        # The groups that have ever had one, as far as the log shows.
        self.users: set[str] = set()
        self._budget = budget
        self._by_group: dict[str, dict[TopicPartition, _Candidates]] = {}
        self._by_producer: dict[int, dict[tuple[str, TopicPartition], None]] = {}

    def group_ids(self) -> Collection[str]:
        return self._by_group

    def places_of(self, group_id: str) -> Collection[TopicPartition]:
        return self._by_group.get(group_id, ())

    def groups_of(self, producer_id: int) -> Iterator[str]:
        return (group_id for group_id, _ in self._by_producer.get(producer_id, ()))

    def add(
        self, producer_id: int, group_id: str, where: TopicPartition, value: CommittedOffset
    ) -> None:
        self.users.add(group_id)
        candidates = self._by_group.setdefault(group_id, {}).setdefault(where, {})
        if producer_id in candidates:
            self._budget.charge(-pending_weight(candidates.pop(producer_id)))
        candidates[producer_id] = value
        self._budget.charge(pending_weight(value))
        self._by_producer.setdefault(producer_id, {})[group_id, where] = None

    def supersede(self, group_id: str, where: TopicPartition, before: int | None = None) -> None:
        """A later record counts, so those written so far, or `before` that producer's, cannot."""
        candidates = self._by_group.get(group_id, {}).get(where, {})
        for producer_id, value in candidates.items():
            if producer_id == before:
                return
            self._budget.charge(pending_weight(None) - pending_weight(value))
            candidates[producer_id] = None

    def drop(self, group_id: str, where: TopicPartition) -> None:
        for producer_id in list(self._by_group.get(group_id, {}).get(where, ())):
            self._take(producer_id, group_id, where)

    def end(
        self, producer_id: int, commit: bool
    ) -> list[tuple[str, TopicPartition, CommittedOffset]]:
        """Forget the producer's offsets, and return those that now count."""
        winners = []
        for group_id, where in list(self._by_producer.get(producer_id, ())):
            if commit:
                self.supersede(group_id, where, before=producer_id)
            value = self._take(producer_id, group_id, where)
            if commit and value is not None:
                winners.append((group_id, where, value))
        return winners

    def _take(
        self, producer_id: int, group_id: str, where: TopicPartition
    ) -> CommittedOffset | None:
        places, written = self._by_group[group_id], self._by_producer[producer_id]
        value = places[where].pop(producer_id)
        self._budget.charge(-pending_weight(value))
        if not places[where]:
            del places[where]
        if not places:
            del self._by_group[group_id]
        del written[group_id, where]
        if not written:
            del self._by_producer[producer_id]
        return value
