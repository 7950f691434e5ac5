"""Refuses appends while a reserve of the disk is still free."""

import errno
import logging
from collections.abc import Callable, Collection
from functools import partial
from typing import Protocol

from streamcluster_broker.runtime import Lane, Runtime
from streamcluster_broker.storage.files import FileSystem
from streamcluster_broker.storage.ranges import UNBOUNDED

logger = logging.getLogger(__name__)

_MOST_DEFAULT_RESERVE = 1 << 30
_IDLE_POLL_SECONDS = 5.0
_POLL_SECONDS = 1.0
_LEAST_POLL_BYTES = 64 * 1024
# Other shards write to the same disk, so this one looks again after using a share of what is left.
_SHARES = 16


class Appender(Protocol):
    def withdraw_room(self) -> None: ...


class SpaceGuard:
    """Knows the free space from the last poll, less what was written since. Asks no disk itself."""

    def __init__(
        self,
        files: FileSystem,
        runtime: Runtime,
        path: str,
        min_free_bytes: int | None,
        logs: Collection[Appender],
    ) -> None:
        self._runtime = runtime
        self._measure: Callable[[], tuple[int, int]] = partial(files.space, path)
        self._path = path
        self._min_free_bytes = min_free_bytes
        self._logs = logs
        self._reserve = 0
        self._free = UNBOUNDED
        self._total = -1
        self._unpolled_bytes = 0
        self._polled_at = runtime.now()
        self._polling = False
        self._refusing = False
        self._timer = runtime.call_later(_POLL_SECONDS, self._on_timer)
        self._poll()

    def close(self) -> None:
        self._timer.cancel()

    def set_reserve(self, min_free_bytes: int | None) -> None:
        if min_free_bytes != self._min_free_bytes:
            self._min_free_bytes = min_free_bytes
            self._size_reserve()
            for log in self._logs:
                log.withdraw_room()
            self._poll()

    def room(self) -> tuple[int, int]:
        """The bytes that writes may still take, and the disk's size; -1 where unknown."""
        is_known = self._total >= 0 and self._reserve
        return max(self._free - self._reserve, 0) if is_known else -1, self._total

    def reserve(self) -> int:
        return self._reserve

    def count(self, written: int) -> None:
        self._free -= written
        self._unpolled_bytes += written

    def admit(self, size: int, compacted: bool, is_follower: bool, is_urgent: bool) -> int:
        """How many bytes a log may append before it asks again; OSError if not even `size`."""
        if not self._reserve:
            return UNBOUNDED
        # Committed offsets are in a compacted log, and consumers must go on while others wait.
        floor = self._reserve // 2 if compacted else self._reserve
        # On equal disks the leader must refuse first: only it can tell the producer why.
        floor -= self._reserve // 4 if is_follower else 0
        share = (self._free - floor) // _SHARES
        is_stale = self._runtime.now() - self._polled_at >= _POLL_SECONDS
        if is_stale or self._unpolled_bytes >= max(share, _LEAST_POLL_BYTES):
            self._poll()
        if self._free - size >= floor:
            return share // max(len(self._logs), 1)
        if is_urgent and self._free - size >= floor - self._reserve // 8:
            return 0
        message = (
            f"the disk of {self._path} has {max(self._free, 0)} bytes free, and writes stop at "
            f"{floor} (log.dir.min.free.bytes); delete a topic, lower retention or add space"
        )
        if not self._refusing:
            self._refusing = True
            logger.warning("%s", message)
        raise OSError(errno.ENOSPC, message)

    def _size_reserve(self) -> None:
        default = min(_MOST_DEFAULT_RESERVE, max(self._total, 0) // 20)
        self._reserve = default if self._min_free_bytes is None else self._min_free_bytes

    def _on_timer(self) -> None:
        self._timer = self._runtime.call_later(_POLL_SECONDS, self._on_timer)
        is_near = self._free < 2 * self._reserve
        if is_near or self._runtime.now() - self._polled_at >= _IDLE_POLL_SECONDS:
            self._poll()

    def _poll(self) -> None:
        if not self._polling and self._min_free_bytes != 0:
            self._polling = True
            self._unpolled_bytes = 0
            self._runtime.offload(Lane.READ, self._measure, self._polled)

    def _polled(self, space: tuple[int, int] | Exception) -> None:
        self._polling = False
        self._polled_at = self._runtime.now()
        if isinstance(space, Exception):
            # With nothing known, the disk's own refusal is the only guard.
            self._reserve, self._free = 0, UNBOUNDED
            return
        free, total = space
        self._total = total
        before, self._free = self._free, free - self._unpolled_bytes
        self._size_reserve()
        if self._free < self._reserve <= before:
            for log in self._logs:
                log.withdraw_room()
        elif self._refusing and self._free > max(before, self._reserve + self._reserve // _SHARES):
            self._refusing = False
            logger.info("the disk of %s has room for writes again", self._path)
