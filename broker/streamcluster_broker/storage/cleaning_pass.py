"""Takes one log through one pass of compaction.

Each segment is a chore of its own, so checkpoints go on in between, and a truncation or a close
waits for one short step. Segments are replaced oldest first, so a crash never leaves a record whose
tombstone or marker is gone.
"""

import logging
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from operator import attrgetter

from streamcluster_broker.runtime import Lane, Runtime
from streamcluster_broker.storage.chores import Done
from streamcluster_broker.storage.compaction import Aborted, Job, Learning, Merging, Rules
from streamcluster_broker.storage.log import Log
from streamcluster_broker.storage.scan import BadBlockError
from streamcluster_broker.storage.segment import Segment
from streamcluster_wire.records import KeyMap

logger = logging.getLogger(__name__)

# To drop a tombstone or a marker would make a follower that is copying the log start again.
COPYING_SECONDS = 3.0

Finish = Callable[[], None]
_END_OFFSET = attrgetter("end_offset")


class CancelledError(Exception):
    """The log is being truncated or closed."""


def is_being_copied(log: Log) -> bool:
    return log.services.runtime.now() - log.copied_at < COPYING_SECONDS


class CleaningPass:
    """Covers the log up to `goal`, a segment's end, or as far as `max_keys` allow."""

    def __init__(self, log: Log, goal: int, max_keys: int, done: Finish) -> None:
        self._log = log
        self._runtime: Runtime = log.services.runtime
        self._generation = log.generation
        self._goal = goal
        self._done = done
        self._checker = log.checker()
        self._dirty_from = log.cleaning.offset
        self._merged_to = 0
        now_ms, keep_ms = self._runtime.wall_ms(), log.config.delete_retention_ms
        capacity = max(1, min(max_keys, goal - max(self._dirty_from, log.segments[0].base_offset)))
        anchors = [offset for _, offset in log.epochs.starts] + log.producers.last_batches()
        keys = KeyMap(capacity, self._runtime.random_bytes(16))
        self._rules = Rules(keys, frozenset(anchors), now_ms, keep_ms)
        self._rules.learned_to = min(self._dirty_from, goal)
        self._rules.horizon = min(log.cleaning.horizon(now_ms - keep_ms), goal)

    def start(self) -> None:
        self._add_chore(self._checkpoint_sources)

    def _is_cancelled(self) -> bool:
        log = self._log
        is_busy = log.closed or log.failure or log.truncations
        return bool(is_busy) or log.generation != self._generation or not log.config.compact

    def _add_chore(self, chore: Callable[[Finish], None]) -> None:
        def unless_cancelled(finish: Finish) -> None:
            if self._is_cancelled():
                self._end(finish, None)
            else:
                chore(finish)

        self._log.chores.add(unless_cancelled)

    def _go_on(
        self, finish: Finish, chore: Callable[[Finish], None], error: Exception | None
    ) -> None:
        if error is not None:
            self._end(finish, error)
        else:
            self._add_chore(chore)
            finish()

    def _segments_from(self, offset: int) -> list[Segment]:
        """As the log is now, since retention may take segments during the pass."""
        segments = self._log.segments
        return segments[bisect_right(segments, offset, key=_END_OFFSET) : -1]

    def _checkpoint_sources(self, finish: Finish) -> None:
        """A record may replace an older one only once it is durable itself."""
        self._log.write_checkpoint(partial(self._go_on, finish, self._learn_next))

    def _learn_next(self, finish: Finish) -> None:
        rules = self._rules
        segments = self._segments_from(rules.learned_to)
        if not segments or segments[0].end_offset > self._goal:
            self._merge_next(finish)
            return
        job = Learning(self._checker, segments[0], rules.learned_to, rules.keys)

        def learned(error: Exception | None) -> None:
            rules.learned_to = job.offset
            is_full = job.offset < segments[0].end_offset
            self._go_on(finish, self._merge_next if is_full else self._learn_next, error)

        self._run(job, learned)

    def _merge_next(self, finish: Finish) -> None:
        log, rules = self._log, self._rules
        if is_being_copied(log):
            rules.horizon = None
        sources: list[Segment] = []
        room = log.config.segment_bytes
        for segment in self._segments_from(self._merged_to):
            if segment.base_offset >= rules.learned_to or (sources and segment.size > room):
                break
            sources.append(segment)
            room -= segment.size
        if sources:
            job = Merging(self._checker, sources, log.new_segment(sources[0].base_offset), rules)
            self._run(job, partial(self._merged, finish, job, sources, set(rules.unended)))
            return
        left_any = rules.has_spent_markers or rules.keys.tombstones_to > self._dirty_from
        left_ms = self._runtime.wall_ms() if left_any else None
        horizon = rules.horizon or 0
        log.note_cleaning(log.cleaning.after_pass(rules.learned_to, self._goal, horizon, left_ms))
        self._end(finish, None)

    def _merged(
        self,
        finish: Finish,
        job: Merging,
        sources: list[Segment],
        unended_before: set[int],
        error: Exception | None,
    ) -> None:
        log, go_on = self._log, partial(self._go_on, finish, self._merge_next)
        if error is not None or sources[0] not in log.segments:
            # If retention took some of the sources, the next job takes up the rest.
            self._rules.unended = unended_before
            log.discard(job.target)
            log.request_checkpoint()
            self._runtime.offload(Lane.CLEAN, job.abandon, lambda _: go_on(error))
            return
        self._merged_to = sources[-1].end_offset
        if not job.changed:
            go_on(None)
            return
        if job.purged_to:
            log.note_purge(job.purged_to)
        log.replace_segments(log.segments.index(sources[0]), len(sources), [job.target])
        log.forget_aborted(min(self._merged_to, self._rules.learned_to))
        log.write_checkpoint(go_on)

    def _run(self, job: Job, done: Done, error: Exception | None = None) -> None:
        if error is None and self._is_cancelled():
            error = CancelledError()
        if error is not None or job.finished:
            done(error)
            return
        go_on = partial(self._run, job, done)
        start, end = max(job.span[0], self._dirty_from), job.span[1]
        aborted: Aborted | None = self._log.aborted_spans(start, end) if start < end else ()
        if aborted is None:
            self._log.warm_aborted(start, end, go_on)
        else:
            self._runtime.offload(Lane.CLEAN, partial(job.step, aborted), go_on)

    def _end(self, finish: Finish, error: Exception | None) -> None:
        if error is not None and not self._is_cancelled():
            if isinstance(error, BadBlockError):
                self._log.note_damage(error)  # which knows a file that retention took
            else:
                logger.warning("%s: compaction stopped: %s", self._log.folder, error)
        self._runtime.call_soon(self._done)
        finish()
