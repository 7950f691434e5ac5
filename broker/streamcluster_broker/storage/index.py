"""Index files: a segment's marks, one after another. The checkpoint holds their count and CRC."""

from array import array
from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import FileSystem, opened, read_file, write_all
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
    rebuilt = Segment(segment.base_offset, segment.serial)
    length = segment.saved_marks * _MARK_BYTES
    data = (read_file(files, index_path(folder, segment)) or b"")[:length]
    sound = len(data) == length and crc32(data) == segment.saved_crc
    if sound:
        rebuilt.marks.extend(array("q", data))
    else:
        with opened(files, data_path(folder, segment)) as fd:
            replay(files, fd, segment.mark(0)[1], rebuilt, EpochHistory([]), ProducerTable())
    segment.load(rebuilt.marks)
    return sound
