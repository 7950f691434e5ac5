"""A `Channel` to a client, whose buffers count against the shard's budgets.

Only the rare paths differ: a request that has not arrived whole, and a socket that is full.
"""

import logging
import socket
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from streamcluster_broker.net.budgets import InputBudget, OutputBudget
from streamcluster_broker.net.channel import BUSY_BUFFER, SMALLEST_BUFFER, UNLIMITED, Channel
from streamcluster_broker.net.stream import Session
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.storage.descriptors import FileSlice

logger = logging.getLogger(__name__)

# A larger buffer serves one request only.
LARGEST_KEPT_BUFFER = 4 * BUSY_BUFFER
# While others wait for room, a buffer whose request gains less than this in that time gives way.
CRAWL_BYTES = 64 * 1024
CRAWL_SECONDS = 2.0
# While producers write, a reader of a backlog holds them up for no more than this at a time.
SHARED_TURN_BYTES = 384 << 10
_LENGTH_BYTES = 4


class Client(Session, Protocol):
    # How many requests it has begun to handle.
    started: int
    # It waits for its turn, and until then the input must stay where it is.
    is_behind: bool
    # It starts no request for now, such as for its quota.
    is_paused: bool

    def refuse(self, reason: str) -> None: ...


@dataclass
class Limits:
    input: InputBudget
    output: OutputBudget
    receive_seconds: float
    idle_seconds: float
    records_written: Callable[[], int]


class ClientChannel(Channel):
    def __init__(self, runtime: Runtime, connection: socket.socket, limits: Limits) -> None:
        super().__init__(runtime, connection)
        self._limits = limits
        self._client: Client
        # What `check` last saw of the request at the head of the input.
        self._head = -1
        self._head_bytes = 0
        self._head_since = self._head_grew_at = 0.0
        self._blocked_backlog = 0
        self._blocked_since = 0.0
        self._records_written = 0

    def serve(self, client: Client) -> None:
        self._client = client
        self.attach(client)

    def write_file(self, part: FileSlice) -> None:
        if not self._parts:
            before, self._records_written = self._records_written, self._limits.records_written()
            is_shared = before != self._records_written
            self._file_bytes_per_turn = SHARED_TURN_BYTES if is_shared else UNLIMITED
        super().write_file(part)

    def refuse(self, reason: str) -> None:
        self._client.refuse(reason)

    def check(self, now: float) -> None:
        """Called now and then, to close a connection that holds memory and does not get on."""
        limits, client, unread = self._limits, self._client, self._end - self._start
        if self._writing and now - self._blocked_since > limits.idle_seconds:
            self.refuse("it has read nothing for connections.max.idle.ms")
        elif not unread or client.is_behind:
            self._head = -1
        elif self._head != client.started:
            self._head, self._head_bytes = client.started, unread
            self._head_since = self._head_grew_at = now
        else:
            if unread >= self._head_bytes + CRAWL_BYTES:
                self._head_bytes, self._head_grew_at = unread, now
            if client.is_stalled():
                self._head_since = now
            is_in_the_way = limits.input.waiting and self in limits.input.held
            if now - self._head_since > limits.receive_seconds:
                self.refuse("a request did not arrive whole within request.receive.timeout.ms")
            elif is_in_the_way and now - self._head_grew_at > CRAWL_SECONDS:
                self.refuse("its request has stalled, and queued.max.request.bytes is used up")

    def grow(self, size: int) -> None:
        self._resize(size)
        self._head_grew_at = self._runtime.now()
        self._set_reading(True)

    def fit(self) -> None:
        if self._client.is_behind:
            return
        needed = self._end - self._start
        if not self._client.is_stalled():
            needed = max(needed, self._frame_size())
        if 2 * (needed + SMALLEST_BUFFER) <= len(self._input) or not needed:
            self._resize(needed + SMALLEST_BUFFER)

    def _session_failed(self, error: Exception) -> None:
        logger.error("closing a connection after an internal error", exc_info=error)
        self._abort()

    def _frame_size(self) -> int:
        """Of the request at the head of the input, as far as that is known."""
        if self._end - self._start < _LENGTH_BYTES + 2:  # Until then the client has not checked it.
            return 0
        return _LENGTH_BYTES + int.from_bytes(self._input[self._start :][:_LENGTH_BYTES])

    def _make_room(self) -> None:
        size, unread = len(self._input), self._end - self._start
        budget, client = self._limits.input, self._client
        is_waiting = client.is_behind or (unread and client.is_paused)
        if is_waiting or (unread == size and client.is_stalled()):
            # Nor is the end of the stream seen, so what came before it is still handled.
            self._set_reading(False)
        elif unread == size:
            self._set_reading(False)
            needed = self._frame_size()
            roomy = 1 << needed.bit_length()
            is_cheap = roomy <= LARGEST_KEPT_BUFFER and budget.is_ample(roomy)
            budget.request(self, roomy if is_cheap else needed)
        elif size > LARGEST_KEPT_BUFFER and not unread:
            self.grow(SMALLEST_BUFFER)
        elif self._end == size < BUSY_BUFFER and budget.is_ample(size):
            self.grow(2 * size)
        else:
            self._compact()
            self._set_reading(True)

    def _resize(self, size: int) -> None:
        super()._resize(size)
        self._limits.input.hold(self, size if size > SMALLEST_BUFFER else 0)

    def _blocked(self) -> None:
        has_read = not self._writing or self.backlog < self._blocked_backlog
        super()._blocked()
        self._blocked_backlog = self.backlog
        if has_read:
            self._blocked_since = self._runtime.now()
        # So that whatever is written next is counted too.
        self._flush_due = False
        size, files = len(self._tail), set()
        for part in self._parts:
            if isinstance(part, bytearray):
                size += len(part)
            else:
                files.add(part.fd)
        self._limits.output.hold(self, size, files, has_read=has_read)

    def _unblocked(self) -> None:
        super()._unblocked()
        self._limits.output.forget(self)

    def _abort(self) -> None:
        self._limits.input.forget(self)
        super()._abort()
