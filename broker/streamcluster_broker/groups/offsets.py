"""The committed offsets of one partition's groups, whatever protocol those speak."""

from collections import Counter
from collections.abc import Mapping, Sequence

from streamcluster_broker.groups.budget import OFFSET_OVERHEAD, Budget
from streamcluster_broker.groups.offset_records import CommittedOffset, offset_key, offset_value
from streamcluster_broker.groups.writer import Done, Entry, Writer
from streamcluster_broker.metadata.state import ClusterState
from streamcluster_wire.errors import ErrorCode

TopicPartition = tuple[str, int]


def is_current(state: ClusterState, topic_name: str, committed: CommittedOffset) -> bool:
    """False once the topic is deleted, even if another has taken its name."""
    topic = state.topics.get(topic_name)
    return topic is not None and topic.id == committed.topic_id


def _weight(committed: CommittedOffset | None) -> int:
    return 0 if committed is None else OFFSET_OVERHEAD + len(committed.metadata)


class OffsetTable:
    """Holds only what the journal has committed."""

    def __init__(self, writer: Writer, budget: Budget) -> None:
        self._writer = writer
        self._budget = budget
        self._by_group: dict[str, dict[TopicPartition, CommittedOffset]] = {}
        self._commits_in_flight: Counter[str] = Counter()

    def group_ids(self) -> list[str]:
        return list(self._by_group)

    def of(self, group_id: str) -> Mapping[TopicPartition, CommittedOffset]:
        return self._by_group.get(group_id, {})

    def is_committing(self, group_id: str) -> bool:
        return group_id in self._commits_in_flight

    def apply(self, group_id: str, where: TopicPartition, value: CommittedOffset | None) -> None:
        offsets = self._by_group.setdefault(group_id, {})
        self._budget.charge(_weight(value) - _weight(offsets.get(where)))
        if value is not None:
            offsets[where] = value
            return
        offsets.pop(where, None)
        if not offsets:
            del self._by_group[group_id]

    def commit(
        self, group_id: str, offsets: Mapping[TopicPartition, CommittedOffset], done: Done
    ) -> None:
        held = self.of(group_id)
        growth = sum(_weight(value) - _weight(held.get(where)) for where, value in offsets.items())
        if not self._budget.allows(growth):
            done(ErrorCode.INVALID_COMMIT_OFFSET_SIZE)
            return

        def apply() -> None:
            for where, value in offsets.items():
                self.apply(group_id, where, value)

        def written(error: ErrorCode) -> None:
            self._commits_in_flight[group_id] -= 1
            if not self._commits_in_flight[group_id]:
                del self._commits_in_flight[group_id]
            too_large = error == ErrorCode.MESSAGE_TOO_LARGE
            done(ErrorCode.INVALID_COMMIT_OFFSET_SIZE if too_large else error)

        self._commits_in_flight[group_id] += 1
        entries: list[Entry] = [
            (offset_key(group_id, *where), offset_value(value)) for where, value in offsets.items()
        ]
        self._writer.write(entries, written, apply)

    def remove(self, group_id: str, places: Sequence[TopicPartition], done: Done) -> None:
        def apply() -> None:
            for where in places:
                self.apply(group_id, where, None)

        entries: list[Entry] = [(offset_key(group_id, *where), None) for where in places]
        self._writer.write(entries, done, apply)
