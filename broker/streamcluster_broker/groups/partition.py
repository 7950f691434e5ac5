"""The groups in one partition of the offsets topic: loading, expiry and deletion."""

import logging
from collections.abc import Callable, Collection
from functools import partial
from itertools import chain, islice

from streamcluster_broker.api.call import Cluster
from streamcluster_broker.groups.budget import SHARD_BYTES, Budget
from streamcluster_broker.groups.consumer.context import Context
from streamcluster_broker.groups.group import Group
from streamcluster_broker.groups.journal import Journal
from streamcluster_broker.groups.offset_records import (
    CommittedOffset,
    TopicPartition,
)
from streamcluster_broker.groups.offsets import OffsetTable, is_current
from streamcluster_broker.groups.replay import Replay
from streamcluster_broker.groups.table import GroupTable
from streamcluster_broker.groups.writer import Done, Writer, ignore
from streamcluster_broker.runtime import Timer
from streamcluster_wire.errors import ErrorCode

log = logging.getLogger(__name__)

RELOAD_SECONDS = 5.0
# So many tombstones fit in one batch, even with the longest of group ids.
_TOMBSTONES_PER_WRITE = 200
_NOWHERE = ("", -1)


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
        self.closed = False
        self.journal = journal
        # Called in order whenever more groups have loaded, and when this shard resigns.
        self.load_watchers: dict[Callable[[], None], None] = {}
        # Groups whose tombstones are on their way. They take no request that would change them.
        self.dying: set[str] = set()
        self._index = index
        self._context = context
        self._runtime = context.runtime
        self._cluster = cluster
        self._config = context.config
        self._budget = Budget(SHARD_BYTES, budget)
        self._writer = Writer(context.runtime, journal)
        self._start_afresh()
        self._unsettled: set[str] = set()
        self._timer: Timer | None = None
        # The interval that the timer was set for, once it is the sweep's.
        self._sweep_ms: int | None = None

    def load(self) -> None:
        self._start_afresh()
        replay = Replay(self._index, self.table, self.offsets, self.journal.high_watermark)

        def consume(run: bytes) -> None:
            if not self.closed:
                replay.consume(run)

        self.journal.read_all(consume, partial(self._finish_load, replay))

    def has_loaded(self, group_id: str) -> bool:
        """A group whose last records may still be lost waits for them, and holds up no other."""
        return self.loaded and group_id not in self._unsettled

    def close(self) -> None:
        self.closed = True
        self.journal.on_marker = None
        if self._timer is not None:
            self._timer.cancel()
        self.table.close()
        self._writer.close()
        self._budget.release()
        self._wake_load_watchers()

    def delete(self, group: Group, done: Done) -> None:
        """Remove an empty group and all its offsets, those in open transactions too."""

        def finish(error: ErrorCode) -> None:
            self.dying.discard(group.id)
            if not error:
                self.table.remove(group.id)
                self.offsets.pending.users.discard(group.id)
            done(error)

        def remove_offsets(error: ErrorCode) -> None:
            held = chain(self.offsets.of(group.id), self.offsets.pending.places_of(group.id))
            places = list(dict.fromkeys(islice(held, _TOMBSTONES_PER_WRITE)))
            if error or not places:
                finish(error)
            else:
                self.offsets.remove(group.id, places, remove_offsets)

        self.dying.add(group.id)
        # This write goes first, so that every commit that was under way is in the table after it.
        self.table.erase(group.id, remove_offsets)

    def prove_leadership(self, group_id: str, done: Done) -> None:
        """Commit a record that changes nothing, as a coordinator that was replaced cannot."""
        self.offsets.remove(group_id, [_NOWHERE], done)

    def follow_settings(self) -> None:
        in_force = self._config.offsets_retention_check_interval_ms
        if self._timer is not None and self._sweep_ms not in (None, in_force):
            self._timer.cancel()
            self._sweep_later()

    def drop_deleted_topics(self) -> None:
        for group in self._quiet_groups():
            self._remove(group, self._places(group, lambda _topic, _committed: False))

    def _start_afresh(self) -> None:
        self._budget.release()
        self.offsets = OffsetTable(self._writer, self._budget)
        self.table = GroupTable(self._context, self._writer, self._budget)
        self.groups = self.table.groups

    def _finish_load(self, replay: Replay, complete: bool) -> None:
        if self.closed:
            return
        if not complete or replay.damaged:
            log.warning("offsets partition %d could not be read; trying again", self._index)
            self._timer = self._runtime.call_later(RELOAD_SECONDS, self.load)
            return
        self.table.finish_load(self.offsets.group_ids())
        self.offsets.pending.users.intersection_update(self.groups)
        self.loaded = True
        self._unsettled = replay.unsettled
        self.journal.on_marker = self.offsets.end_transaction
        self.journal.when_committed(self._settle)
        self._wake_load_watchers()

    def _settle(self) -> None:
        if self.closed:
            return
        self._unsettled.clear()
        self._sweep_later()
        self.drop_deleted_topics()
        self._wake_load_watchers()

    def _wake_load_watchers(self) -> None:
        for wake in list(self.load_watchers):
            wake()

    def _sweep_later(self) -> None:
        self._sweep_ms = self._config.offsets_retention_check_interval_ms
        self._timer = self._runtime.call_later(self._sweep_ms / 1000, self._sweep)

    def _sweep(self) -> None:
        self._sweep_later()
        for group in self._quiet_groups():
            places = self._places(group, partial(self._has_expired, group, group.topics_in_use()))
            is_idle = group.is_unused and not self.offsets.pending.places_of(group.id)
            if is_idle and len(places) == len(self.offsets.of(group.id)):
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
        # A tombstone would erase what an open transaction has written.
        pending = self.offsets.pending.places_of(group.id)
        return [
            (topic, index)
            for (topic, index), committed in self.offsets.of(group.id).items()
            if (topic, index) not in pending
            and (not is_current(state, topic, committed) or expired(topic, committed))
        ]

    def _remove(self, group: Group, places: list[TopicPartition]) -> None:
        for start in range(0, len(places), _TOMBSTONES_PER_WRITE):
            self.offsets.remove(group.id, places[start : start + _TOMBSTONES_PER_WRITE], ignore)
