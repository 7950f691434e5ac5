# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""A leader's view of one follower: what it has, and what it is sent next."""

from __future__ import annotations

from typing import TYPE_CHECKING

from streamcluster_broker.replication.link import WINDOW
from streamcluster_broker.replication.protocol import BATCHES, HEADER, LOG_START, UNBOUND, Standing

if TYPE_CHECKING:
    from streamcluster_broker.replication.leader import Leader
    from streamcluster_broker.replication.link import Link
    from streamcluster_broker.replication.throttle import Allowance

CATCH_UP_BYTES = 512 * 1024
UNKNOWN = -1
_UNTOLD = Standing(b"", 0, 0)


class Feed:
    def __init__(self, leader: Leader, node: int, now: float) -> None:
        self._leader = leader
        self._log = leader.log
        self.node = node
        self.link: Link | None = None
        self.next_offset = UNKNOWN
        self.acknowledged = UNKNOWN
        self.sent_watermark = UNKNOWN
        self._sent_start = UNKNOWN
        self.standing = _UNTOLD
        # It joins the in-sync set only once no crash can bring back the records before this.
        self.owed_start = 0
        # The leader's high watermark waits for this follower.
        self.gates = False
        self.allowance: Allowance | None = None
        self._warming = False
        self._purged_at_bind = leader.log.cleaning.purged
        # The follower holds all that the leader had at this time.
        self.caught_up_at = now
        self._goal = leader.log.end_offset
        self._goal_at = now

    def bind(self, link: Link, offset: int) -> None:
        self.unbind()
        self.link = link
        self.next_offset = offset
        self.owed_start = self._log.start_offset
        self._purged_at_bind = self._log.cleaning.purged
        link.feeds[self._leader.stream] = self
        link.catch_up(self)

    def unbind(self) -> None:
        self._leader.stir()
        if self.link:
            del self.link.feeds[self._leader.stream]
        self.link = None
        self.next_offset = self.acknowledged = self.sent_watermark = self._sent_start = UNKNOWN
        self.standing = _UNTOLD

    def take_standing(self, standing: Standing) -> None:
        self.standing = standing
        self._tell_readers()

    def acknowledge(self, offset: int) -> None:
        self.acknowledged = offset
        if self.gates:
            self._leader.advance()
        else:
            self._leader.consider_adding(self)

    def send_run(self, copy: bytearray, size: int, base: int) -> None:
        """The log's last `size` bytes are new. `copy` is of use only if it has them all."""
        log, link = self._log, self.link
        if link is None:
            return
        stream = link.stream
        if self.next_offset == base and len(copy) == size and stream.backlog < WINDOW:
            stream.write(HEADER.pack(size, BATCHES, self._leader.stream, log.high_watermark))
            stream.write(copy)
            self.next_offset, self.sent_watermark = log.end_offset, log.high_watermark
        else:
            if self.allowance:
                self.allowance.live_bytes += size
            link.catch_up(self)

    def send_from_log(self) -> bool:
        """Send the next run of batches, and say whether more could follow at once."""
        leader, link = self._leader, self.link
        log = self._log
        if link is None or self._warming or self.next_offset >= log.end_offset:
            return False
        overtaken = log.cleaning.purged.strands(self._purged_at_bind, self.next_offset)
        if self.next_offset < log.start_offset or overtaken:
            link.send(UNBOUND, leader.stream, 0)
            self.unbind()
            return False
        if self.next_offset < log.cleaning.offset:
            log.copied_at = leader.host.runtime.now()
        allowance = None if self.gates else self.allowance
        size = min(CATCH_UP_BYTES, allowance.available()) if allowance else CATCH_UP_BYTES
        if not size:
            return False
        try:
            found = log.read(self.next_offset, log.end_offset, size)
        except OSError as error:
            self._warmed(error)
            return False
        if found is None:
            self._warming = True
            log.warm(self.next_offset, CATCH_UP_BYTES, self._warmed)
            return False
        data, self.next_offset = found
        if allowance:
            allowance.spend(len(data))
        self.sent_watermark = log.high_watermark
        link.stream.write(HEADER.pack(len(data), BATCHES, leader.stream, log.high_watermark))
        if isinstance(data, bytes):
            link.stream.write(data)
        else:
            link.stream.write_file(data)
        return len(data) > 0 and self.next_offset < log.end_offset

    def tick(self, now: float) -> None:
        log, link = self._log, self.link
        if link is None:
            return
        if self.acknowledged >= self._goal:
            self.caught_up_at = now if self.acknowledged >= log.end_offset else self._goal_at
            self._goal, self._goal_at = log.end_offset, now
        self.send_marks()
        if self.next_offset < log.end_offset:
            link.catch_up(self)

    def is_settled(self) -> bool:
        """It is in sync and holds everything, or it is out of sync and away."""
        if self.link is None:
            return not self.gates
        return self.gates and self.acknowledged >= self._log.end_offset

    def send_marks(self) -> None:
        """With no reader at the follower these need not be prompt, and wait for the tick."""
        log, link = self._log, self.link
        if link is None:
            return
        if self.sent_watermark != log.high_watermark:
            self.sent_watermark = log.high_watermark
            link.send(BATCHES, self._leader.stream, log.high_watermark)
        if self._sent_start != log.start_offset:
            self._sent_start = log.start_offset
            link.send(LOG_START, self._leader.stream, log.start_offset)

    def restart_clock(self, now: float) -> None:
        self.caught_up_at = self._goal_at = now
        self._goal = self._log.end_offset

    def _tell_readers(self) -> None:
        if self.standing.has_readers:
            self.send_marks()
            self._leader.watchers[self._tell_readers] = None

    def _warmed(self, error: Exception | None) -> None:
        self._warming = False
        if self.link and error:
            self._leader.host.complain(f"cannot read for a follower: {error}", self._leader.fields)
        elif self.link:
            self.link.catch_up(self)
