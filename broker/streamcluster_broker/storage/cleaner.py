"""Decides which of a shard's logs are compacted, and when.

Logs wait in three queues, whose passes take turns step by step. So a coordinator's log waits only
for its like, and a small log never for a huge one.
"""

from collections.abc import Iterable
from functools import partial

from streamcluster_broker.runtime import Runtime
from streamcluster_broker.storage.cleaning_pass import CleaningPass, is_being_copied
from streamcluster_broker.storage.log import Log
from streamcluster_wire.records import KEY_BYTES

SMALL_LOG_BYTES = 256 * 1024 * 1024


def cleaning_goal(log: Log, now_ms: int) -> int | None:
    """The offset at which a pass would end, or None if a pass is not worth its cost."""
    config, cleaning = log.config, log.cleaning
    if not config.compact or log.refusal() or log.truncations:
        return None
    limit = min(log.last_stable_offset, log.damage.first_from(0))
    lag = config.min_compaction_lag_ms
    goal = total = dirty = 0
    is_overdue = False
    for segment in log.segments[:-1]:
        if segment.end_offset > limit or (lag and now_ms - segment.newest_ms < lag):
            break
        goal = segment.end_offset
        total += segment.size
        if goal > cleaning.offset:
            dirty += segment.size
            is_overdue |= now_ms - segment.first_write_ms >= config.max_compaction_lag_ms
    was_cut_short = cleaning.offset < cleaning.goal
    if dirty and (is_overdue or was_cut_short or dirty >= config.min_cleanable_dirty_ratio * total):
        return goal
    may_purge = total and goal >= cleaning.offset and not is_being_copied(log)
    return goal if may_purge and cleaning.is_all_due(now_ms - config.delete_retention_ms) else None


class _Queue:
    def __init__(self, memory_share: float) -> None:
        self.memory_share = memory_share
        self.waiting: dict[Log, None] = {}
        self.running: Log | None = None


class Cleaner:
    def __init__(self, runtime: Runtime, logs: Iterable[Log], backoff: float, memory: int) -> None:
        self._runtime = runtime
        self._logs = logs
        self._backoff = backoff
        self._memory = memory
        self._queues = _Queue(1 / 6), _Queue(1 / 6), _Queue(2 / 3)
        self._timer = runtime.call_later(backoff, self._look)

    def reconfigure(self, backoff: float, memory: int) -> None:
        self._memory = memory
        if backoff != self._backoff:
            self._backoff = backoff
            self._timer.cancel()
            self._timer = self._runtime.call_later(backoff, self._look)

    def close(self) -> None:
        self._timer.cancel()

    def _look(self) -> None:
        self._timer = self._runtime.call_later(self._backoff, self._look)
        now_ms = self._runtime.wall_ms()
        for log in self._logs:
            if log.config.compact:
                log.roll_if_overdue(now_ms)
                if cleaning_goal(log, now_ms) is not None:
                    self._enqueue(log)

    def _enqueue(self, log: Log) -> None:
        if any(log is queue.running or log in queue.waiting for queue in self._queues):
            return
        internal, small, large = self._queues
        queue = internal if log.config.internal else small if log.size <= SMALL_LOG_BYTES else large
        queue.waiting[log] = None
        self._start_next(queue)

    def _start_next(self, queue: _Queue) -> None:
        while queue.waiting and queue.running is None:
            log = next(iter(queue.waiting))
            del queue.waiting[log]
            if (goal := cleaning_goal(log, self._runtime.wall_ms())) is not None:
                queue.running = log
                max_keys = int(self._memory * queue.memory_share) // KEY_BYTES
                ended = partial(self._ended, queue, log, log.cleaning.offset)
                CleaningPass(log, goal, max_keys, ended).start()

    def _ended(self, queue: _Queue, log: Log, began_at: int) -> None:
        queue.running = None
        if began_at < log.cleaning.offset < log.cleaning.goal:
            self._enqueue(log)
        self._start_next(queue)
