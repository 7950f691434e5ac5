"""Compaction's two jobs: learn each key's latest offset, and copy segments without the rest.

Both go in short steps on a worker thread, and read only copies of sealed segments. No file stays
open between steps, so a job can be abandoned after any of them.
"""

from collections.abc import Sequence

from streamcluster_broker.storage.checker import Checker
from streamcluster_broker.storage.files import opened, remove_if_present, write_all
from streamcluster_broker.storage.layout import data_path, draft_path
from streamcluster_broker.storage.segment import Segment
from streamcluster_wire.batch import BatchInfo, read_header
from streamcluster_wire.records import KeyMap, delete_horizon, emptied, with_delete_horizon

# Between steps the event loop has the interpreter to itself.
_STEP_BATCHES = 256
_MOST_STEP_BLOCKS = 8
_WRITE_BYTES = 1024 * 1024
_WRITEBACK_BYTES = 8 * _WRITE_BYTES

# Producer id, first offset and marker offset, in the order of the markers.
Aborted = Sequence[tuple[int, int, int]]
_Batch = bytearray | memoryview


class Job:
    """Goes through neighbouring segments, a few index blocks at a step."""

    def __init__(self, checker: Checker, segments: list[Segment], offset: int) -> None:
        self._checker = checker
        self._unread = [segment.copy() for segment in reversed(segments)]
        self._indexed: Segment | None = None
        self._blocks = 1
        self._positions = 0, 0
        self._aborted: dict[int, list[tuple[int, int]]] = {}
        # The offsets of the next step, whose aborted transactions it must be given.
        self.span = offset, offset
        self.finished = False

    def step(self, aborted: Aborted) -> None:
        self._aborted = {}
        for producer_id, first, marker in reversed(aborted):
            self._aborted.setdefault(producer_id, []).append((first, marker))
        if self._indexed is not None:
            count = 1
            for info, batch in self._checker.batches(self._indexed, *self._positions):
                self._take(info, batch)
                count += 1
                if self.finished:
                    return
            fitting = _STEP_BATCHES * self._blocks // count
            self._blocks = max(1, min(fitting, _MOST_STEP_BLOCKS))
        self._plan_step(self.span[1])

    def _plan_step(self, offset: int) -> None:
        while self._unread and self._unread[-1].end_offset <= offset:
            self._unread.pop()
        if not self._unread:
            self._finish()
            self.finished = True
            return
        segment = self._unread[-1]
        if segment is not self._indexed:
            self._checker.load_index(segment)
            self._indexed = segment
        number = max(segment.last_mark(offset, segment.size), 0)
        start, end = segment.mark(number), segment.mark(number + self._blocks)
        self.span, self._positions = (start[0], end[0]), (start[1], end[1])

    def _is_aborted(self, info: BatchInfo) -> bool:
        spans = self._aborted.get(info.producer_id) if info.is_transactional else None
        while spans and spans[-1][1] < info.last_offset:
            spans.pop()
        return spans[-1][0] <= info.last_offset if spans else False

    def _take(self, info: BatchInfo, batch: memoryview) -> None:
        raise NotImplementedError

    def _finish(self) -> None:
        pass


class Learning(Job):
    """Notes the committed keys from `offset` on, until the map is full."""

    def __init__(self, checker: Checker, segment: Segment, offset: int, keys: KeyMap) -> None:
        super().__init__(checker, [segment], offset)
        self._keys = keys
        self.offset = offset

    def _take(self, info: BatchInfo, batch: memoryview) -> None:
        if info.last_offset < self.offset:
            return
        if info.is_control or self._is_aborted(info):
            self.offset = info.last_offset + 1
        else:
            self.offset = self._keys.note(batch, self.offset)
            self.finished = self.offset <= info.last_offset


