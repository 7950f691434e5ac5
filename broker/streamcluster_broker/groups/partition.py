"""The groups in one partition of the offsets topic: loading, expiry and deletion."""

import logging
from collections.abc import Callable
from functools import partial
from itertools import islice

from streamcluster_broker.api.call import Cluster
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups import records
from streamcluster_broker.groups.budget import SHARD_BYTES, Budget
from streamcluster_broker.groups.classic import ClassicGroup, State
from streamcluster_broker.groups.journal import Journal
from streamcluster_broker.groups.offsets import OffsetTable, TopicPartition, is_current
from streamcluster_broker.groups.writer import Done, Writer, ignore
from streamcluster_broker.runtime import Runtime, Timer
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
        runtime: Runtime,
        cluster: Cluster,
        config: BrokerConfig,
        journal: Journal,
        budget: Budget,
    ) -> None:
        self.loaded = False
        # Called in order when the load ends or this shard resigns.
        self.load_watchers: dict[Callable[[], None], None] = {}
        self.groups: dict[str, ClassicGroup] = {}
        # Groups whose tombstones are on their way. They take no request that would change them.
        self.dying: set[str] = set()
        self._index = index
        self._runtime = runtime
        self._cluster = cluster
        self._config = config
        self._journal = journal
        self._budget = Budget(SHARD_BYTES, budget)
        self._writer = Writer(runtime, journal)
        self.offsets = OffsetTable(self._writer, self._budget)
        self._replayed: dict[str, records.GroupRecord] = {}
        self._damaged = False
        self._closed = False
        self._timer: Timer | None = None

    def load(self) -> None:
        self._budget.release()
        self.offsets = OffsetTable(self._writer, self._budget)
        self._replayed.clear()
        self._damaged = False
        self._journal.replay(self._consume, self._finish_load)

    def close(self) -> None:
        self._closed = True
        if self._timer is not None:
            self._timer.cancel()
        for group in self.groups.values():
            group.close(ErrorCode.NOT_COORDINATOR)
        self._writer.close()
        self._budget.release()
        self._wake_load_watchers()

    def create(self, group_id: str) -> ClassicGroup:
        group = ClassicGroup(group_id, self._runtime, self._config, self._writer, self._budget)
        self.groups[group_id] = group
        return group

    def delete(self, group: ClassicGroup, done: Done) -> None:
        """Remove an empty group and all its offsets."""

        def finish(error: ErrorCode) -> None:
            self.dying.discard(group.id)
            if not error:
                self.groups.pop(group.id).close(ErrorCode.UNKNOWN_MEMBER_ID)
            done(error)

        def remove_offsets(error: ErrorCode) -> None:
            places = list(islice(self.offsets.of(group.id), _TOMBSTONES_PER_WRITE))
            if error or not places:
                finish(error)
            else:
                self.offsets.remove(group.id, places, remove_offsets)

        self.dying.add(group.id)
        # This write goes first, so that every commit that was under way is in the table after it.
        self._writer.write([(records.group_key(group.id), None)], remove_offsets)

    def drop_deleted_topics(self) -> None:
        for group in self._quiet_groups():
            self._remove(group, self._places(group, lambda _topic, _committed: False))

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
                self._replay(records.read_key(key or b""), value)
            except records.UnreadableError as error:
                log.warning("offsets partition %d: skipped a record: %s", self._index, error)

    def _replay(self, key: records.OffsetKey | records.GroupKey, value: bytes | None) -> None:
        if isinstance(key, records.OffsetKey):
            committed = None if value is None else records.read_offset_value(value)
            self.offsets.apply(key.group_id, (key.topic, key.partition), committed)
        elif value is None:
            self._replayed.pop(key.group_id, None)
        else:
            self._replayed[key.group_id] = records.read_group_value(value)

    def _finish_load(self, complete: bool) -> None:
        if self._closed:
            return
        if not complete or self._damaged:
            log.warning("offsets partition %d could not be read; trying again", self._index)
            self._timer = self._runtime.call_later(RELOAD_SECONDS, self.load)
            return
        for group_id, record in self._replayed.items():
            self.create(group_id).restore(record)
        self._replayed.clear()
        for group_id in self.offsets.group_ids():
            if group_id not in self.groups:
                self.create(group_id)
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
            places = self._places(
                group, partial(self._has_expired, group, group.subscribed_topics())
            )
            if group.is_unused and len(places) == len(self.offsets.of(group.id)):
                self.delete(group, ignore)
            else:
                self._remove(group, places)

    def _has_expired(
        self,
        group: ClassicGroup,
        subscribed: set[str] | None,
        topic: str,
        committed: records.CommittedOffset,
    ) -> bool:
        since_ms = committed.commit_ms
        if group.state is State.EMPTY:
            if group.protocol_type:
                since_ms = max(since_ms, group.state_since_ms)
        elif group.state is not State.STABLE or subscribed is None or topic in subscribed:
            return False
        expiry_ms = committed.expiry_ms
        if expiry_ms is None:
            expiry_ms = since_ms + self._config.offsets_retention_minutes * 60_000
        return self._runtime.wall_ms() >= expiry_ms

    def _quiet_groups(self) -> list[ClassicGroup]:
        # A tombstone behind a commit that is under way would erase it. The next sweep tries again.
        return [
            group
            for group in self.groups.values()
            if group.id not in self.dying and not self.offsets.is_committing(group.id)
        ]

    def _places(
        self, group: ClassicGroup, expired: Callable[[str, records.CommittedOffset], bool]
    ) -> list[TopicPartition]:
        """Where the group's offsets have expired or outlived their topic."""
        state = self._cluster.state
        return [
            (topic, index)
            for (topic, index), committed in self.offsets.of(group.id).items()
            if not is_current(state, topic, committed) or expired(topic, committed)
        ]

    def _remove(self, group: ClassicGroup, places: list[TopicPartition]) -> None:
        for start in range(0, len(places), _TOMBSTONES_PER_WRITE):
            self.offsets.remove(group.id, places[start : start + _TOMBSTONES_PER_WRITE], ignore)
