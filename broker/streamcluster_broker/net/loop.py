# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""The `Runtime` of a real broker: the event loop, and a thread for each lane that is in use."""

import asyncio
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from streamcluster_broker.runtime import Lane, Timer

T = TypeVar("T")
_Job = tuple[Callable[[], Any], Callable[[Any], None]]

# Work that a deferred callback defers in turn, such as the write of a fetch's reply, still runs in
# the same turn. Beyond that the loop looks at its sockets first.
PASSES_PER_TURN = 2
_LONGEST_REST_SECONDS = 0.002


class LoopRuntime:
    def __init__(self) -> None:
        self._deferred: list[Callable[[], None]] = []
        self._turn_due = False
        self._turns = 0
        # Callers keep one job in flight for each log or connection, which bounds these.
        self._lanes: dict[Lane, SimpleQueue[_Job]] = {}
        self._running_loop: asyncio.AbstractEventLoop | None = None
        self.now = time.monotonic

    def _loop(self) -> asyncio.AbstractEventLoop:
        if self._running_loop is None:
            self._running_loop = asyncio.get_running_loop()
        return self._running_loop

    def wall_ms(self) -> int:
        return time.time_ns() // 1_000_000

    def random_bytes(self, count: int) -> bytes:
        return os.urandom(count)

    def call_soon(self, callback: Callable[[], None]) -> None:
        self._deferred.append(callback)
        if not self._turn_due:
            self._turn_due = True
            self._loop().call_soon(self._end_turn)

    def call_later(self, seconds: float, callback: Callable[[], None]) -> Timer:
        return self._loop().call_later(seconds, callback)

    def offload(
        self, lane: Lane, job: Callable[[], T], done: Callable[[T | Exception], None]
    ) -> None:
        if lane not in self._lanes:
            jobs = self._lanes[lane] = SimpleQueue()
            work = partial(self._read if lane is Lane.READ else _work, self._loop(), jobs)
            threading.Thread(target=work, name=lane.value, daemon=True).start()
        self._lanes[lane].put((job, done))

    def _read(self, loop: asyncio.AbstractEventLoop, jobs: SimpleQueue[_Job]) -> None:
        """As `_work`, but it makes way for the loop, with which it shares a CPU and the GIL."""
        if sys.platform == "linux":
            with suppress(OSError):  # Its share of the CPU stays, but waking preempts nobody.
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        while True:
            job = jobs.get()
            turns, began = self._turns, time.thread_time()
            _run(loop, *job)
            del job
            if self._turns != turns:
                time.sleep(min(time.thread_time() - began, _LONGEST_REST_SECONDS))

    def _end_turn(self) -> None:
        self._turns += 1
        for _ in range(PASSES_PER_TURN):
            callbacks, self._deferred = self._deferred, []
            for callback in callbacks:
                callback()
            if not self._deferred:
                self._turn_due = False
                return
        self._loop().call_soon(self._end_turn)


def _work(loop: asyncio.AbstractEventLoop, jobs: SimpleQueue[_Job]) -> None:
    while True:
        _run(loop, *jobs.get())


def _run(
    loop: asyncio.AbstractEventLoop, job: Callable[[], T], done: Callable[[T | Exception], None]
) -> None:
    result: T | Exception
    try:
        result = job()
    except Exception as error:
        result = error
    loop.call_soon_threadsafe(done, result)
