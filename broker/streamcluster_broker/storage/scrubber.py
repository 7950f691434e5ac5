"""Reads every log from the disk about once a week, slowly, to find damage that no reader meets."""

from collections.abc import Collection
from functools import partial

from streamcluster_broker.runtime import Runtime
from streamcluster_broker.storage.checkpoint import Scrubbing
from streamcluster_broker.storage.config import DAY_MS
from streamcluster_broker.storage.log import Log

PERIOD_MS = 7 * DAY_MS
STEP_BYTES = 4 * 1024 * 1024
# Small batches cost more to check, so the pause after a step grows with the time that it took.
_PAUSE_FACTOR = 100
_SHORTEST_PAUSE = 1.0
_LONGEST_PAUSE = 10.0
_SEARCH_SECONDS = 600.0
# Progress is worth a checkpoint of its own only this often.
_STEPS_PER_SAVE = 256


class Scrubber:
    def __init__(self, runtime: Runtime, logs: Collection[Log]) -> None:
        self._runtime = runtime
        self._logs = logs
        # Each with its end when it fell due, so that a pass does not chase a producer.
        self._due: list[tuple[Log, int]] = []
        self._steps = 0
        self._closed = False
        self._timer = runtime.call_later(_SEARCH_SECONDS, self._search)

    def close(self) -> None:
        self._closed = True
        self._timer.cancel()

    def _search(self) -> None:
        now_ms = self._runtime.wall_ms()
        due = [log for log in self._logs if abs(now_ms - log.scrubbing.finished_ms) >= PERIOD_MS]
        due.sort(key=lambda log: -log.scrubbing.finished_ms)
        self._due = [(log, log.end_offset) for log in due]
        self._step()

    def _step(self) -> None:
        while self._due:
            log, goal = self._due[-1]
            offset = max(log.scrubbing.offset, log.start_offset)
            if not log.refusal():
                if offset < min(goal, log.end_offset):
                    log.check_disk(offset, STEP_BYTES, partial(self._stepped, self._runtime.now()))
                    return
                log.note_scrubbing(Scrubbing(self._runtime.wall_ms()), save=log.size > 0)
            self._due.pop()
        self._timer = self._runtime.call_later(_SEARCH_SECONDS, self._search)

    def _stepped(self, began: float, offset: int) -> None:
        log, _ = self._due[-1]
        self._steps += 1
        if not log.closed:
            progress = Scrubbing(log.scrubbing.finished_ms, offset)
            log.note_scrubbing(progress, save=not self._steps % _STEPS_PER_SAVE)
        if not self._closed:
            pause = max(_PAUSE_FACTOR * (self._runtime.now() - began), _SHORTEST_PAUSE)
            self._timer = self._runtime.call_later(min(pause, _LONGEST_PAUSE), self._step)
