"""Timers finer than the event loop's whole milliseconds, which would show in every latency.

On Linux one timerfd serves them all. Elsewhere the loop's own timers are used. A loop that spins
anyway looks at the clock in each turn.
"""

import asyncio
import ctypes
import heapq
import itertools
import math
import os
import sys
import time
from collections.abc import Callable

_ABSOLUTE = 1


class Ticker:
    """Times are those of `time.monotonic`."""

    is_precise = sys.platform == "linux"

    def __init__(self, *, spins: bool = False) -> None:
        self._spins = spins
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._is_firing = False
        if self.is_precise:
            libc = ctypes.PyDLL(None, use_errno=True)
            self._set_time = libc.timerfd_settime
            self._setting = (ctypes.c_long * 4)()
            self._descriptor = libc.timerfd_create(time.CLOCK_MONOTONIC, os.O_CLOEXEC)
            if self._descriptor < 0:
                raise OSError(ctypes.get_errno(), "cannot make a timer")
            self._loop.add_reader(self._descriptor, self._fire)

    def call_at(self, moment: float, callback: Callable[[], None]) -> None:
        wait = moment - time.monotonic()
        if wait <= 0:
            self._loop.call_soon(callback)
        elif self._spins:
            self._loop.call_soon(self._look, moment, callback)
        elif not self.is_precise:
            self._loop.call_later(math.ceil(wait * 1000) / 1000, callback)
        else:
            entry = (moment, next(self._order), callback)
            heapq.heappush(self._waiting, entry)
            if self._waiting[0] is entry and not self._is_firing:
                self._arm()

    def _look(self, moment: float, callback: Callable[[], None]) -> None:
        if time.monotonic() >= moment:
            callback()
        elif self._spins:
            self._loop.call_soon(self._look, moment, callback)

    def close(self) -> None:
        self._spins = False
        if self.is_precise:
            self._loop.remove_reader(self._descriptor)
            os.close(self._descriptor)

    def _fire(self) -> None:
        now = time.monotonic()
        self._is_firing = True
        try:
            while self._waiting and self._waiting[0][0] <= now:
                heapq.heappop(self._waiting)[2]()
        finally:
            self._is_firing = False
            self._arm()

    def _arm(self) -> None:
        """Setting the timer also clears its readiness, and zero stops it."""
        nanos = math.ceil(self._waiting[0][0] * 1e9) if self._waiting else 0
        self._setting[2], self._setting[3] = divmod(nanos, 1_000_000_000)
        self._set_time(self._descriptor, _ABSOLUTE, self._setting, None)
