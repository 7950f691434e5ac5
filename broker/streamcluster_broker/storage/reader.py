# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True, infer_types=True
"""Reads behind the tail, through the sparse index, without ever waiting for the disk."""

from typing import NamedTuple

from streamcluster_broker.storage.descriptors import SharedFile
from streamcluster_broker.storage.files import FileSystem, LogDamagedError, read_exactly
from streamcluster_broker.storage.scan import span
from streamcluster_broker.storage.segment import BLOCK_BYTES, Segment
from streamcluster_broker.storage.tail import SLICE_BYTES, Read
from streamcluster_wire.batch import HEADER_SIZE


class ColdError(Exception):
    """The bytes are not in the page cache."""


class Warmed(NamedTuple):
    """A job has lately prepared a read from one offset."""

    at: float
    segment: Segment
    checked_end: int
    is_blind: bool


class SegmentReader:
    """Looks at no byte from `checked_end` on."""

    def __init__(
        self,
        files: FileSystem,
        segment: Segment,
        file: SharedFile,
        checked_end: int,
        warmed: Warmed | None,
    ) -> None:
        self._files = files
        self._segment = segment
        self._file = file
        self._checked_end = checked_end
        self._was_warmed = warmed is not None
        self._presumes_cached = warmed is not None and warmed.is_blind

    def read(self, number: int, offset: int, limit_offset: int, max_bytes: int) -> Read | None:
        """`number` is the last mark before `offset`. None if more must be checked first."""
        segment, checked_end = self._segment, self._checked_end
        mark_offset, start, _ = segment.mark(number)
        if mark_offset != offset:
            start += span(self._headers(start, BLOCK_BYTES), offset, segment.size, False)[1]
        if start >= checked_end:
            return None
        room = min(max(max_bytes, 0), checked_end - start)
        end_offset, end = self._find_end(start, limit_offset, room)
        if end == start:
            return b"", offset
        if not start < end <= checked_end:
            raise LogDamagedError(f"{self._file.path} has a damaged batch near byte {start}")
        held_back = room < max_bytes and checked_end < segment.size and end_offset < limit_offset
        if held_back and not self._was_warmed:
            return None
        if end - start < SLICE_BYTES:
            return self._bytes(start, end - start), end_offset
        if self._presumes_cached:
            self._bytes(end - 1, 1)  # The file may have been cut.
        elif not self._files.is_cached(self._file.open(), start, end):
            raise ColdError
        return self._file.slice(start, end - start), end_offset

    def _find_end(self, start: int, limit_offset: int, max_bytes: int) -> tuple[int, int]:
        segment = self._segment
        budget = start + max_bytes
        if segment.end_offset <= limit_offset and segment.size <= budget:
            return segment.end_offset, segment.size
        number = segment.last_mark(limit_offset, budget)
        end_offset, end, _ = segment.mark(number)
        # Stopping at a mark saves a walk now and another at the start of the next read.
        nearly_full = 2 * (end - start) > max_bytes and segment.mark(number + 1)[0] <= limit_offset
        if end > start and (end_offset == limit_offset or nearly_full):
            return end_offset, end
        end = max(end, start)
        headers = self._headers(end, min(budget - end, BLOCK_BYTES))
        after, length = span(headers, limit_offset, budget - end, end == start)
        return (after, end + length) if length else (end_offset, end)

    def _headers(self, position: int, reach: int) -> bytes:
        """Of the batches that begin within `reach` bytes. A block's all do within BLOCK_BYTES."""
        length = min(reach + HEADER_SIZE, self._checked_end - position)
        return self._bytes(position, max(length, 0))

    def _bytes(self, position: int, length: int) -> bytes:
        fd = self._file.open()
        if self._presumes_cached:
            return read_exactly(self._files, fd, length, position)
        data = self._files.pread_cached(fd, length, position)
        if data is None:
            raise ColdError
        return data
