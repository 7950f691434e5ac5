"""The groups in one partition of the offsets topic: loading, expiry and deletion."""

import logging
from collections.abc import Callable, Collection
from functools import partial
from itertools import islice

from streamcluster_broker.api.call import Cluster
from streamcluster_broker.groups.budget import SHARD_BYTES, Budget
from streamcluster_broker.groups.consumer.context import Context
from streamcluster_broker.groups.fields import UnreadableError
from streamcluster_broker.groups.group import Group
from streamcluster_broker.groups.journal import Journal
from streamcluster_broker.groups.offset_records import (
    CommittedOffset,
    read_offset_key,
    read_offset_value,
)
from streamcluster_broker.groups.offsets import OffsetTable, TopicPartition, is_current
from streamcluster_broker.groups.table import GroupTable
from streamcluster_broker.groups.writer import Done, Writer, ignore
from streamcluster_broker.runtime import Timer
from streamcluster_wire.errors import BatchError, ErrorCode
from streamcluster_wire.records import read_records

log = logging.getLogger(__name__)

SWEEP_SECONDS = 600.0
RELOAD_SECONDS = 5.0
# So many tombstones fit in one batch, even with the longest of group ids.
_TOMBSTONES_PER_WRITE = 200


class GroupPartition:
    def __init__(
        self,
        index: int,
        context: Context,
        cluster: Cluster,
        journal: Journal,
        budget: Budget,
    ) -> None:
        self.loaded = False
        # Called in order when the load ends or this shard resigns.
        self.load_watchers: dict[Callable[[], None], None] = {}
        # Groups whose tombstones are on their way. They take no request that would change them.
        self.dying: set[str] = set()
        self._index = index
        self._context = context
        self._runtime = context.runtime
        self._cluster = cluster
        self._config = context.config
        self._journal = journal
        self._budget = Budget(SHARD_BYTES, budget)
        self._writer = Writer(context.runtime, journal)
        self._start_afresh()
        self._closed = False
        self._timer: Timer | None = None

    def load(self) -> None:
        self._start_afresh()
        self._journal.replay(self._consume, self._finish_load)

    def close(self) -> None:
        self._closed = True
        if self._timer is not None:
            self._timer.cancel()
        self.table.close()
        self._writer.close()
        self._budget.release()
        self._wake_load_watchers()

    def delete(self, group: Group, done: Done) -> None:
        """Remove an empty group and all its offsets."""

        def finish(error: ErrorCode) -> None:
            self.dying.discard(group.id)
            if not error:
                self.table.remove(group.id)
            done(error)

        def remove_offsets(error: ErrorCode) -> None:
            places = list(islice(self.offsets.of(group.id), _TOMBSTONES_PER_WRITE))
            if error or not places:
                finish(error)
            else:
                self.offsets.remove(group.id, places, remove_offsets)

        self.dying.add(group.id)
        # This write goes first, so that every commit that was under way is in the table after it.
        self.table.erase(group.id, remove_offsets)

    def drop_deleted_topics(self) -> None:
        for group in self._quiet_groups():
            self._remove(group, self._places(group, lambda _topic, _committed: False))

    def _start_afresh(self) -> None:
        self._budget.release()
        self.offsets = OffsetTable(self._writer, self._budget)
        self.table = GroupTable(self._context, self._writer, self._budget)
        self.groups = self.table.groups
        self._damaged = False

    def _consume(self, run: bytes) -> None:
        if self._closed or self._damaged:
            return
        try:
            # Most of a log is old commits of the same few keys, which need no decoding.
            latest = {record.key: record.value for record in read_records(run)}
        except BatchError as error:
            log.error("offsets partition %d holds a damaged batch: %s", self._index, error)
            self._damaged = True
            return
        for key, value in latest.items():
            try:
                self._replay(key or b"", value)
            except UnreadableError as error:
                log.warning("offsets partition %d: skipped a record: %s", self._index, error)

    def _replay(self, key: bytes, value: bytes | None) -> None:
        if (found := read_offset_key(key)) is None:
            self.table.replay(key, value)
        else:
            committed = None if value is None else read_offset_value(value)
            self.offsets.apply(found.group_id, (found.topic, found.partition), committed)

    def _finish_load(self, complete: bool) -> None:
        if self._closed:
            return
        if not complete or self._damaged:
            log.warning("offsets partition %d could not be read; trying again", self._index)
            self._timer = self._runtime.call_later(RELOAD_SECONDS, self.load)
            return
        self.table.finish_load(self.offsets.group_ids())
        self.loaded = True
        self._timer = self._runtime.call_later(SWEEP_SECONDS, self._sweep)
        self.drop_deleted_topics()
        self._wake_load_watchers()

    def _wake_load_watchers(self) -> None:
        for wake in list(self.load_watchers):
            wake()

    def _sweep(self) -> None:
        self._timer = self._runtime.call_later(SWEEP_SECONDS, self._sweep)
        for group in self._quiet_groups():
            places = self._places(group, partial(self._has_expired, group, group.topics_in_use()))
            if group.is_unused and len(places) == len(self.offsets.of(group.id)):
                self.delete(group, ignore)
            else:
                self._remove(group, places)

    def _has_expired(
        self, group: Group, in_use: Collection[str] | None, topic: str, committed: CommittedOffset
    ) -> bool:
        if in_use is None or topic in in_use:
            return False
        since_ms = max(committed.commit_ms, group.empty_since_ms or 0)
        expiry_ms = committed.expiry_ms
        if expiry_ms is None:
            expiry_ms = since_ms + self._config.offsets_retention_minutes * 60_000
        return self._runtime.wall_ms() >= expiry_ms

    def _quiet_groups(self) -> list[Group]:
        # A tombstone behind a commit that is under way would erase it. The next sweep tries again.
        return [
            group
            for group in self.groups.values()
            if group.id not in self.dying and not self.offsets.is_committing(group.id)
        ]

    def _places(
        self, group: Group, expired: Callable[[str, CommittedOffset], bool]
    ) -> list[TopicPartition]:
        """Where the group's offsets have expired or outlived their topic."""
        state = self._cluster.state
        return [
            (topic, index)
            for (topic, index), committed in self.offsets.of(group.id).items()
            if not is_current(state, topic, committed) or expired(topic, committed)
        ]

    def _remove(self, group: Group, places: list[TopicPartition]) -> None:
        for start in range(0, len(places), _TOMBSTONES_PER_WRITE):
            self.offsets.remove(group.id, places[start : start + _TOMBSTONES_PER_WRITE], ignore)
