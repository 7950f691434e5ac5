"""Keys that need a pass. A key is queued at most once, and never runs beside itself."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

log = logging.getLogger(__name__)

K = TypeVar("K", bound=Hashable)

_FIRST_BACKOFF_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 30.0


def _now() -> float:
    return asyncio.get_running_loop().time()


class RetryError(Exception):
    """A pass failed in a way that is expected now and then, and needs no traceback."""


class WorkQueue(Generic[K]):
    def __init__(self, handle: Callable[[K], Awaitable[float | None]]) -> None:
        """`handle` returns the seconds until it wants the key again, or None."""
        self._handle = handle
        self._queue: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._running: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._backoffs: dict[K, float] = {}
        self._progressed_at = _now()

    def add(self, key: K) -> None:
        if not self._wanted and not self._running:
            self._progressed_at = _now()
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._running:
                self._queue.put_nowait(key)

    def depth(self) -> int:
        return len(self._wanted)

    def stalled_seconds(self) -> float:
        """For how long there has been work, and no pass has ended."""
        return _now() - self._progressed_at if self._wanted or self._running else 0.0

    async def work(self) -> None:
        """Run one of these for each pass that may be under way at a time."""
        self._progressed_at = _now()
        while True:
            key = await self._queue.get()
            self._wanted.remove(key)
            self._running.add(key)
            if timer := self._timers.pop(key, None):
                timer.cancel()
            delay = await self._attempt(key)
            self._running.remove(key)
            self._progressed_at = _now()
            if key in self._wanted:
                self._queue.put_nowait(key)
            elif delay is not None:
                self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key)

    async def _attempt(self, key: K) -> float | None:
        backoff = self._backoffs.pop(key, _FIRST_BACKOFF_SECONDS)
        try:
            return await self._handle(key)
        except RetryError as error:
            log.warning("%s: %s; trying again in %g s", key, error, backoff)
        except Exception:
            log.exception("%s: failed; trying again in %g s", key, backoff)
        self._backoffs[key] = min(2 * backoff, _MAX_BACKOFF_SECONDS)
        return backoff
