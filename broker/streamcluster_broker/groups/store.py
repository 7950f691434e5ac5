"""One group's records on their way to the log.

A consumer group changes in memory first and `put`s the records here. They are written together,
again and again if need be, so the log always holds a state that the group once had. No member
hears of a change before it is stored.
"""

from streamcluster_broker.groups.journal import MAX_BATCH_BYTES
from streamcluster_broker.groups.writer import Done, Entry, Writer
from streamcluster_broker.runtime import Runtime, Timer
from streamcluster_wire.errors import ErrorCode

RETRY_SECONDS = 0.5

_RECORD_FRAMING = 32
_MAX_UNWRITTEN_BYTES = MAX_BATCH_BYTES - 1024


def stored_size(key: bytes | None, value: bytes | None) -> int:
    return len(key or b"") + len(value or b"") + _RECORD_FRAMING


class GroupStore:
    """It outlives a migration, so that the writes of both kinds of group keep their order."""

    def __init__(self, runtime: Runtime, writer: Writer) -> None:
        # Counts the calls of `put`.
        self.mark = 0
        self.unwritten_bytes = 0
        self._runtime = runtime
        self._writer = writer
        self._stored_mark = 0
        self._unwritten: dict[bytes | None, bytes | None] = {}
        self._waiting: list[tuple[int, Done]] = []
        self._busy = False
        self._error = ErrorCode.NONE
        self._retry: Timer | None = None
        self._closed = False

    def put(self, entries: list[Entry]) -> None:
        """The caller keeps what is unwritten small enough for one batch."""
        self._merge(entries)
        self.mark += 1
        if not self._busy:
            self._busy = True
            self._runtime.call_soon(self._flush)

    def has_room_for(self, entries: list[Entry]) -> bool:
        size = sum(stored_size(*entry) for entry in entries)
        return self.unwritten_bytes + size <= _MAX_UNWRITTEN_BYTES

    def when_stored(self, mark: int, done: Done) -> None:
        """After an error the records may still be stored."""
        if mark <= self._stored_mark:
            done(ErrorCode.NONE)
        elif self._error:
            done(self._error)
        else:
            self._waiting.append((mark, done))

    def write(self, entries: list[Entry], done: Done) -> None:
        """As `Writer.write`, but never ahead of what was `put`."""
        if not self._busy:
            self._writer.write(entries, done)
        elif self._error:
            done(self._error)
        elif not self.has_room_for(entries):
            done(ErrorCode.COORDINATOR_NOT_AVAILABLE)
        else:
            self.put(entries)
            self.when_stored(self.mark, done)

    def close(self) -> None:
        self._closed = True
        if self._retry is not None:
            self._retry.cancel()
        self._fail(ErrorCode.NOT_COORDINATOR)

    def _merge(self, entries: list[Entry]) -> None:
        for key, value in entries:
            if key in self._unwritten:
                self.unwritten_bytes -= stored_size(key, self._unwritten.pop(key))
            self._unwritten[key] = value
            self.unwritten_bytes += stored_size(key, value)

    def _flush(self) -> None:
        if self._closed:
            return
        # They stay among the unwritten until they are stored, for a retry to find them there.
        entries, mark = list(self._unwritten.items()), self.mark

        def written(error: ErrorCode) -> None:
            if self._closed:
                return
            if error:
                self._retry = self._runtime.call_later(RETRY_SECONDS, self._flush)
                self._fail(error)
            else:
                self._stored(entries, mark)

        self._writer.write(entries, written)

    def _stored(self, entries: list[Entry], mark: int) -> None:
        for key, value in entries:
            if self._unwritten[key] == value:
                self.unwritten_bytes -= stored_size(key, self._unwritten.pop(key))
        self._error = ErrorCode.NONE
        self._busy = bool(self._unwritten)
        self._stored_mark = mark if self._busy else self.mark
        if self._busy:
            self._runtime.call_soon(self._flush)
        waiting, self._waiting = self._waiting, []
        for awaited, done in waiting:
            self.when_stored(awaited, done)

    def _fail(self, error: ErrorCode) -> None:
        self._error = error
        waiting, self._waiting = self._waiting, []
        for _, done in waiting:
            done(error)
