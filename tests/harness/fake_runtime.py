"""A Runtime with a clock that the test moves and no threads."""

import heapq
import itertools
import random
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from streamcluster_broker.runtime import Lane


class FakeTimer:
    def __init__(self, callback: Callable[[], None]) -> None:
        self.callback: Callable[[], None] | None = callback

    def cancel(self) -> None:
        self.callback = None


class FakeRuntime:
    """Nothing runs until `run_ready` or `advance`. A lane in `paused` keeps its jobs waiting."""

    def __init__(self, seed: int = 0, wall_ms: int = 1_700_000_000_000) -> None:
        self.paused: set[Lane] = set()
        self._now = 0.0
        self._first_wall_ms = wall_ms
        self._random = random.Random(seed)
        self._order = itertools.count()
        self._ready: deque[Callable[[], None]] = deque()
        self._timers: list[tuple[float, int, FakeTimer]] = []
        self._jobs: dict[Lane, deque[tuple[Callable[[], Any], Callable[[Any], None]]]] = {
            lane: deque() for lane in Lane
        }

    def now(self) -> float:
        return self._now

    def wall_ms(self) -> int:
        return self._first_wall_ms + round(self._now * 1000)

    def random_bytes(self, count: int) -> bytes:
        return self._random.randbytes(count)

    def call_soon(self, callback: Callable[[], None]) -> None:
        self._ready.append(callback)

    def call_later(self, seconds: float, callback: Callable[[], None]) -> FakeTimer:
        timer = FakeTimer(callback)
        heapq.heappush(self._timers, (self._now + max(seconds, 0), next(self._order), timer))
        return timer

    def offload(self, lane: Lane, job: Callable[[], Any], done: Callable[[Any], None]) -> None:
        self._jobs[lane].append((job, done))

    def waiting_jobs(self, lane: Lane) -> int:
        return len(self._jobs[lane])

    def run_job(self, lane: Lane) -> bool:
        """Run the lane's next job, if any, even while paused. Its `done` is only queued."""
        if not self._jobs[lane]:
            return False
        job, done = self._jobs[lane].popleft()
        try:
            result = job()
        except Exception as error:
            result = error
        self._ready.append(partial(done, result))
        return True

    def run_callbacks(self) -> None:
        """Run what is queued on the loop, but no job."""
        while self._ready:
            self._ready.popleft()()

    def run_ready(self) -> None:
        """Run callbacks and jobs until none is left. The clock stands still."""
        while True:
            self.run_callbacks()
            ran = [self.run_job(lane) for lane in Lane if lane not in self.paused]
            if not any(ran):
                return

    def advance(self, seconds: float) -> None:
        """Move the clock, firing each timer at its own time."""
        until = self._now + seconds
        self.run_ready()
        while self._timers and self._timers[0][0] <= until:
            self._now, _, timer = heapq.heappop(self._timers)
            if timer.callback is not None:
                timer.callback()
                self.run_ready()
        self._now = until
