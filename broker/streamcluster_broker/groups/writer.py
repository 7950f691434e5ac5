"""Ordered writes to a journal, each applied in memory only once it is committed.

One round of batches is in flight, and whatever arrives meanwhile shares the next. A batch that
timed out is still in the log. Its callers are told to retry, and no write is taken until it has
committed. It is never appended again: a marker may follow it by now, and a copy behind that would
open a transaction that no one ends.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from streamcluster_broker.groups.journal import MAX_BATCH_BYTES, Journal
from streamcluster_broker.runtime import Runtime
from streamcluster_wire.batch import HEADER_SIZE, stamp_transactional
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.records import build_batch

MAX_QUEUED_BYTES = 2 * MAX_BATCH_BYTES
_MAX_PAYLOAD_BYTES = MAX_BATCH_BYTES - HEADER_SIZE
_MAX_RECORD_FRAMING = 32

_IN_DOUBT = (ErrorCode.REQUEST_TIMED_OUT, ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)
_CLIENT_ERRORS: dict[int, ErrorCode] = {
    ErrorCode.NONE: ErrorCode.NONE,
    ErrorCode.NOT_LEADER_OR_FOLLOWER: ErrorCode.NOT_COORDINATOR,
    ErrorCode.KAFKA_STORAGE_ERROR: ErrorCode.NOT_COORDINATOR,
    ErrorCode.MESSAGE_TOO_LARGE: ErrorCode.MESSAGE_TOO_LARGE,
    ErrorCode.INVALID_PRODUCER_EPOCH: ErrorCode.INVALID_PRODUCER_EPOCH,
    ErrorCode.INVALID_TXN_STATE: ErrorCode.INVALID_TXN_STATE,
}

# A key and its value; None deletes the key.
Entry = tuple[bytes | None, bytes | None]
Done = Callable[[ErrorCode], None]


def ignore(_error: ErrorCode) -> None:
    """A `Done` for writes that no one waits for."""


class Transaction(NamedTuple):
    producer_id: int
    producer_epoch: int
    # From `Journal.verify`.
    guard: int


@dataclass(slots=True)
class _Write:
    entries: list[Entry]
    size: int
    apply: Callable[[], None] | None
    done: Done
    transaction: Transaction | None

    def answer(self, error: ErrorCode) -> None:
        done, self.done = self.done, ignore
        done(error)


@dataclass(slots=True, eq=False)
class _Batch:
    """Plain writes that came in a row, or one write of a transaction."""

    writes: list[_Write]
    in_doubt: bool = False


class Writer:
    def __init__(self, runtime: Runtime, journal: Journal) -> None:
        self._runtime = runtime
        self._journal = journal
        self._queue: deque[_Write] = deque()
        self._queued_bytes = 0
        self._in_flight: dict[_Batch, None] = {}
        self._doubts = 0
        self._closed = False

    def write(
        self,
        entries: list[Entry],
        done: Done,
        apply: Callable[[], None] | None = None,
        transaction: Transaction | None = None,
    ) -> None:
        """Commit all the entries or none. `apply` runs if they commit, even after an error.

        `done` runs once, perhaps at once: with MESSAGE_TOO_LARGE, or an error fit for a client.
        """
        size = sum(len(k or b"") + len(v or b"") + _MAX_RECORD_FRAMING for k, v in entries)
        if self._closed:
            done(ErrorCode.NOT_COORDINATOR)
        elif size > _MAX_PAYLOAD_BYTES:
            done(ErrorCode.MESSAGE_TOO_LARGE)
        elif self._doubts or self._queued_bytes + size > MAX_QUEUED_BYTES:
            done(ErrorCode.COORDINATOR_NOT_AVAILABLE)
        else:
            if not self._queue:
                self._runtime.call_soon(self._send_next)
            self._queue.append(_Write(entries, size, apply, done, transaction))
            self._queued_bytes += size

    def close(self) -> None:
        self._closed = True
        sent = [write for batch in self._in_flight for write in batch.writes]
        self._fail(sent, ErrorCode.NOT_COORDINATOR)

    def _send_next(self) -> None:
        if self._in_flight:
            return
        batches: list[_Batch] = []
        size = 0
        while self._queue and size + self._queue[0].size <= _MAX_PAYLOAD_BYTES:
            write = self._queue.popleft()
            size += write.size
            if batches and not write.transaction and not batches[-1].writes[0].transaction:
                batches[-1].writes.append(write)
            else:
                batches.append(_Batch([write]))
        self._queued_bytes -= size
        self._in_flight = dict.fromkeys(batches)
        for batch in batches:
            if not self._closed:
                self._append(batch)

    def _append(self, batch: _Batch) -> None:
        entries = [entry for write in batch.writes for entry in write.entries]
        now_ms = self._runtime.wall_ms()
        answered, committed = partial(self._answered, batch), partial(self._committed, batch)
        if (transaction := batch.writes[0].transaction) is None:
            self._journal.append(build_batch(entries, now_ms), answered, committed)
            return
        data = build_batch(
            entries,
            now_ms,
            producer_id=transaction.producer_id,
            producer_epoch=transaction.producer_epoch,
            base_sequence=0,
        )
        stamp_transactional(data)
        self._journal.append(data, answered, committed, transaction.guard)

    def _committed(self, batch: _Batch) -> None:
        if self._closed:
            return
        self._doubts -= batch.in_doubt
        self._retire(batch)
        for write in batch.writes:
            if write.apply is not None:
                write.apply()
            write.answer(ErrorCode.NONE)

    def _answered(self, batch: _Batch, code: int) -> None:
        if self._closed or batch not in self._in_flight:
            return
        error = _CLIENT_ERRORS.get(code, ErrorCode.COORDINATOR_NOT_AVAILABLE)
        if code in _IN_DOUBT:
            batch.in_doubt = True
            self._doubts += 1
            self._fail(batch.writes, error)
            return
        self._retire(batch)
        for write in batch.writes:
            write.answer(error)

    def _retire(self, batch: _Batch) -> None:
        del self._in_flight[batch]
        if self._queue and not self._in_flight:
            self._runtime.call_soon(self._send_next)

    def _fail(self, sent: list[_Write], error: ErrorCode) -> None:
        """Answer those writes, and all that wait behind them."""
        writes = [*sent, *self._queue]
        self._queue.clear()
        self._queued_bytes = 0
        for write in writes:
            write.answer(error)
