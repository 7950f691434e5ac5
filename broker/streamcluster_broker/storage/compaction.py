"""Compaction's two jobs: learn each key's latest offset, and copy segments without the rest.

Both block. They read sealed segments only, and give up when `cancelled` says so.
"""

from collections.abc import Callable
from typing import NamedTuple

from streamcluster_broker.storage.checker import Checker
from streamcluster_broker.storage.files import FileSystem, opened, remove_if_present, write_all
from streamcluster_broker.storage.layout import data_path, draft_path
from streamcluster_broker.storage.scan import Batches
from streamcluster_broker.storage.segment import Segment
from streamcluster_wire.batch import read_header
from streamcluster_wire.records import note_keys, retain

# Some 25 MiB of keys. A log with more new keys than this takes several passes.
MAX_KEYS = 200_000
_WRITE_BYTES = 1024 * 1024
_WRITEBACK_BYTES = 8 * _WRITE_BYTES


class CancelledError(Exception):
    """The log is being truncated or closed."""


class Compactor(NamedTuple):
    files: FileSystem
    folder: str
    checker: Checker
    cancelled: Callable[[], bool]
    # Base offsets of batches that must stay, if only as a header.
    anchors: frozenset[int]
    # Tombstones below this offset may go.
    horizon: int
    latest: dict[bytes, int]

    def learn_keys(self, segments: list[Segment], offset: int) -> int:
        """Note the keys from `offset` on. Returns the offset where it stopped."""
        for segment in segments:
            self.checker.load_index(segment)
            position = segment.mark(max(segment.last_mark(offset, segment.size), 0))[1]
            for info, batch in self._batches(segment, position):
                if info.last_offset >= offset:
                    note_keys(batch, self.latest)
                    offset = info.last_offset + 1
                    if len(self.latest) >= MAX_KEYS:
                        return offset
        return offset

    def merge(self, sources: list[Segment], target: Segment, learned_to: int) -> bool:
        """Write the survivors durably as `target`. False, with no file, if nothing would change."""
        draft = draft_path(self.folder, target)
        try:
            with opened(self.files, draft, create=True) as fd:
                changed = self._copy(sources, target, learned_to, fd) or len(sources) > 1
                if changed:
                    self.files.sync(fd)
            if changed:
                self.files.rename(draft, data_path(self.folder, target))
                self.files.sync_folder(self.folder)
        finally:
            remove_if_present(self.files, draft)
        target.first_write_ms = sources[0].first_write_ms
        target.last_write_ms = sources[-1].last_write_ms
        return changed

    def _copy(self, sources: list[Segment], target: Segment, learned_to: int, fd: int) -> bool:
        changed = False
        pending = bytearray()
        written_back = 0
        for source in sources:
            self.checker.load_index(source)
            for info, batch in self._batches(source, 0):
                kept: bytes | memoryview = batch
                if info.last_offset < learned_to:
                    kept = retain(batch, self.latest, info.last_offset < self.horizon)
                header = read_header(kept)
                changed |= header.record_count != info.record_count
                # The last batch stays so that the segment still ends where the next begins.
                is_last = info.last_offset + 1 == sources[-1].end_offset
                if not (header.record_count or is_last or info.base_offset in self.anchors):
                    changed = True
                    continue
                target.add(info.last_offset + 1, header.size, header.max_timestamp)
                pending += kept
                if len(pending) >= _WRITE_BYTES or is_last:
                    write_all(self.files, fd, pending, target.size - len(pending))
                    pending = bytearray()
                    if target.size - written_back >= _WRITEBACK_BYTES:
                        self.files.start_writeback(fd, written_back, 0)
                        written_back = target.size
        return changed

    def _batches(self, segment: Segment, position: int) -> Batches:
        for batch in self.checker.batches(segment, position, segment.size):
            if self.cancelled():
                raise CancelledError
            yield batch
