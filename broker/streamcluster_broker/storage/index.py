"""Index files: a segment's marks, one after another. The checkpoint holds their count and CRC."""

from array import array
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from zlib import crc32

from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import (
    FileSystem,
    LogDamagedError,
    opened,
    read_if_readable,
    write_all,
)
from streamcluster_broker.storage.layout import data_path, index_path
from streamcluster_broker.storage.producers import ProducerTable
from streamcluster_broker.storage.scan import replay
from streamcluster_broker.storage.segment import Segment

_MARK_BYTES = 24


class IndexUpdate(NamedTuple):
    segment: Segment
    first_mark: int
    data: bytes
    crc: int

    @classmethod
    def of(cls, segment: Segment) -> "IndexUpdate":
        data = segment.unsaved_marks()
        return cls(segment, segment.saved_marks, data, crc32(data, segment.saved_crc))

    def write(self, files: FileSystem, folder: str) -> None:
        """An index that could not be written fails its CRC later, and is rebuilt then."""
        with suppress(OSError), opened(files, index_path(folder, self.segment), create=True) as fd:
            write_all(files, fd, self.data, self.first_mark * _MARK_BYTES)
            files.sync(fd)

    def confirm(self) -> None:
        self.segment.saved_marks = self.first_mark + len(self.data) // _MARK_BYTES
        self.segment.saved_crc = self.crc


def load_index(files: FileSystem, folder: str, segment: Segment) -> bool:
    """Bring all marks into memory. False if they had to be rebuilt from the data. Blocks."""
    if not segment.unloaded_marks:
        return True
    length = segment.saved_marks * _MARK_BYTES
    data = read_if_readable(files, index_path(folder, segment))[:length]
    sound = len(data) == length and crc32(data) == segment.saved_crc
    if sound:
        segment.load(array("q", (segment.base_offset, 0, -1)) + array("q", data))
    else:
        segment.load(_rebuild_marks(files, folder, segment))
    return sound


def _rebuild_marks(files: FileSystem, folder: str, segment: Segment) -> "array[int]":
    """If the data is damaged too, all from there to the marks in memory becomes one block."""
    rebuilt = Segment(segment.base_offset, segment.serial)
    end_offset, end, _ = segment.mark(0)
    path = data_path(folder, segment)
    with suppress(LogDamagedError, FileNotFoundError), opened(files, path) as fd:
        replay(partial(files.pread, fd), end, rebuilt, EpochHistory([]), ProducerTable())
    marks = rebuilt.marks
    if (rebuilt.end_offset, rebuilt.block_position) != (end_offset, end):
        marks = marks[: 3 * rebuilt.last_mark(end_offset - 1, end - 1) + 3]
    missing = segment.unloaded_marks + 1 - len(marks) // 3
    return marks + array("q", (end_offset, end, segment.max_timestamp)) * missing
