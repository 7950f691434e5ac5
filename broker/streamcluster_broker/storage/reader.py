"""Reads behind the tail, through the sparse index, without ever waiting for the disk."""

from streamcluster_broker.storage.descriptors import SharedFile
from streamcluster_broker.storage.files import FileSystem, LogDamagedError, opened, read_exactly
from streamcluster_broker.storage.index import load_index
from streamcluster_broker.storage.layout import data_path
from streamcluster_broker.storage.scan import span
from streamcluster_broker.storage.segment import BLOCK_BYTES, Segment
from streamcluster_broker.storage.tail import SLICE_BYTES, Read
from streamcluster_wire.batch import HEADER_SIZE

# Every header of a block lies within this many bytes of its start.
_HEADERS_BYTES = BLOCK_BYTES + HEADER_SIZE
_PROBE_STEP = 128 * 1024
_WARM_STEP = 1024 * 1024


class _ColdError(Exception):
    """The bytes are not in the page cache."""


class SegmentReader:
    def __init__(self, files: FileSystem, segment: Segment, file: SharedFile, warm: bool) -> None:
        self._files = files
        self._segment = segment
        self._file = file
        self._warm = warm

    def read(self, offset: int, limit_offset: int, max_bytes: int) -> Read | None:
        try:
            start = self._find_start(offset)
            end_offset, end = self._find_end(start, limit_offset, max(max_bytes, 0))
            if end == start:
                return b"", offset
            if not start < end <= self._segment.size:
                raise LogDamagedError(f"{self._file.path} has a damaged batch near byte {start}")
            if end - start < SLICE_BYTES:
                return self._bytes(start, end - start), end_offset
            for position in (*range(start, end, _PROBE_STEP), end - 1):
                self._bytes(position, 1)
            return self._file.slice(start, end - start), end_offset
        except _ColdError:
            return None

    def _find_start(self, offset: int) -> int:
        segment = self._segment
        number = segment.last_mark(offset, segment.size)
        if number < 0:
            raise _ColdError
        mark_offset, position, _ = segment.mark(number)
        if mark_offset == offset:
            return position
        return position + span(self._headers(position), offset, segment.size, False)[1]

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
        after, length = span(self._headers(end), limit_offset, budget - end, end == start)
        return (after, end + length) if length else (end_offset, end)

    def _headers(self, position: int) -> bytes:
        return self._bytes(position, max(min(_HEADERS_BYTES, self._segment.size - position), 0))

    def _bytes(self, position: int, length: int) -> bytes:
        fd = self._file.open()
        if self._warm:
            return read_exactly(self._files, fd, length, position)
        data = self._files.pread_cached(fd, length, position)
        if data is None:
            raise _ColdError
        return data


def warm_segment(
    files: FileSystem, folder: str, segment: Segment, offset: int, max_bytes: int
) -> bool:
    """Load the index and pull in all that a read could touch. False if the index was rebuilt."""
    sound = load_index(files, folder, segment)
    number = segment.last_mark(offset, segment.size)
    start, block_end = segment.mark(number)[1], segment.mark(number + 1)[1]
    end = min(block_end + max(max_bytes, 0) + _HEADERS_BYTES, segment.size)
    with opened(files, data_path(folder, segment)) as fd:
        for position in range(start, end, _WARM_STEP):
            read_exactly(files, fd, min(_WARM_STEP, end - position), position)
        files.read_ahead(fd, end, end - start)
    return sound
