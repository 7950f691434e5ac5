"""What a shard's client connections may hold together: requests coming in, replies going out.

The two are apart, so that neither can wait for the other.
"""

from collections.abc import Callable
from typing import Protocol

from streamcluster_broker.runtime import Runtime

RETRY_SECONDS = 0.02


class Reader(Protocol):
    def grow(self, size: int) -> None:
        """The buffer that it waited for is granted."""

    def fit(self) -> None:
        """Give back what the bytes in hand do not need."""


class InputBudget:
    """Counts input buffers that have outgrown the smallest size.

    Room for a whole request is granted at once, so whoever is granted it can finish.
    """

    def __init__(self, runtime: Runtime, limit: int) -> None:
        self._runtime = runtime
        self._limit = limit
        self._used = 0
        self._retry_due = False
        self.held: dict[Reader, int] = {}
        self.waiting: dict[Reader, int] = {}

    def is_ample(self, growth: int) -> bool:
        """Whether a buffer may grow just to be faster."""
        return not self.waiting and 2 * (self._used + growth) <= self._limit

    def request(self, reader: Reader, size: int) -> None:
        if self._fits(reader, size):
            self.waiting.pop(reader, None)
            reader.grow(size)
        else:
            self.waiting[reader] = size
            self._retry_soon()

    def hold(self, reader: Reader, size: int) -> None:
        self._used += size - self.held.pop(reader, 0)
        if size:
            self.held[reader] = size

    def forget(self, reader: Reader) -> None:
        self.hold(reader, 0)
        self.waiting.pop(reader, None)

    def _fits(self, reader: Reader, size: int) -> bool:
        # Each request must leave room for smaller ones, so the largest are the first to wait.
        spare = min(8 * size, self._limit // 8)
        return self._used - self.held.get(reader, 0) + size + spare <= self._limit

    def _retry_soon(self) -> None:
        if not self._retry_due:
            self._retry_due = True
            self._runtime.call_later(RETRY_SECONDS, self._retry)

    def _retry(self) -> None:
        self._retry_due = False
        for reader in list(self.held):
            reader.fit()
        for reader, size in sorted(self.waiting.items(), key=lambda entry: entry[1]):
            self.request(reader, size)


class Writer(Protocol):
    def refuse(self, reason: str) -> None:
        """Close, and so leave the budget."""


class OutputBudget:
    """Counts the memory and the open files behind replies that sockets would not take.

    Past half of either limit it asks for small replies. Past a limit it closes the connections
    that have gone longest without reading.
    """

    def __init__(self, max_bytes: int, max_files: int, on_crowded: Callable[[bool], None]) -> None:
        self._max_bytes = max_bytes
        self._max_files = max_files
        self._on_crowded = on_crowded
        self._bytes = 0
        # How many writers hold each.
        self._files: dict[int, int] = {}
        # Longest without reading first.
        self._held: dict[Writer, tuple[int, set[int]]] = {}

    def hold(self, writer: Writer, size: int, files: set[int], *, has_read: bool) -> None:
        is_same = self._held.get(writer) == (size, files)
        if not is_same:
            self._uncount(writer)
        if has_read:
            self._held.pop(writer, None)
        self._held[writer] = size, files
        if is_same:
            return
        self._bytes += size
        for fd in files:
            self._files[fd] = self._files.get(fd, 0) + 1
        while len(self._held) > 1 and self._bytes > self._max_bytes:
            slowest = next(other for other, held in self._held.items() if held[0])
            slowest.refuse(f"it is slowest to read, and replies hold over {self._max_bytes} bytes")
        while len(self._held) > 1 and len(self._files) > self._max_files:
            slowest = next(other for other, held in self._held.items() if held[1])
            slowest.refuse(f"it is slowest to read, and replies hold over {self._max_files} files")
        self._report()

    def forget(self, writer: Writer) -> None:
        if writer in self._held:
            self._uncount(writer)
            del self._held[writer]
            self._report()

    def _uncount(self, writer: Writer) -> None:
        size, files = self._held.get(writer, (0, ()))
        self._bytes -= size
        for fd in files:
            self._files[fd] -= 1
            if not self._files[fd]:
                del self._files[fd]

    def _report(self) -> None:
        self._on_crowded(
            2 * self._bytes > self._max_bytes or 2 * len(self._files) > self._max_files
        )
