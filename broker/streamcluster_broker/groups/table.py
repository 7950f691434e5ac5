"""The groups of one partition, of every kind: their replay, creation, migration and removal."""

import logging
from collections.abc import Iterable

from streamcluster_broker.groups.budget import Budget
from streamcluster_broker.groups.classic import ClassicGroup
from streamcluster_broker.groups.consumer import migration
from streamcluster_broker.groups.consumer.context import Context
from streamcluster_broker.groups.consumer.group import ConsumerGroup
from streamcluster_broker.groups.consumer.records import Replay, group_tombstones, member_tombstones
from streamcluster_broker.groups.records import (
    GroupRecord,
    group_key,
    group_value,
    read_group_key,
    read_group_value,
)
from streamcluster_broker.groups.store import GroupStore
from streamcluster_broker.groups.writer import Done, Entry, Writer
from streamcluster_wire.errors import ErrorCode

log = logging.getLogger(__name__)

AnyGroup = ClassicGroup | ConsumerGroup


class GroupTable:
    """A load that starts again makes a new table."""

    def __init__(self, context: Context, writer: Writer, budget: Budget) -> None:
        self.groups: dict[str, AnyGroup] = {}
        self._context = context
        self._writer = writer
        self._budget = budget
        self._replayed_classic: dict[str, GroupRecord] = {}
        self._replayed_consumer = Replay()

    def replay(self, key: bytes, value: bytes | None) -> None:
        """Take in any record but an offset. Raises `UnreadableError`.

        As in a compacted log, a record may be left out if a later one has its key.
        """
        if self._replayed_consumer.take(key, value):
            return
        group_id = read_group_key(key)
        if value is None:
            self._replayed_classic.pop(group_id, None)
        else:
            self._replayed_classic[group_id] = read_group_value(value)

    def finish_load(self, ids_with_offsets: Iterable[str]) -> None:
        for group_id, image in self._replayed_consumer.images():
            group = self.groups[group_id] = self._consumer(group_id, self._new_store())
            group.restore(image)
        for group_id, record in self._replayed_classic.items():
            if group_id not in self.groups:
                self.create(group_id).restore(record)
        self._replayed_classic.clear()
        for group_id in ids_with_offsets:
            if group_id not in self.groups:
                self.create(group_id)

    def create(self, group_id: str) -> ClassicGroup:
        """An empty group, which has no record until a member joins."""
        return self._install_classic(group_id, self._new_store())

    def upgrade(self, classic: ClassicGroup) -> ConsumerGroup:
        """Raises `RefusedError`, and then the group stays as it is."""
        group = self._consumer(classic.id, classic.store)
        group.restore(migration.upgraded(classic, group))
        self.groups[group.id] = group
        if classic.protocol_type:
            log.info("group %r becomes a consumer group", group.id)
            group.store.put([(group_key(group.id), None)])
        group.planner.save()
        for member in group.members:
            group.members.save(member)
        classic.close(ErrorCode.REBALANCE_IN_PROGRESS)
        return group

    def make_classic(self, group: ConsumerGroup) -> ClassicGroup:
        """Put an empty classic group in its place."""
        log.info("group %r becomes a classic group", group.id)
        group.store.put(_tombstones(group))
        group.close(ErrorCode.NONE)
        return self._install_classic(group.id, group.store)

    def erase(self, group_id: str, done: Done) -> None:
        """Write the tombstones of an empty group's own records. It makes at least one write."""
        group = self.groups[group_id]
        if isinstance(group, ConsumerGroup):
            group.store.write(_tombstones(group), done)
        else:
            group.store.write([(group_key(group_id), None)], done)

    def remove(self, group_id: str) -> None:
        group = self.groups.pop(group_id)
        group.close(ErrorCode.UNKNOWN_MEMBER_ID)
        group.store.close()

    def close(self) -> None:
        for group in self.groups.values():
            group.close(ErrorCode.NOT_COORDINATOR)
            group.store.close()

    def _downgrade(self, group: ConsumerGroup) -> None:
        if (record := migration.downgraded(group)) is None:
            return
        entry: Entry = group_key(group.id), group_value(record)
        if group.store.has_room_for([*_tombstones(group), entry]):
            classic = self.make_classic(group)
            classic.store.put([entry])
            classic.restore(record)

    def _install_classic(self, group_id: str, store: GroupStore) -> ClassicGroup:
        context = self._context
        group = ClassicGroup(group_id, context.runtime, context.config, store, self._budget)
        self.groups[group_id] = group
        return group

    def _consumer(self, group_id: str, store: GroupStore) -> ConsumerGroup:
        return ConsumerGroup(group_id, self._context, store, self._budget, self._downgrade)

    def _new_store(self) -> GroupStore:
        return GroupStore(self._context.runtime, self._writer)


def _tombstones(group: ConsumerGroup) -> list[Entry]:
    members = [entry for m in group.members for entry in member_tombstones(group.id, m.id)]
    return members + group_tombstones(group.id)
