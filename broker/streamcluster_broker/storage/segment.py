# cython: language_level=3, annotation_typing=False, infer_types=True
"""One segment's extent and sparse index.

The index cuts the segment into blocks: a block ends with the batch that brings it to BLOCK_BYTES.
A mark holds the offset and position where a block ends, and the block's highest timestamp. The
marks depend on the data alone, so a rebuilt index equals the lost one.
"""

from array import array

from streamcluster_broker.storage.descriptors import SharedFile

BLOCK_BYTES = 64 * 1024
_block_bytes = BLOCK_BYTES

Summary = tuple[int, int, int, int, int, int, int, int, int, int, int, int]


class Segment:
    """Batches may leave gaps, but the last ends at `end_offset`, where the next segment begins."""

    def __init__(self, base_offset: int, serial: int) -> None:
        self.base_offset = base_offset
        self.serial = serial
        self.end_offset = base_offset
        self.size = 0
        self.max_timestamp = -1
        self.first_write_ms = 0
        self.last_write_ms = 0
        # Three numbers a mark. The first mark only says where the part in memory begins.
        self.marks = array("q", (base_offset, 0, -1))
        self.unloaded_marks = 0
        self.saved_marks = 0
        self.saved_crc = 0
        # The block after the last mark.
        self.block_position = 0
        self.block_timestamp = -1
        self.file: SharedFile | None = None

    @property
    def stem(self) -> str:
        return f"{self.base_offset:020d}-{self.serial}"

    @property
    def newest_ms(self) -> int:
        return self.max_timestamp if self.max_timestamp >= 0 else self.last_write_ms

    def add(self, end_offset: int, size: int, timestamp: int) -> None:
        self.end_offset = end_offset
        self.size += size
        if timestamp > self.block_timestamp:
            self.block_timestamp = timestamp
            if timestamp > self.max_timestamp:
                self.max_timestamp = timestamp
        if self.size - self.block_position >= _block_bytes:
            self.marks.extend((end_offset, self.size, self.block_timestamp))
            self.block_position = self.size
            self.block_timestamp = -1

    def last_mark(self, offset: int, position: int) -> int:
        """The last mark in memory that passes neither bound, or -1."""
        marks = self.marks
        low = 0
        high = len(marks) // 3
        while low < high:
            middle = (low + high) >> 1
            if marks[3 * middle] <= offset and marks[3 * middle + 1] <= position:
                low = middle + 1
            else:
                high = middle
        return low - 1

    def mark(self, number: int) -> tuple[int, int, int]:
        """The segment's end counts as the mark after the last."""
        at = 3 * number
        if at < len(self.marks):
            return self.marks[at], self.marks[at + 1], self.marks[at + 2]
        return self.end_offset, self.size, self.block_timestamp

    def rewind(self, number: int) -> None:
        """Forget all after a mark. The whole index must be in memory, and counts as unsaved."""
        self.end_offset, self.size, _ = self.mark(number)
        self.marks = self.marks[: 3 * number + 3]
        self.max_timestamp = max(self.marks[2::3])
        self.block_position = self.size
        self.block_timestamp = -1
        self.saved_marks = self.saved_crc = 0

    def unsaved_marks(self) -> bytes:
        return self.marks[3 * (self.saved_marks - self.unloaded_marks + 1) :].tobytes()

    def unload(self) -> None:
        """Drop from memory the marks that the index file holds."""
        self.marks = self.marks[3 * (self.saved_marks - self.unloaded_marks) :]
        self.unloaded_marks = self.saved_marks

    def load(self, marks: "array[int]") -> bool:
        """Take back the first marks. False if more were unloaded since these were read."""
        length = 3 * (self.unloaded_marks + 1)
        if len(marks) < length:
            return False
        self.marks = marks[:length] + self.marks[3:]
        self.unloaded_marks = 0
        return True

    def summary(self, index_crc: int) -> Summary:
        """What a checkpoint records, once the unsaved marks are in the index file."""
        count = len(self.marks) // 3 - 1
        return (
            self.base_offset,
            self.serial,
            self.end_offset,
            self.size,
            self.max_timestamp,
            self.first_write_ms,
            self.last_write_ms,
            self.marks[3 * count],
            self.block_position,
            self.block_timestamp,
            self.unloaded_marks + count,
            index_crc,
        )

    def copy(self) -> "Segment":
        """For a job, which must not look at what the loop changes."""
        twin = from_summary(self.summary(self.saved_crc))
        twin.marks = self.marks[:]
        twin.unloaded_marks = self.unloaded_marks
        twin.saved_marks = self.saved_marks
        return twin


def from_summary(summary: Summary) -> Segment:
    segment = Segment(summary[0], summary[1])
    segment.end_offset, segment.size, segment.max_timestamp = summary[2:5]
    segment.first_write_ms, segment.last_write_ms, block_offset = summary[5:8]
    segment.block_position, segment.block_timestamp = summary[8:10]
    segment.saved_marks, segment.saved_crc = summary[10:]
    segment.unloaded_marks = segment.saved_marks
    segment.marks = array("q", (block_offset, segment.block_position, -1))
    return segment
