# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""One partition's committed batches, pushed to a client for as long as its credit lasts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from streamcluster_broker.storage.descriptors import FileSlice
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.native import (
    ABORTED,
    ABORTED_ENTRY,
    RECORDS,
    RECORDS_HEAD,
    Subscribe,
    frame,
)

if TYPE_CHECKING:
    from streamcluster_broker.native.session import NativeSession
    from streamcluster_broker.replication.leader import Leader

MAX_CREDIT = 2**31 - 1
_HEAD_SIZE = RECORDS_HEAD.size - 4
_pack_head = RECORDS_HEAD.pack


class Subscription:
    def __init__(
        self, session: NativeSession, number: int, leader: Leader, wanted: Subscribe
    ) -> None:
        self._session = session
        self.number = number
        self.leader = leader
        self._tag = RECORDS << 24 | number
        self._offset = wanted.offset
        self._credit = wanted.credit
        self._only_committed = wanted.only_committed
        self._is_warming = self.is_dropped = False
        self._wake = self.wake

    def grant(self, size: int) -> None:
        had_none = self._credit <= 0
        self._credit = min(self._credit + size, MAX_CREDIT)
        if had_none:
            self.wake()

    def wake(self) -> None:
        if not self.is_dropped:
            self._session.make_ready(self)

    def push(self, room: int) -> bool:
        """Send about `room` bytes at most, and say whether more could follow at once."""
        leader, offset = self.leader, self._offset
        log = leader.log
        if not leader.active:
            self.end(ErrorCode.NOT_LEADER_OR_FOLLOWER)
            return False
        if not log.start_offset <= offset <= log.end_offset:
            span = f"the log has offsets {log.start_offset} to {log.end_offset}"
            self.end(ErrorCode.OFFSET_OUT_OF_RANGE, span)
            return False
        if self._is_warming or self._credit <= 0:
            return False
        limit = log.last_stable_offset if self._only_committed else log.high_watermark
        if offset < limit:
            try:
                self._send(limit, min(room, self._credit))
            except OSError:
                self.end(ErrorCode.KAFKA_STORAGE_ERROR)
                return False
            if offset < self._offset < limit:
                return True
        leader.watchers[self._wake] = None
        return False

    def _send(self, limit: int, size: int) -> None:
        leader, session, offset = self.leader, self._session, self._offset
        log = leader.log
        found = log.read(offset, limit, size)
        if found is None:
            self._is_warming = True
            log.warm(offset, size, self._warmed)
            return
        batches, next_offset = found
        if self._only_committed and not self._tell_aborted(next_offset):
            if isinstance(batches, FileSlice):
                batches.release()
            return
        self._offset = next_offset
        if size := len(batches):
            self._credit -= size
            # A new leader's mark may be behind what its predecessor showed; it stays unsaid.
            watermark = log.high_watermark if log.high_watermark >= leader.inherited_end else -1
            session.write_records(_pack_head(_HEAD_SIZE + size, self._tag, watermark), batches)

    def _tell_aborted(self, end: int) -> bool:
        log = self.leader.log
        aborted = log.aborted_between(self._offset, end)
        if aborted is None:
            self._is_warming = True
            log.warm_aborted(self._offset, end, self._warmed)
        elif aborted and end > self._offset:
            entries = b"".join(ABORTED_ENTRY.pack(*entry) for entry in aborted)
            self._session.write(frame(ABORTED, self.number, entries))
        return aborted is not None

    def _warmed(self, error: Exception | None) -> None:
        self._is_warming = False
        if error and self.leader.active and self._offset >= self.leader.log.start_offset:
            self.end(ErrorCode.KAFKA_STORAGE_ERROR)
        else:
            self.wake()

    def end(self, error: int, message: str = "") -> None:
        if not self.is_dropped:
            self._session.end(self, error, message)

    def drop(self) -> None:
        self.is_dropped = True
        self.leader.watchers.pop(self._wake, None)
