"""Ordered writes to a journal, each applied in memory only once it is committed.

One batch is in flight, and whatever arrives meanwhile shares the next. A batch that timed out may
yet commit, which would leave memory and log apart. So its callers are told to retry, and it is
appended again, ahead of any other write, until it surely has. Records are keyed, so a second copy
changes nothing.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from streamcluster_broker.groups.journal import MAX_BATCH_BYTES, Journal
from streamcluster_broker.runtime import Runtime, Timer
from streamcluster_wire.batch import HEADER_SIZE
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.records import build_batch

MAX_QUEUED_BYTES = 2 * MAX_BATCH_BYTES
RETRY_SECONDS = 0.5
_MAX_PAYLOAD_BYTES = MAX_BATCH_BYTES - HEADER_SIZE
_MAX_RECORD_FRAMING = 32

_IN_DOUBT = (ErrorCode.REQUEST_TIMED_OUT, ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)
_CLIENT_ERRORS: dict[int, ErrorCode] = {
    ErrorCode.NONE: ErrorCode.NONE,
    ErrorCode.NOT_LEADER_OR_FOLLOWER: ErrorCode.NOT_COORDINATOR,
    ErrorCode.KAFKA_STORAGE_ERROR: ErrorCode.NOT_COORDINATOR,
    ErrorCode.MESSAGE_TOO_LARGE: ErrorCode.MESSAGE_TOO_LARGE,
}

# A key and its value; None deletes the key.
Entry = tuple[bytes | None, bytes | None]
Done = Callable[[ErrorCode], None]


def ignore(_error: ErrorCode) -> None:
    """A `Done` for writes that no one waits for."""


@dataclass(slots=True)
class _Write:
    entries: list[Entry]
    size: int
    apply: Callable[[], None] | None
    done: Done

    def answer(self, error: ErrorCode) -> None:
        done, self.done = self.done, ignore
        done(error)


class Writer:
    def __init__(self, runtime: Runtime, journal: Journal) -> None:
        self._runtime = runtime
        self._journal = journal
        self._queue: deque[_Write] = deque()
        self._queued_bytes = 0
        self._in_flight: list[_Write] = []
        self._in_doubt = False
        self._closed = False
        self._retry: Timer | None = None

    def write(
        self, entries: list[Entry], done: Done, apply: Callable[[], None] | None = None
    ) -> None:
        """Commit all the entries or none. `apply` runs if they commit, even after an error.

        `done` runs once, perhaps at once: with MESSAGE_TOO_LARGE, or an error fit for a client.
        """
        size = sum(len(k or b"") + len(v or b"") + _MAX_RECORD_FRAMING for k, v in entries)
        if self._closed:
            done(ErrorCode.NOT_COORDINATOR)
        elif size > _MAX_PAYLOAD_BYTES:
            done(ErrorCode.MESSAGE_TOO_LARGE)
        elif self._in_doubt or self._queued_bytes + size > MAX_QUEUED_BYTES:
            done(ErrorCode.COORDINATOR_NOT_AVAILABLE)
        else:
            if not self._queue:
                self._runtime.call_soon(self._send_next)
            self._queue.append(_Write(entries, size, apply, done))
            self._queued_bytes += size

    def close(self) -> None:
        self._closed = True
        if self._retry is not None:
            self._retry.cancel()
        self._fail_all(ErrorCode.NOT_COORDINATOR)

    def _send_next(self) -> None:
        if self._in_flight or not self._queue:
            return
        size = 0
        while self._queue and size + self._queue[0].size <= _MAX_PAYLOAD_BYTES:
            size += self._queue[0].size
            self._in_flight.append(self._queue.popleft())
        self._queued_bytes -= size
        self._append()

    def _append(self) -> None:
        entries = [entry for write in self._in_flight for entry in write.entries]
        self._journal.append(build_batch(entries, self._runtime.wall_ms()), self._appended)

    def _appended(self, code: int) -> None:
        if self._closed:
            return
        error = _CLIENT_ERRORS.get(code, ErrorCode.COORDINATOR_NOT_AVAILABLE)
        if error and (self._in_doubt or code in _IN_DOUBT):
            self._in_doubt = True
            self._retry = self._runtime.call_later(RETRY_SECONDS, self._append)
            self._fail_all(error)
            return
        self._in_doubt = False
        writes, self._in_flight = self._in_flight, []
        if self._queue:
            self._runtime.call_soon(self._send_next)
        for write in writes:
            if not error and write.apply is not None:
                write.apply()
            write.answer(error)

    def _fail_all(self, error: ErrorCode) -> None:
        writes = [*self._in_flight, *self._queue]
        self._queue.clear()
        self._queued_bytes = 0
        for write in writes:
            write.answer(error)