class Rules:
    """What one pass keeps. Its merges go through the log in order, and share this."""

    def __init__(self, keys: KeyMap, anchors: frozenset[int], now_ms: int, keep_ms: int) -> None:
        self.keys = keys
        # Base offsets of batches that must stay, if only as a header.
        self.anchors = anchors
        self.learned_to = 0
        self.now_ms = now_ms
        self.marker_horizon_ms = min(now_ms + keep_ms, 2**63 - 1)
        # Tombstones below this offset may go, and spent markers; None if none of either may.
        self.horizon: int | None = None
        # The producers that have kept records since their last marker.
        self.unended: set[int] = set()
        self.has_spent_markers = False


class Merging(Job):
    """Writes the survivors durably as `target`, unless nothing has `changed`."""

    def __init__(
        self, checker: Checker, sources: list[Segment], target: Segment, rules: Rules
    ) -> None:
        super().__init__(checker, sources, sources[0].base_offset)
        self._rules = rules
        self._files = checker.files
        self._draft = draft_path(checker.folder, target)
        self._end_offset = sources[-1].end_offset
        self._pending = bytearray()
        self._written_back = 0
        rules.keys.forget_purges()
        self._markers_purged_to = 0
        self.target = target
        self.changed = len(sources) > 1
        target.first_write_ms = sources[0].first_write_ms
        target.last_write_ms = sources[-1].last_write_ms

    @property
    def purged_to(self) -> int:
        """The offset after the last tombstone or marker that this job has dropped, or 0."""
        return max(self._markers_purged_to, self._rules.keys.purged_to)

    def abandon(self) -> None:
        remove_if_present(self._files, self._draft)

    def _take(self, info: BatchInfo, batch: memoryview) -> None:
        rules = self._rules
        # The last batch stays so that the segment still ends where the next begins.
        is_anchor = info.last_offset + 1 == self._end_offset or info.base_offset in rules.anchors
        kept: _Batch | None = batch
        if info.base_offset < rules.learned_to:
            sift = self._sift_marker if info.is_control else self._sift_records
            kept = sift(info, batch, is_anchor)
        self.changed |= kept is not batch
        if kept is None:
            return
        timestamp = info.max_timestamp if kept is batch else read_header(kept).max_timestamp
        self.target.add(info.last_offset + 1, len(kept), timestamp)
        self._pending += kept
        if len(self._pending) >= _WRITE_BYTES:
            self._write_pending(durably=False)

    def _sift_records(self, info: BatchInfo, batch: memoryview, is_anchor: bool) -> _Batch | None:
        if not info.record_count:
            return batch if is_anchor else None
        if self._is_aborted(info):
            return emptied(batch) if is_anchor else None
        thinned = self._rules.keys.retain(batch, self._rules.horizon or 0)
        if thinned is not None and not read_header(thinned).record_count:
            return thinned if is_anchor else None
        if info.is_transactional:
            self._rules.unended.add(info.producer_id)
        return thinned or batch

    def _sift_marker(self, info: BatchInfo, batch: memoryview, is_anchor: bool) -> _Batch | None:
        """A marker is spent once its records are gone, and then has its time like a tombstone."""
        rules = self._rules
        if info.producer_id in rules.unended:
            rules.unended.remove(info.producer_id)
            return batch
        if is_anchor:
            return batch
        due_ms = delete_horizon(info)
        if due_ms is not None and due_ms <= rules.now_ms and rules.horizon is not None:
            self._markers_purged_to = info.last_offset + 1
            return None
        rules.has_spent_markers = True
        return with_delete_horizon(batch, rules.marker_horizon_ms) if due_ms is None else batch

    def _write_pending(self, durably: bool) -> None:
        files, size = self._files, self.target.size
        with opened(files, self._draft, create=True) as fd:
            write_all(files, fd, self._pending, size - len(self._pending))
            self._pending = bytearray()
            if durably:
                files.sync(fd)
            elif size - self._written_back >= _WRITEBACK_BYTES:
                files.start_writeback(fd, self._written_back, 0)
                self._written_back = size

    def _finish(self) -> None:
        if self.changed:
            self._write_pending(durably=True)
            self._files.rename(self._draft, data_path(self._checker.folder, self.target))
            self._files.sync_folder(self._checker.folder)
        elif self.target.size > len(self._pending):
            self.abandon()
