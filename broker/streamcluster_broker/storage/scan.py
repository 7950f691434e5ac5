# cython: language_level=3, annotation_typing=False, infer_types=True
"""Walks over stored batches."""

from collections.abc import Callable, Iterator

from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import UNREADABLE, LogDamagedError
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

# Takes a length and a position.
ReadAt = Callable[[int, int], bytes]
Batches = Iterator[tuple[BatchInfo, memoryview]]


class BadBlockError(LogDamagedError):
    """A segment is unreadable from a batch to the end of that batch's block."""

    def __init__(
        self, cause: str, serial: int, offsets: tuple[int, int], positions: tuple[int, int]
    ) -> None:
        super().__init__(f"offsets {offsets[0]} to {offsets[1] - 1} are damaged: {cause}")
        self.serial = serial
        self.offsets = offsets
        self.positions = positions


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


def batches(read: ReadAt, position: int, end: int) -> Batches:
    """Each batch between two positions. LogDamagedError at the first that is torn or corrupt."""
    wanted = _CHUNK_BYTES
    while position < end:
        chunk = _read_chunk(read, min(wanted, end - position), position)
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


def _read_chunk(read: ReadAt, length: int, position: int) -> bytes:
    try:
        return read(length, position)
    except OSError as error:
        if error.errno not in UNREADABLE:
            raise
        raise LogDamagedError(f"byte {position} cannot be read: {error.strerror}") from None


def checked_batches(
    read: ReadAt, segment: Segment, epochs: EpochHistory, number: int, end: int
) -> Batches:
    """The batches from a mark to the block that ends at `end`, or to the first BadBlockError.

    No CRC covers a base offset or an epoch, so they must agree with the index and the history.
    """
    offset, position, _ = segment.mark(number)
    sure_offset, sure_position = offset, position
    block_offset, block_end, _ = segment.mark(number + 1)
    history_start = epochs.starts[0][1] if epochs.starts else segment.end_offset
    epoch = epoch_end = -1
    # A gap may be compaction's or a wrong offset. Only the block's end tells.
    after_gap: list[tuple[BatchInfo, memoryview]] = []
    try:
        for batch in batches(read, position, end):
            info = batch[0]
            first = info.base_offset
            after = info.last_offset + 1
            # A log may begin in the middle of its first batch, where its history begins too.
            if not position and first < offset < after:
                first = offset if first == history_start or after <= history_start else first
            position += info.size
            overruns = after > block_offset or position > block_end
            if first < offset or overruns or (position == block_end and after != block_offset):
                raise LogDamagedError("the batches disagree with the index")
            if first >= epoch_end:
                epoch = epochs.at(first)
                epoch_end = epochs.end_of(epoch, history_start, segment.end_offset)[1]
            if first >= history_start and info.leader_epoch != epoch:
                raise LogDamagedError(f"a batch has epoch {info.leader_epoch}, not {epoch}")
            if position != block_end and (after_gap or first != offset):
                after_gap.append(batch)
            else:
                if after_gap:
                    yield from after_gap
                    after_gap = []
                sure_offset, sure_position = after, position
                yield batch
            offset = after
            if position == block_end:
                number += 1
                block_offset, block_end, _ = segment.mark(number + 1)
    except LogDamagedError as error:
        offsets, positions = (sure_offset, block_offset), (sure_position, block_end)
        raise BadBlockError(str(error), segment.serial, offsets, positions) from None


def replay(
    read: ReadAt,
    end: int,
    segment: Segment,
    epochs: EpochHistory,
    producers: ProducerTable,
    doubt: Callable[[BatchInfo, int], bool] | None = None,
) -> None:
    """Take in the batches after the segment's present size, as far as they are sound.

    `doubt` is given each batch and the offset where the one before it ended, and may refuse it.
    """
    offset, epoch = segment.end_offset, epochs.last
    # No CRC covers a base offset or an epoch. One that is too high shows only at the next batch.
    held = None
    try:
        for info, _ in batches(read, segment.size, end):
            # A log may begin in the middle of its first batch.
            first = info.base_offset if segment.size or held is not None else info.last_offset
            if first < offset or info.leader_epoch < epoch:
                if held is not None and _leaps(held, segment, epochs):
                    held = None
                raise LogDamagedError("offsets or epochs go backwards")
            if doubt is not None and doubt(info, offset):
                raise LogDamagedError("an offset or an epoch is not what was written")
            if held is not None:
                _take(held, segment, epochs, producers)
            held, offset, epoch = info, info.last_offset + 1, info.leader_epoch
    finally:
        if held is not None:
            _take(held, segment, epochs, producers)


def _leaps(info: BatchInfo, segment: Segment, epochs: EpochHistory) -> bool:
    return info.base_offset > segment.end_offset or info.leader_epoch > epochs.last


def _take(
    info: BatchInfo, segment: Segment, epochs: EpochHistory, producers: ProducerTable
) -> None:
    epochs.note(info.leader_epoch, info.base_offset)
    segment.add(info.last_offset + 1, info.size, info.max_timestamp)
    producers.record(info, info.base_offset)
