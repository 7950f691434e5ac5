# cython: language_level=3, annotation_typing=False, infer_types=True
"""The end of a log: appends, and reads of what was just appended.

Each costs one system call and no search of the disk. All that is rare (opening the file, rolling,
scheduling a flush, refusing) hides behind one test, of `_room`, and is left to `Log`.
"""

from array import array
from contextlib import suppress

from streamcluster_broker.storage.descriptors import FileSlice, SharedFile
from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import FileSystem, write_all
from streamcluster_broker.storage.marks import Marks
from streamcluster_broker.storage.producers import ProducerTable
from streamcluster_broker.storage.segment import Segment
from streamcluster_wire.batch import BatchInfo, check_crc, stamp
from streamcluster_wire.errors import BatchError, ErrorCode

# From this size on, sendfile beats a copy.
SLICE_BYTES = 32 * 1024
_slice_bytes = SLICE_BYTES
# This much of the newest data is presumed to be in the page cache.
_CACHED_BYTES = 16 * 1024 * 1024
_MAX_RECENT = 4096

Read = tuple[bytes | FileSlice, int]


class RecentBatches:
    """The offset and position of every boundary between the active segment's latest batches."""

    def __init__(self, offset: int, position: int) -> None:
        self._pairs = array("q", (offset, position))
        self._count = 1
        self._old = 0

    def add(self, offset: int, position: int) -> None:
        if 2 * self._count == len(self._pairs):
            self._keep_from(self._count // 2 if self._count >= _MAX_RECENT else 0)
        self._pairs[2 * self._count] = offset
        self._pairs[2 * self._count + 1] = position
        self._count += 1

    def offset(self, number: int) -> int:
        return self._pairs[2 * number]

    def position(self, number: int) -> int:
        return self._pairs[2 * number + 1]

    def last_within(self, offset: int, position: int) -> int:
        """The last boundary that passes neither bound, or -1."""
        low = 0
        high = self._count
        # Most readers want the last batch or two.
        if high > 4 and self.offset(high - 4) <= offset and self.position(high - 4) <= position:
            low = high - 3
        while low < high:
            middle = (low + high) >> 1
            if self.offset(middle) <= offset and self.position(middle) <= position:
                low = middle + 1
            else:
                high = middle
        return low - 1

    def age(self) -> None:
        """Forget the batches that were here at the last call: the page cache may have too."""
        if self._old:
            self._keep_from(self._old)
        self._old = self._count - 1

    def _keep_from(self, first: int) -> None:
        count = self._count - first
        pairs = self._pairs
        kept = array("q", bytes(16 * min(2 * count, _MAX_RECENT + 1)))
        self._pairs = kept
        for at in range(2 * count):
            self._pairs[at] = pairs[2 * first + at]
        self._count = count
        self._old = max(self._old - first, 0)


class Tail(Marks):
    def __init__(self, files: FileSystem) -> None:
        super().__init__()
        self.size = 0
        self.last_epoch = -1
        self.producers = ProducerTable()
        self.epochs = EpochHistory([])
        self._files = files
        self._pwrite = files.pwrite
        self._pread = files.pread
        self._noted_epoch = -1
        self._noted_gaps = False
        # How many bytes may be appended before `_prepare_append` is asked again.
        self._room = 0

    def _activate(self, segment: Segment, file: SharedFile) -> None:
        self._active = segment
        self._file = file
        self._recent = RecentBatches(segment.end_offset, segment.size)
        self._room = 0
        self.end_offset = segment.end_offset

    def _prepare_append(self, size: int) -> None:
        """Leave the active segment's file open and fit to take `size` bytes, or raise OSError."""
        raise NotImplementedError

    def _note_epoch(self, offset: int, epoch: int, gaps: bool) -> None:
        """Called ahead of an epoch's first batch and its first gap. Sets `_noted_epoch` and
        `_noted_gaps`, or raises OSError."""
        raise NotImplementedError

    def _read_older(self, offset: int, limit_offset: int, max_bytes: int) -> Read | None:
        raise NotImplementedError

    def append(self, view: memoryview, info: BatchInfo, leader_epoch: int) -> int:
        """Stamp one validated batch and write it. Returns its base offset."""
        self._enter_epoch(leader_epoch)
        base_offset = self.end_offset
        stamp(view, base_offset, leader_epoch)
        self._write(view, info.size)
        self._record(info, base_offset, leader_epoch)
        return base_offset

    def append_run(self, views: list[memoryview], infos: list[BatchInfo], epoch: int) -> bytes:
        """As `append` for each, but with one write: all of them, or none. Returns what it wrote."""
        self._enter_epoch(epoch)
        offset = self.end_offset
        for number in range(len(infos)):
            stamp(views[number], offset, epoch)
            offset += infos[number].offset_span
        run = b"".join(views)
        self._write(memoryview(run), len(run))
        for info in infos:
            self._record(info, self.end_offset, epoch)
        return run

    def _enter_epoch(self, epoch: int) -> None:
        if epoch < self.last_epoch:
            raise _older_epoch(epoch, self.last_epoch)
        if epoch != self._noted_epoch:
            self._note_epoch(self.end_offset, epoch, False)

    def append_replicated(self, view: memoryview) -> None:
        """Write whole batches as the leader stored them: all of them, or none."""
        size = len(view)
        position = 0
        end_offset = self.end_offset
        epoch = self.last_epoch
        infos = []
        while position < size:
            info = check_crc(view, position)
            # An empty log may begin in the middle of a batch, as the leader's does.
            first = info.base_offset if self.size or position else info.last_offset
            if first < end_offset or info.offset_span < 1:
                raise BatchError(
                    ErrorCode.CORRUPT_MESSAGE,
                    f"a batch at offset {info.base_offset} cannot follow offset {end_offset - 1}",
                )
            if info.leader_epoch < epoch:
                raise _older_epoch(info.leader_epoch, epoch)
            epoch = info.leader_epoch
            end_offset = info.last_offset + 1
            position += info.size
            infos.append(info)
        end_offset = self.end_offset
        for info in infos:
            first = info.base_offset
            is_gap = first > end_offset
            if info.leader_epoch != self._noted_epoch or (is_gap and not self._noted_gaps):
                self._note_epoch(min(first, end_offset), info.leader_epoch, is_gap)
            end_offset = info.last_offset + 1
        if size:
            self._write(view, size)
        for info in infos:
            self._record(info, info.base_offset, info.leader_epoch)

    def read(self, offset: int, limit_offset: int, max_bytes: int) -> Read | None:
        """Whole batches from the one that holds `offset`, and the offset after them.

        None if the disk would have to be waited for: `warm`, then read again.
        """
        if offset >= limit_offset or offset >= self.end_offset:
            return b"", offset
        recent = self._recent
        size = self._active.size
        first = recent.last_within(offset, size)
        if first < 0 or size - recent.position(first) > _CACHED_BYTES:
            return self._read_older(offset, limit_offset, max_bytes)
        if recent.offset(first + 1) > limit_offset:
            return b"", offset
        start = recent.position(first)
        last = max(recent.last_within(limit_offset, start + min(max_bytes, size)), first + 1)
        length = recent.position(last) - start
        if length >= _slice_bytes:
            return self._file.slice(start, length), recent.offset(last)
        fd = self._file.fd
        data = self._pread(fd if fd >= 0 else self._file.open(), length, start)
        if len(data) != length:
            return self._read_older(offset, limit_offset, max_bytes)  # which finds the damage
        return data, recent.offset(last)

    def _write(self, view: memoryview, size: int) -> None:
        if size > self._room or self._file.fd < 0:
            self._prepare_append(size)
        written = self._pwrite(self._file.fd, view, self._active.size)
        if written != size:
            self._write_rest(view, written)
        self._room -= size

    def _write_rest(self, view: memoryview, written: int) -> None:
        fd, position = self._file.fd, self._active.size
        try:
            write_all(self._files, fd, view[written:], position + written)
        except OSError:
            # Blank what got through, or recovery could find batches that were refused.
            with suppress(OSError):
                write_all(self._files, fd, bytes(len(view)), position)
            raise

    def _record(self, info: BatchInfo, base_offset: int, epoch: int) -> None:
        if epoch != self.last_epoch:
            self.epochs.note(epoch, base_offset)
            self.last_epoch = epoch
        size = info.size
        span = info.offset_span
        self.end_offset = base_offset + span
        self.size += size
        self._active.add(self.end_offset, size, info.max_timestamp)
        self._recent.add(self.end_offset, self._active.size)
        self.producers.record(info, base_offset)


def _older_epoch(epoch: int, last_epoch: int) -> BatchError:
    return BatchError(
        ErrorCode.FENCED_LEADER_EPOCH, f"leader epoch {epoch} cannot follow epoch {last_epoch}"
    )
