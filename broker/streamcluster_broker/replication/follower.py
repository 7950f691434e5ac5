# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""One partition, for one leader epoch in which this shard follows it.

The log is cut only where the leader's epochs show that the two differ, never at the high watermark,
which may be behind what is committed.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from streamcluster_broker.replication.mirror import Mirror
from streamcluster_broker.replication.protocol import (
    ACK,
    Bound,
    Corrupt,
    Diverged,
    Follow,
    Reply,
    Standing,
)
from streamcluster_wire.errors import BatchError

if TYPE_CHECKING:
    from streamcluster_broker.replication.link import Link
    from streamcluster_broker.replication.replica import Replica
    from streamcluster_broker.storage.log import Log

RETRY_SECONDS = 1.0


class Follower:
    def __init__(self, replica: Replica, log: Log) -> None:
        self._replica = replica
        self._host = replica.host
        self._log = log
        self._link: Link | None = None
        self._stream = 0
        self._attempt = 0
        self._active = True
        # The old replicas go once this one is in sync, so what they had flushed it flushes first.
        self._owes_flush = self._host.node_id in set(replica.partition.adding) - set(
            replica.partition.isr
        )
        self._flushing = False
        assert replica.saved_start
        self._saved_start = replica.saved_start
        self._leaders_start = 0
        self._mirror: Mirror | None = None
        # The last that the leader was told, on this stream.
        self._standing: Standing | None = None
        self.epoch = replica.partition.leader_epoch
        self.leader = replica.partition.leader

    def follow(self) -> None:
        """Ask the leader for a stream. With no link to it, the link's arrival calls this again."""
        self.unbind()
        replica, log = self._replica, self._log
        link = self._host.links.get(self.leader)
        if link and self._active:
            self._attempt = self._host.next_number()
            key = (replica.topic.id, replica.index, self._attempt)
            revision = self._host.state.revision
            reach = log.last_epoch, log.end_offset, log.cleaning.purged
            link.send_control(Follow(*key, revision, self.epoch, *reach))

    def answered(self, link: Link, reply: Reply) -> None:
        if reply.attempt != self._attempt:
            return
        log = self._log
        if isinstance(reply, Bound):
            self._link, self._stream = link, reply.stream
            link.followers[reply.stream] = self
            log.continue_from(reply.purged)
            self._standing = Standing(reply.topic_id, reply.index, reply.attempt)
            self._saved_start.catch_up()
            self.review()
            self._acknowledge()
        elif isinstance(reply, Diverged):
            offset = min(reply.end_offset, log.end_of_epoch(reply.epoch)[1])
            if offset >= log.start_offset:
                self._replica.cut(offset, partial(log.truncate, offset))
            else:
                self._replica.cut(offset, partial(log.restart_at, offset))
        else:
            self._replica.cut(reply.start_offset, partial(log.restart_at, reply.start_offset))

    def append(self, batches: memoryview, high_watermark: int) -> None:
        log = self._log
        if batches:
            try:
                log.append_replicated(batches)
            except (OSError, BatchError) as error:
                self._retry_later(error)
                return
            self._acknowledge()
        if high_watermark > log.high_watermark:
            log.high_watermark = min(high_watermark, log.end_offset)
            if self._mirror:
                self._mirror.moved()
        if self._owes_flush and not self._flushing and log.end_offset >= high_watermark:
            self._flushing = True
            log.sync(self._backlog_flushed)

    def advance_start(self, offset: int) -> None:
        self._log.advance_start(min(offset, self._log.high_watermark))
        self._leaders_start = offset
        self._saved_start.catch_up()
        if self._mirror:
            self._mirror.leaders_start = offset
            self._mirror.moved()

    def admit_reader(self) -> Mirror | None:
        """None unless the log is sound, in sync, and known to be a prefix of the leader's."""
        if not self._is_readable():
            return None
        if self._mirror is None:
            self._mirror = Mirror(self._host.runtime, self._log, self.epoch, self.review)
            self._mirror.leaders_start = self._leaders_start
        self._mirror.reader_came()
        return self._mirror

    def review(self) -> None:
        """Send readers away if they must go, and tell the leader what has changed."""
        if not self._is_readable():
            self._end_mirror()
        self._tell_leader(may_serve=self._log.damaged_at is None)

    def unbind(self) -> None:
        self._end_mirror()
        if self._link:
            del self._link.followers[self._stream]
        self._link, self._attempt = None, 0

    def resign(self) -> None:
        self._active = False
        self.unbind()

    def _is_readable(self) -> bool:
        is_in_sync = self._host.node_id in self._replica.partition.isr
        return self._link is not None and is_in_sync and self._log.damaged_at is None

    def _end_mirror(self) -> None:
        mirror, self._mirror = self._mirror, None
        if mirror:
            mirror.end()

    def _tell_leader(self, *, may_serve: bool) -> None:
        if self._link is None:
            return
        key = self._replica.topic.id, self._replica.index, self._attempt
        has_readers = self._mirror is not None and self._mirror.has_readers
        starts = self._log.start_offset, self._saved_start.offset
        standing = Standing(*key, *starts, may_serve, has_readers)
        if standing != self._standing:
            self._standing = standing
            self._link.send_control(standing)

    def _retry_later(self, error: Exception) -> None:
        replica = self._replica
        self._host.complain(f"cannot copy from the leader: {error}", replica.fields)
        if self._link and isinstance(error, BatchError):
            key = replica.topic.id, replica.index, self._attempt
            self._link.send_control(Corrupt(*key, self._log.end_offset))
        self._tell_leader(may_serve=False)
        self.unbind()
        self._host.runtime.call_later(RETRY_SECONDS, self.follow)

    def _backlog_flushed(self, error: Exception | None) -> None:
        self._owes_flush = bool(error)
        if self._link:
            self._acknowledge()

    def _acknowledge(self) -> None:
        if self._owes_flush:
            return
        if self._replica.config.flush_each_write:
            self._log.sync(self._synced)
        elif self._link:
            self._link.send(ACK, self._stream, self._log.end_offset)

    def _synced(self, error: Exception | None) -> None:
        if self._link and not error:
            self._link.send(ACK, self._stream, self._log.flushed_offset)
