"""The clock and worker threads, as the broker's logic sees them.

Logic never imports `time`, `asyncio` or `threading`. It is handed a `Runtime`: the event loop in
production, a fake in tests. Every callback runs on the one thread that owns the logic.
"""

from collections.abc import Callable
from enum import Enum
from typing import Protocol, TypeVar

T = TypeVar("T")


class Lane(Enum):
    """Blocking jobs of one lane run in order on one thread; lanes never wait for each other."""

    FLUSH = "flush"  # writeback, fdatasync and checkpoints
    READ = "read"  # cold reads
    FILES = "files"  # opening, recovering, truncating and deleting logs
    CLEAN = "clean"  # compaction
    STORE = "store"  # calls to the register's store
    COPY = "copy"  # the broker's own copy of the metadata
    PASSWORDS = "passwords"  # key derivation for SASL PLAIN


class Timer(Protocol):
    def cancel(self) -> None: ...


class Runtime(Protocol):
    def now(self) -> float:
        """Seconds on a monotonic clock that all shards of a broker share."""

    def wall_ms(self) -> int:
        """Milliseconds since the Unix epoch."""

    def random_bytes(self, count: int) -> bytes: ...

    def call_soon(self, callback: Callable[[], None]) -> None:
        """Run `callback` at the end of this turn of the loop."""

    def call_later(self, seconds: float, callback: Callable[[], None]) -> Timer: ...

    def offload(
        self, lane: Lane, job: Callable[[], T], done: Callable[[T | Exception], None]
    ) -> None:
        """Run `job` off the loop, then `done` on it with the result or what the job raised."""
