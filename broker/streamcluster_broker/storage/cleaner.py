"""Decides when a log is compacted, and takes one pass through its steps.

Each step is a chore of its own, so checkpoints go on in between, and a truncation or a close
waits only until the running job notices. Segments are replaced oldest first, so a crash never
leaves a value whose tombstone is gone.
"""

import logging
from collections.abc import Callable
from functools import partial

from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage.compaction import Compactor
from streamcluster_broker.storage.log import Log
from streamcluster_broker.storage.scan import BadBlockError
from streamcluster_broker.storage.segment import Segment

logger = logging.getLogger(__name__)

Finish = Callable[[], None]


def cleanable_segments(log: Log, now_ms: int) -> list[Segment]:
    """The segments that a pass would cover, or none if a pass is not worth its cost."""
    config, cleaning = log.config, log.cleaning
    if not config.compact or log.refusal() or log.truncations:
        return []
    limit = min(log.high_watermark, log.damage.first_from(0))
    segments = []
    for segment in log.segments[:-1]:
        lag = config.min_compaction_lag_ms
        if segment.end_offset > limit or (lag and now_ms - segment.newest_ms < lag):
            break
        segments.append(segment)
    dirty = sum(segment.size for segment in segments if segment.end_offset > cleaning.offset)
    total = sum(segment.size for segment in segments)
    dirty_enough = dirty > 0 and dirty >= config.min_cleanable_dirty_ratio * total
    tombstones_due = cleaning.horizon(now_ms - config.delete_retention_ms) >= cleaning.offset > 0
    return segments if dirty_enough or tombstones_due else []


def _groups(segments: list[Segment], max_bytes: int) -> list[list[Segment]]:
    groups: list[list[Segment]] = []
    room = 0
    for segment in segments:
        if segment.size > room:
            groups.append([])
            room = max_bytes
        groups[-1].append(segment)
        room -= segment.size
    return groups


class CleaningPass:
    def __init__(self, log: Log, segments: list[Segment], done: Callable[[], None]) -> None:
        self._log = log
        self._runtime = log.services.runtime
        self._generation = log.generation
        self._segments = segments
        self._done = done
        self._groups: list[list[Segment]] = []
        self._learned_to = 0
        expired = log.cleaning.horizon(self._runtime.wall_ms() - log.config.delete_retention_ms)
        anchors = [offset for _, offset in log.epochs.starts] + log.producers.last_batches()
        self._compactor = Compactor(
            log.services.files,
            log.folder,
            log.checker(),
            self._is_cancelled,
            frozenset(anchors),
            min(expired, segments[-1].end_offset),
            {},
        )

    def start(self) -> None:
        self._log.chores.add(self._checkpoint_sources)

    def _is_cancelled(self) -> bool:
        """Jobs ask too; a stale answer only delays them by a batch."""
        log = self._log
        return bool(log.closed or log.failure or log.truncations) or (
            log.generation != self._generation
        )

    def _checkpoint_sources(self, finish: Finish) -> None:
        """A record may replace an older one only once it is durable itself."""
        if self._is_cancelled():
            self._end(finish, None)
        else:
            self._log.write_checkpoint(partial(self._learn, finish))

    def _learn(self, finish: Finish, error: Exception | None) -> None:
        if error is not None:
            self._end(finish, error)
            return
        offset = self._log.cleaning.offset
        dirty = [segment.copy() for segment in self._segments if segment.end_offset > offset]
        job = partial(self._compactor.learn_keys, dirty, offset)
        self._runtime.offload(Lane.CLEAN, job, partial(self._learned, finish))

    def _learned(self, finish: Finish, offset: int | Exception) -> None:
        if isinstance(offset, Exception):
            self._end(finish, offset)
            return
        self._learned_to = offset
        self._log.note_cleaning(self._log.cleaning.purged_to(self._compactor.horizon))
        covered = [segment for segment in self._segments if segment.base_offset < offset]
        self._groups = _groups(covered, self._log.config.segment_bytes)
        self._go_on(finish, None)

    def _go_on(self, finish: Finish, error: Exception | None) -> None:
        if error is not None:
            self._end(finish, error)
        else:
            self._log.chores.add(self._merge_next)
            finish()

    def _merge_next(self, finish: Finish) -> None:
        log = self._log
        if self._is_cancelled():
            self._end(finish, None)
        elif not self._groups:
            horizon, now_ms = self._compactor.horizon, self._runtime.wall_ms()
            log.note_cleaning(log.cleaning.after_pass(self._learned_to, horizon, now_ms))
            self._end(finish, None)
        elif self._groups[0][0] not in log.segments:
            self._end(finish, None)  # retention took it; the next pass starts afresh
        else:
            sources = self._groups.pop(0)
            target = log.new_segment(sources[0].base_offset)
            copies = [segment.copy() for segment in sources]
            job = partial(self._compactor.merge, copies, target, self._learned_to)
            self._runtime.offload(Lane.CLEAN, job, partial(self._merged, finish, sources, target))

    def _merged(
        self, finish: Finish, sources: list[Segment], target: Segment, changed: bool | Exception
    ) -> None:
        log = self._log
        if isinstance(changed, Exception) or sources[0] not in log.segments:
            log.discard(target)
            self._end(finish, changed if isinstance(changed, Exception) else None)
        elif changed:
            log.replace_segments(log.segments.index(sources[0]), len(sources), [target])
            log.write_checkpoint(partial(self._go_on, finish))
        else:
            self._go_on(finish, None)

    def _end(self, finish: Finish, error: Exception | None) -> None:
        if error is not None and not self._is_cancelled():
            if isinstance(error, BadBlockError):
                self._log.note_damage(error)  # which knows a file that retention took
            else:
                logger.warning("%s: compaction stopped: %s", self._log.folder, error)
        self._runtime.call_soon(self._done)
        finish()
