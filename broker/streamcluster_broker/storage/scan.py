# cython: language_level=3, annotation_typing=False, infer_types=True
"""Walks over stored batches."""

from collections.abc import Iterator

from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import FileSystem, LogDamagedError
from streamcluster_broker.storage.producers import ProducerTable
from streamcluster_broker.storage.segment import Segment
from streamcluster_wire.batch import HEADER_SIZE, BatchInfo, check_crc
from streamcluster_wire.errors import BatchError

# Small, since each read also lets the event loop have the interpreter.
_CHUNK_BYTES = 256 * 1024

_LENGTH_AT = 8
_LENGTH_END = 12
_MAGIC_AT = 16
_LAST_DELTA_AT = 23


def _number(data: bytes, at: int, width: int) -> int:
    value = 0
    for index in range(at, at + width):
        value = value << 8 | data[index]
    return value


def span(headers: bytes, limit_offset: int, room: int, at_least_one: bool) -> tuple[int, int]:
    """The end offset and length of the leading batches that stay within both limits.

    Only their headers need be in `headers`. The length is 0 if there is no such batch.
    """
    length = 0
    end_offset = 0
    last_header = len(headers) - HEADER_SIZE
    while length <= last_header:
        size = _LENGTH_END + _number(headers, length + _LENGTH_AT, 4)
        if size < HEADER_SIZE or headers[length + _MAGIC_AT] != 2:
            raise LogDamagedError("a stored batch has a damaged header")
        after = _number(headers, length, 8) + _number(headers, length + _LAST_DELTA_AT, 4) + 1
        if after > limit_offset or (length + size > room and not (at_least_one and length == 0)):
            break
        length += size
        end_offset = after
    return end_offset, length


def batches(
    files: FileSystem, fd: int, position: int, end: int
) -> Iterator[tuple[BatchInfo, memoryview]]:
    """Each batch between two positions. LogDamagedError at the first that is torn or corrupt."""
    wanted = _CHUNK_BYTES
    while position < end:
        chunk = files.pread(fd, min(wanted, end - position), position)
        view = memoryview(chunk)
        used = 0
        size = HEADER_SIZE
        while used + HEADER_SIZE <= len(chunk):
            size = _LENGTH_END + _number(chunk, used + _LENGTH_AT, 4)
            if used + size > len(chunk):
                break
            try:
                info = check_crc(view, used)
            except BatchError as error:
                raise LogDamagedError(f"bad batch at byte {position + used}: {error}") from None
            yield info, view[used : used + size]
            used += size
        if not used and (len(chunk) < wanted or position + size > end):
            raise LogDamagedError(f"torn batch at byte {position}")
        position += used
        wanted = max(size, _CHUNK_BYTES)


def replay(
    files: FileSystem,
    fd: int,
    end: int,
    segment: Segment,
    epochs: EpochHistory,
    producers: ProducerTable,
) -> None:
    """Take in the batches after the segment's present size, as far as they are sound."""
    epoch = epochs.last
    for info, _ in batches(files, fd, segment.size, end):
        # No CRC covers the base offset. A log may begin in the middle of its first batch.
        if (info.base_offset if segment.size else info.last_offset) < segment.end_offset:
            raise LogDamagedError(f"offsets go backwards at byte {segment.size}")
        if info.leader_epoch != epoch:
            epoch = info.leader_epoch
            epochs.note(epoch, info.base_offset)
        segment.add(info.last_offset + 1, info.size, info.max_timestamp)
        producers.record(info, info.base_offset)
