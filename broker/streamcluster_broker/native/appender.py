# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""A stream of batches into one partition.

They are acknowledged in order, and the first that fails ends the stream. So what is in the log is
always a prefix of what was sent, and a retry on a new stream keeps the order.
"""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from streamcluster_broker.api.writes import ACKS_ALL, too_few_replicas, too_large
from streamcluster_broker.replication.redirect import refuse_after_handover
from streamcluster_wire.errors import BatchError, ErrorCode
from streamcluster_wire.native import ACK, ACK_FRAME

if TYPE_CHECKING:
    from streamcluster_broker.native.session import NativeSession
    from streamcluster_broker.replication.leader import Leader

_UNSETTLED = -2
_ACK_SIZE = ACK_FRAME.size - 4
_pack_ack = ACK_FRAME.pack


class _Ticket:
    """What the stream will say next, once that is known. Implements `Waiter`."""

    __slots__ = ("_appender", "acknowledgement", "error", "message")

    def __init__(self, appender: Appender, acknowledgement: bytes, message: str = "") -> None:
        self._appender = appender
        # Empty for the ticket that ends the stream.
        self.acknowledgement = acknowledgement
        self.message = message
        self.error = _UNSETTLED

    def settle(self, error: int) -> None:
        self.error = error
        self._appender.answer()

    def flushed(self, error: Exception | None) -> None:
        self.settle(ErrorCode.KAFKA_STORAGE_ERROR if error else ErrorCode.NONE)

    def is_abandoned(self) -> bool:
        return self._appender.is_dropped


class Appender:
    def __init__(self, session: NativeSession, number: int, leader: Leader, acks: int) -> None:
        self._session = session
        self.number = number
        self.leader = leader
        self._acks = acks
        self._tag = ACK << 24 | number
        # The run of batches that have been appended end to end, and have no ticket yet.
        self._count = self._base = self._end = 0
        self._tickets: deque[_Ticket] = deque()
        self._is_ending = self.is_dropped = False

    def append(self, batches: list[memoryview], size: int) -> None:
        """`size` is at least that of the largest."""
        if self._is_ending:
            return
        leader = self.leader
        if not leader.accepts_writes:
            refuse_after_handover(leader, self._last_ticket("").settle)
            return
        limit = leader.config.max_message_bytes
        lacks_replicas = self._acks == ACKS_ALL and not leader.has_min_isr
        try:
            if len(batches) > 1 and size <= limit and not lacks_replicas:
                base = leader.log.end_offset
                if count := leader.append_plain(batches):
                    self._note(count, base, leader.log.end_offset)
                    batches = batches[count:]
            for batch in batches:
                if len(batch) > limit:
                    raise too_large(leader, len(batch))
                if lacks_replicas:
                    raise too_few_replicas()
                base, info = leader.append(batch)
                self._note(1, base, base + info.offset_span)
        except BatchError as error:
            self.end(error.code, error.message)

    def _note(self, count: int, base: int, end: int) -> None:
        session = self._session
        session.traffic.records_in += end - base
        if self._count and base != self._end:
            self.seal()
        if not self._count:
            self._base = base
            session.unsealed.append(self)
        self._count += count
        self._end = end

    def seal(self) -> None:
        """Acknowledge the run when it is as durable as was asked."""
        count, self._count = self._count, 0
        if not (count and self._acks) or self.is_dropped:
            return
        leader = self.leader
        acknowledgement = _pack_ack(_ACK_SIZE, self._tag, count, self._base)
        if self._acks == ACKS_ALL:
            if self._end > leader.log.high_watermark or self._tickets:
                leader.await_commit(self._end, self._ticket(acknowledgement))
                return
        elif leader.config.flush_each_write or self._tickets:
            leader.log.sync(self._ticket(acknowledgement).flushed)
            return
        self._session.write(acknowledgement)

    def end(self, error: int, message: str = "") -> None:
        """What was appended before is still answered first."""
        if not self._is_ending:
            self._last_ticket(message).settle(error)

    def answer(self) -> None:
        session, tickets = self._session, self._tickets
        while tickets and tickets[0].error != _UNSETTLED:
            ticket = tickets.popleft()
            if ticket.error or not ticket.acknowledgement:
                session.end(self, ticket.error, ticket.message)
            else:
                session.write(ticket.acknowledgement)
            session.settled(1)

    def drop(self) -> None:
        self._is_ending = self.is_dropped = True
        self._session.settled(len(self._tickets))
        self._tickets.clear()

    def _last_ticket(self, message: str) -> _Ticket:
        self.seal()
        self._is_ending = True
        return self._ticket(b"", message)

    def _ticket(self, acknowledgement: bytes, message: str = "") -> _Ticket:
        ticket = _Ticket(self, acknowledgement, message)
        if not self.is_dropped:
            self._tickets.append(ticket)
            self._session.unsettled += 1
        return ticket
