"""One clock and one queue of events for a whole cluster. All chance comes from one seed."""

import heapq
import itertools
import random
from collections.abc import Callable
from functools import partial

from streamcluster_broker.runtime import Lane

FIRST_WALL_MS = 1_700_000_000_000


class ProcessExit(BaseException):
    """Ends the running callback, as a real exit would. No handler may catch it."""


class Event:
    __slots__ = ("callback",)

    def __init__(self, callback: Callable[[], None]) -> None:
        self.callback: Callable[[], None] | None = callback

    def cancel(self) -> None:
        self.callback = None


class Scheduler:
    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self.now = 0.0
        self.steps = 0
        self.running: Process | None = None
        self.after_step: Callable[[Process], None] = lambda _: None
        self._order = itertools.count()
        self._events: list[tuple[float, int, Process, Event]] = []

    def add(self, at: float, process: "Process", event: Event) -> Event:
        heapq.heappush(self._events, (at, next(self._order), process, event))
        return event

    def run(self, seconds: float, until: Callable[[], object] | None = None) -> bool:
        """Run for that long, or to the first step after which `until` holds."""
        end, events = self.now + seconds, self._events
        while events and events[0][0] <= end:
            self.now, _, process, event = heapq.heappop(events)
            if event.callback is None or not process.alive:
                continue
            if process.held is not None:
                process.held.append(event)
                continue
            self.running = process
            try:
                event.callback()
            except ProcessExit:
                assert not process.alive
            self.steps += 1
            self.after_step(process)
            if until and until():
                return True
        self.now = end
        return False


class Process:
    """Implements `Runtime`. A client is one too, with no broker."""

    def __init__(self, scheduler: Scheduler, broker: int | None = None) -> None:
        self._scheduler = scheduler
        self._lane_free_at: dict[Lane, float] = {}
        self.broker = broker
        self.shard = None
        self.alive = True
        # While it is paused, the events that came due.
        self.held: list[Event] | None = None

    def now(self) -> float:
        return self._scheduler.now

    def wall_ms(self) -> int:
        return FIRST_WALL_MS + int(self._scheduler.now * 1000)

    def random_bytes(self, count: int) -> bytes:
        return self._scheduler.chance.randbytes(count)

    def call_soon(self, callback: Callable[[], None]) -> None:
        self._scheduler.add(self._scheduler.now, self, Event(callback))

    def call_later(self, seconds: float, callback: Callable[[], None]) -> Event:
        return self.call_at(self._scheduler.now + max(seconds, 0), callback)

    def call_at(self, moment: float, callback: Callable[[], None]) -> Event:
        return self._scheduler.add(moment, self, Event(callback))

    def offload(self, lane: Lane, job: Callable, done: Callable) -> None:
        """The job takes effect at one moment, and the loop hears of it at a later one."""

        def run() -> None:
            try:
                result = job()
            except Exception as error:
                result = error
            self.call_at(max(end, self.now()), partial(done, result))

        chance = self._scheduler.chance
        start = max(self.now(), self._lane_free_at.get(lane, 0)) + chance.random() * 0.004
        end = self._lane_free_at[lane] = start + chance.random() * 0.004
        self.call_at(start, run)

    def stall(self, lane: Lane, seconds: float) -> None:
        self._lane_free_at[lane] = max(self.now(), self._lane_free_at.get(lane, 0)) + seconds

    def pause(self) -> None:
        if self.held is None:
            self.held = []

    def resume(self) -> None:
        held, self.held = self.held or [], None
        for event in held:
            self._scheduler.add(self._scheduler.now, self, event)
