# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""Subscribes to partitions at one broker, and returns credit as their records are handed out."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial

from streamcluster_client.cluster import Cluster
from streamcluster_client.errors import KafkaError, refusal
from streamcluster_client.feed import EXPANSION_PER_RESPONSE, Fetching
from streamcluster_client.inbox import Cursor, Inbox, Parcel
from streamcluster_client.native.connection import NativeConnection
from streamcluster_client.parsing import parse_pushed
from streamcluster_wire import native
from streamcluster_wire.errors import BatchError, ErrorCode, MalformedError
from streamcluster_wire.messages.fetch import AbortedTransaction

# However many partitions share `fetch_size`, each is sent pieces that are worth their cost.
_SMALLEST_SHARE = 64 << 10
_LARGEST_CREDIT = 2**31 - 1


class NativeFeed:
    def __init__(
        self,
        node: int,
        cluster: Cluster,
        settings: Fetching,
        inbox: Inbox,
        failed: Callable[[Cursor, KafkaError], None],
        moved: Callable[[Cursor], None],
    ) -> None:
        self.cursors: dict[Cursor, None] = {}
        self.node = node
        self.cluster = cluster
        self.inbox = inbox
        self.failed = failed
        self.moved = moved
        self.subscriptions: dict[Cursor, _Subscription] = {}
        # The bytes of what is in the inbox, expanded. Credit alone cannot bound them: every
        # partition may overdraw its own by a batch.
        self.held = 0
        self.most_held = 2 * settings.fetch_size
        self.is_full = False
        self._settings = settings
        self._loop = asyncio.get_running_loop()
        self._connection: NativeConnection | None = None
        self._is_scheduled = False

    def interrupt(self) -> None:
        """No subscription holds up another."""

    def fetch(self) -> None:
        if not self._is_scheduled:
            self._is_scheduled = True
            self._loop.call_soon(self._review)

    def set_full(self, is_full: bool) -> None:
        self.is_full = is_full
        if self._connection:
            self._connection.set_deaf(is_full)
        if not is_full:
            self.fetch()

    def _review(self) -> None:
        """Make the subscriptions match the cursors."""
        self._is_scheduled = False
        is_paused, address = self.inbox.is_paused, self.cluster.metadata.nodes.get(self.node)
        for each in list(self.subscriptions.values()):
            if is_paused or not each.is_wanted() or each.connection.address != address:
                each.close()
        if is_paused or self.is_full or address is None:
            return
        settings = self._settings
        share = max(settings.fetch_size // (len(self.cursors) or 1), _SMALLEST_SHARE)
        share = min(share, settings.partition_fetch_size, _LARGEST_CREDIT // 2)
        frames: list[bytes] = []
        for cursor in self.cursors:
            if cursor in self.subscriptions or cursor.is_resting or cursor.fetch_offset is None:
                continue
            if not frames:
                self._connection = self.cluster.native_connection(self.node)
            assert self._connection is not None
            each = _Subscription(self, self._connection, cursor, cursor.fetch_offset, share)
            self.subscriptions[cursor] = each
            frames.append(each.opening(only_committed=bool(settings.isolation_level)))
        if frames and self._connection:
            self._connection.write([b"".join(frames)])


class _Subscription:
    """Implements `Stream`. Its credit is two shares, so one can be on its way while one is read."""

    def __init__(
        self,
        feed: NativeFeed,
        connection: NativeConnection,
        cursor: Cursor,
        offset: int,
        share: int,
    ) -> None:
        self.connection = connection
        self._feed = feed
        self._cursor = cursor
        self._offset = offset
        self._share = share
        self._owed = 0
        self._aborted: list[AbortedTransaction] | None = None
        self._is_open = True
        self._number = connection.add(self, is_watched=True)

    def opening(self, *, only_committed: bool) -> bytes:
        topic, index = self._cursor.partition
        wanted = native.Subscribe(index, only_committed, self._offset, 2 * self._share, topic)
        return native.subscribe_frame(self._number, wanted)

    def is_wanted(self) -> bool:
        return self._cursor in self._feed.cursors and self._cursor.fetch_offset == self._offset

    def close(self) -> None:
        self._is_open = False
        del self._feed.subscriptions[self._cursor]
        self.connection.remove(self._number)

    def acknowledged(self, count: int, offset: int) -> None:
        raise MalformedError("it acknowledges appends to a subscription")

    def aborted(self, entries: list[tuple[int, int]]) -> None:
        self._aborted = [AbortedTransaction(producer_id=p, first_offset=at) for p, at in entries]

    def received(self, batches: memoryview) -> None:
        feed, cursor, offset = self._feed, self._cursor, self._offset
        aborted, self._aborted = self._aborted, None
        room = feed.most_held + EXPANSION_PER_RESPONSE - feed.held
        if room <= 0 or cursor not in feed.cursors or cursor.fetch_offset != offset:
            self._start_again()
            return
        try:
            records, reached, size, is_whole = parse_pushed(
                cursor.partition, batches, offset, room, aborted
            )
        except BatchError as error:
            self._fail(self._refusal(error.code, error.message))
            return
        if not is_whole and reached == offset:
            self._fail(self._refusal(ErrorCode.CORRUPT_MESSAGE, "a batch is cut off"))
            return
        cursor.fetch_offset = self._offset = reached
        feed.held += size
        feed.inbox.put([Parcel(cursor, records, reached, partial(self._taken, len(batches), size))])
        if feed.held > feed.most_held:
            feed.set_full(True)
        if not is_whole:
            # The rest is damaged or expands too far, and what follows must not pass it.
            self._start_again()

    def _taken(self, credit: int, size: int) -> None:
        feed = self._feed
        feed.held -= size
        self._owed += credit
        if self._owed >= self._share and self._is_open:
            owed, self._owed = min(self._owed, _LARGEST_CREDIT), 0
            self.connection.write([native.credit_frame(self._number, owed)])
        if feed.is_full and feed.held <= feed.most_held // 2:
            feed.set_full(False)

    def ended(self, end: native.End) -> None:
        feed, cursor = self._feed, self._cursor
        error = self._refusal(end.error or ErrorCode.NETWORK_EXCEPTION, end.message)
        hint = (cursor.partition, feed.node, end.leader, end.leader_epoch)
        if error.retriable and self.is_wanted() and feed.cluster.take_hint(*hint):
            self.close()
            feed.moved(cursor)
        else:
            self._fail(error)

    def lost(self, error: KafkaError) -> None:
        self._fail(error)

    def _start_again(self) -> None:
        self.close()
        self._feed.fetch()

    def _fail(self, error: KafkaError) -> None:
        if self.is_wanted():
            self._feed.failed(self._cursor, error)
        self._start_again()

    def _refusal(self, code: int, detail: str) -> KafkaError:
        subject = f"cannot read {self._cursor.partition} at offset {self._offset}"
        return refusal(code, subject, detail)
