"""Keeps every assigned partition fetched from its leader, from the right offset."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from streamcluster_client.cluster import Cluster, log, stop
from streamcluster_client.errors import BACKOFF, KafkaError, refusal
from streamcluster_client.feed import Feed, Fetching
from streamcluster_client.inbox import Cursor, Inbox
from streamcluster_client.metadata import NO_NODE
from streamcluster_client.native.feed import NativeFeed
from streamcluster_client.offsets import LATEST, try_offsets
from streamcluster_client.partition import Partition
from streamcluster_wire.errors import ErrorCode

# After an error that the reader has to see.
LONG_BACKOFF = 1.0
# How long a partition may be unknown before the reader is told.
_UNKNOWN_PATIENCE = 5.0

Committed = Callable[[list[Partition]], Awaitable[dict[Partition, int]]]


class Fetcher:
    def __init__(
        self, cluster: Cluster, settings: Fetching, start: int, committed: Committed | None
    ) -> None:
        self.inbox = Inbox()
        self.cursors: dict[Partition, Cursor] = {}
        self._cluster = cluster
        self._settings = settings
        self._start = start
        self._committed = committed
        self._feeds: dict[int, Feed | NativeFeed] = {}
        self._finder: asyncio.Task[None] | None = None
        self._unknown_since: dict[Cursor, float] = {}
        self._is_running = False

    def start(self) -> None:
        self._is_running = True
        self._cluster.listeners.append(self.route)
        self.route()

    async def close(self) -> None:
        self._is_running = False
        self.inbox.is_paused = True
        await stop(self._finder)

    def assign(self, offsets: Mapping[Partition, int | None], keep: bool) -> None:
        """With `keep`, a partition that stays, and is given no offset, goes on where it is."""
        old, self.cursors = self.cursors, {}
        for partition, offset in offsets.items():
            stays = keep and offset is None and partition in old
            self.cursors[partition] = old.pop(partition) if stays else Cursor(partition, offset)
        for cursor in old.values():
            cursor.is_dropped = True
            self._unknown_since.pop(cursor, None)
            if cursor.node != NO_NODE:
                del self._feeds[cursor.node].cursors[cursor]
        self.route()
        self.inbox.purge()

    def route(self) -> None:
        """Give each cursor to its leader's feed, and start whatever can start."""
        if not self._is_running:
            return
        cluster = self._cluster
        cluster.watch(partition.topic for partition in self.cursors)
        for cursor in self.cursors.values():
            leader = cluster.metadata.leader(cursor.partition)
            if leader == NO_NODE:
                cluster.want_refresh()
            self._check_known(cursor)
            if cursor.fetch_offset is None:
                self._finder = self._finder or asyncio.create_task(self._find_offsets())
            elif leader != cursor.node:
                self._move(cursor, leader)
        for feed in self._feeds.values():
            feed.fetch()

    def _move(self, cursor: Cursor, node: int) -> None:
        if cursor.node != NO_NODE:
            del self._feeds[cursor.node].cursors[cursor]
        cursor.node = node
        if node != NO_NODE:
            if node not in self._feeds:
                common = (node, self._cluster, self._settings, self.inbox, self._failed)
                is_native = self._cluster.is_native
                self._feeds[node] = NativeFeed(*common, self._moved) if is_native else Feed(*common)
            self._feeds[node].cursors[cursor] = None
            self._feeds[node].interrupt()

    def _moved(self, cursor: Cursor) -> None:
        self._move(cursor, self._cluster.metadata.leader(cursor.partition))
        self._feeds[cursor.node].fetch()

    def _check_known(self, cursor: Cursor) -> None:
        metadata = self._cluster.metadata
        topic, number = cursor.partition
        if number < metadata.partition_counts.get(topic, 0) and topic not in metadata.topic_errors:
            self._unknown_since.pop(cursor, None)
            return
        now = asyncio.get_running_loop().time()
        code = metadata.topic_errors.get(topic, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
        waited = now - self._unknown_since.setdefault(cursor, now)
        if waited > _UNKNOWN_PATIENCE or code == ErrorCode.TOPIC_AUTHORIZATION_FAILED:
            del self._unknown_since[cursor]
            self.inbox.report(cursor, refusal(code, f"cannot read {cursor.partition}"))

    def _failed(self, cursor: Cursor, error: KafkaError) -> None:
        if not self._is_running:
            return
        if error.code == ErrorCode.OFFSET_OUT_OF_RANGE:
            edge = "end" if self._start == LATEST else "start"
            log.warning("%s; going on from the %s of the log", error, edge)
            cursor.fetch_offset = None
            self._finder = self._finder or asyncio.create_task(self._find_offsets())
            return
        if error.retriable:
            self._cluster.doubt_leader(cursor.partition)
        else:
            self.inbox.report(cursor, error)
        cursor.is_resting = True
        rest = BACKOFF if error.retriable else LONG_BACKOFF
        asyncio.get_running_loop().call_later(rest, self._rested, cursor)

    def _rested(self, cursor: Cursor) -> None:
        cursor.is_resting = False
        if cursor.node != NO_NODE:
            self._feeds[cursor.node].fetch()

    async def _find_offsets(self) -> None:
        while lost := [each for each in self.cursors.values() if each.fetch_offset is None]:
            try:
                await self._find(lost)
            except KafkaError as error:
                if not error.retriable:
                    self.inbox.report("offsets", error)
                self._cluster.want_refresh()
                await asyncio.sleep(2 * BACKOFF if error.retriable else LONG_BACKOFF)
        self._finder = None

    async def _find(self, lost: list[Cursor]) -> None:
        """The group's offset for a new cursor, if it has one, and else an end of the log."""
        cursors = {cursor.partition: cursor for cursor in lost}
        new = [cursor.partition for cursor in lost if cursor.position is None]
        try:
            if self._committed and new:
                for partition, offset in (await self._committed(new)).items():
                    cursor = cursors.pop(partition)
                    cursor.fetch_offset = cursor.position = cursor.committed = offset
            if unknown := {topic for topic, _ in cursors} - set(
                self._cluster.metadata.partition_counts
            ):
                await self._cluster.refresh(unknown)
            isolation_level = self._settings.isolation_level
            found = await try_offsets(self._cluster, cursors, self._start, isolation_level)
            for partition, result in found.items():
                if isinstance(result, int):
                    self._place(cursors[partition], result)
        finally:
            self.route()
            self.inbox.wake()
        errors = [result for result in found.values() if isinstance(result, KafkaError)]
        if errors:
            raise min(errors, key=lambda error: error.retriable)

    def _place(self, cursor: Cursor, offset: int) -> None:
        # The end moves on, so a group must remember where it was; the start need not be told.
        if cursor.position is None and self._start != LATEST:
            cursor.committed = offset
        if not self.inbox.holds(cursor):
            cursor.position = offset
        cursor.fetch_offset = offset
