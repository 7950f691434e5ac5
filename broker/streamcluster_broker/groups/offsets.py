"""The committed offsets of one partition's groups, whatever protocol those speak."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeVar

from streamcluster_broker.groups.budget import OFFSET_OVERHEAD, Budget
from streamcluster_broker.groups.offset_records import (
    CommittedOffset,
    TopicPartition,
    offset_key,
    offset_value,
)
from streamcluster_broker.groups.pending import PendingOffsets, pending_weight
from streamcluster_broker.groups.writer import Done, Entry, Transaction, Writer
from streamcluster_broker.metadata.state import ClusterState
from streamcluster_wire.errors import ErrorCode

_Key = TypeVar("_Key")


def is_current(state: ClusterState, topic_name: str, committed: CommittedOffset) -> bool:
    """False once the topic is deleted, even if another has taken its name."""
    topic = state.topics.get(topic_name)
    return topic is not None and topic.id == committed.topic_id


def _weight(committed: CommittedOffset | None) -> int:
    return 0 if committed is None else OFFSET_OVERHEAD + len(committed.metadata)


def _count_down(counts: Counter[_Key], key: _Key) -> None:
    counts[key] -= 1
    if not counts[key]:
        del counts[key]


class OffsetTable:
    """Follows the journal: its records and markers are applied in the order of the log."""

    def __init__(self, writer: Writer, budget: Budget) -> None:
        self.pending = PendingOffsets(budget)
        self._writer = writer
        self._budget = budget
        self._by_group: dict[str, dict[TopicPartition, CommittedOffset]] = {}
        self._commits_in_flight: Counter[str] = Counter()
        self._pending_in_flight: Counter[tuple[str, TopicPartition]] = Counter()

    def group_ids(self) -> list[str]:
        return list(dict.fromkeys((*self._by_group, *self.pending.group_ids())))

    def of(self, group_id: str) -> Mapping[TopicPartition, CommittedOffset]:
        return self._by_group.get(group_id, {})

    def is_committing(self, group_id: str) -> bool:
        return group_id in self._commits_in_flight

    def is_unstable(self, group_id: str, where: TopicPartition) -> bool:
        """Whether a transaction may yet change that offset."""
        is_in_flight = (group_id, where) in self._pending_in_flight
        return is_in_flight or where in self.pending.places_of(group_id)

    def apply(self, group_id: str, where: TopicPartition, value: CommittedOffset | None) -> None:
        """Take in a record that is part of no transaction."""
        if self.pending.places_of(group_id):
            if value is None:
                self.pending.drop(group_id, where)
            else:
                self.pending.supersede(group_id, where)
        self._set(group_id, where, value)

    def end_transaction(self, producer_id: int, commit: bool) -> None:
        for group_id, where, value in self.pending.end(producer_id, commit):
            self._set(group_id, where, value)

    def commit(
        self,
        group_id: str,
        offsets: Mapping[TopicPartition, CommittedOffset],
        done: Done,
        transaction: Transaction | None = None,
    ) -> None:
        if not self._budget.allows(self._growth(group_id, offsets, transaction)):
            done(ErrorCode.INVALID_COMMIT_OFFSET_SIZE)
            return
        unstable = [(group_id, where) for where in offsets] if transaction else []

        def apply() -> None:
            for where, value in offsets.items():
                if transaction:
                    self.pending.add(transaction.producer_id, group_id, where, value)
                else:
                    self.apply(group_id, where, value)

        def written(error: ErrorCode) -> None:
            _count_down(self._commits_in_flight, group_id)
            for key in unstable:
                _count_down(self._pending_in_flight, key)
            too_large = error == ErrorCode.MESSAGE_TOO_LARGE
            done(ErrorCode.INVALID_COMMIT_OFFSET_SIZE if too_large else error)

        self._commits_in_flight[group_id] += 1
        self._pending_in_flight.update(unstable)
        entries: list[Entry] = [
            (offset_key(group_id, *where), offset_value(value)) for where, value in offsets.items()
        ]
        self._writer.write(entries, written, apply, transaction)

    def remove(self, group_id: str, places: Sequence[TopicPartition], done: Done) -> None:
        """The offsets that open transactions have written there go too."""

        def apply() -> None:
            for where in places:
                self.apply(group_id, where, None)

        entries: list[Entry] = [(offset_key(group_id, *where), None) for where in places]
        self._writer.write(entries, done, apply)

    def _growth(
        self,
        group_id: str,
        offsets: Mapping[TopicPartition, CommittedOffset],
        transaction: Transaction | None,
    ) -> int:
        if transaction:
            return sum(map(pending_weight, offsets.values()))
        held = self.of(group_id)
        return sum(_weight(value) - _weight(held.get(where)) for where, value in offsets.items())

    def _set(self, group_id: str, where: TopicPartition, value: CommittedOffset | None) -> None:
        offsets = self._by_group.setdefault(group_id, {})
        self._budget.charge(_weight(value) - _weight(offsets.get(where)))
        if value is not None:
            offsets[where] = value
            return
        offsets.pop(where, None)
        if not offsets:
            del self._by_group[group_id]
