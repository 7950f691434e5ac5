# cython: language_level=3, binding=False, auto_pickle=False, cdivision=True
"""Finds the records in what a fetch brought for one partition. Runs only compiled."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import cython.cimports.streamcluster_wire.batch_format as fmt
import cython.cimports.streamcluster_wire.shapes as shapes
import numpy as np
from cython.cimports.libc.string import memcpy
from cython.cimports.streamcluster_wire.checksum import checksum_of

from streamcluster_client.blocks import allocate
from streamcluster_client.columns import Column
from streamcluster_client.partition import Partition
from streamcluster_wire.batch import check_crc
from streamcluster_wire.compression import decompress
from streamcluster_wire.errors import BatchError, ErrorCode

if TYPE_CHECKING:
    from numpy.typing import NDArray

# What one batch may expand to.
LARGEST_EXPANDED = 128 << 20

_SMALLEST_RECORD = cython.declare(cython.longlong, 7)
_FAR_OFFSET = cython.declare(cython.longlong, 2**62)
_INT64 = np.dtype(np.int64)
_ndarray = np.ndarray


@cython.final
@cython.cclass
class Records:
    """Consecutive records of one partition, as columns. They stay valid as long as they are held.

    The columns view the response that brought them, and keep all of it in memory.
    """

    _partition: Any
    data: Any
    # Six rows: offsets, timestamps, the keys' starts and sizes, and the values'.
    table: Any
    count: cython.Py_ssize_t

    def __init__(self, partition: Partition, data: memoryview, table: NDArray[np.int64]) -> None:
        self._partition, self.data, self.table, self.count = partition, data, table, table.shape[1]

    @property
    def partition(self) -> Partition:
        partition: Partition = self._partition
        return partition

    @property
    def offsets(self) -> NDArray[np.int64]:
        offsets: NDArray[np.int64] = self.table[0]
        return offsets

    @property
    def timestamps(self) -> NDArray[np.int64]:
        """In milliseconds since 1970."""
        timestamps: NDArray[np.int64] = self.table[1]
        return timestamps

    @property
    def keys(self) -> Column:
        return Column(self.data, self.table[2], self.table[3])

    @property
    def values(self) -> Column:
        return Column(self.data, self.table[4], self.table[5])

    def headers(self, row: int) -> list[tuple[str, bytes | None]]:
        """One record's headers, which are read only now."""
        # They follow the value.
        rest = self.data[int(self.table[4, row]) + max(int(self.table[5, row]), 0) :]
        held = cython.declare(fmt.Held)
        at: fmt.Pointer = fmt.hold(rest, cython.address(held), False)
        end: fmt.Pointer = at + held.len
        field = cython.declare(fmt.RecordSpan)
        try:
            headers = []
            at = fmt.read_varint(at, end, 32, cython.address(field.offset_delta))
            for _ in range(field.offset_delta):
                at = fmt.read_field(
                    at, end, cython.address(field.key), cython.address(field.key_size)
                )
                at = fmt.read_field(
                    at, end, cython.address(field.value), cython.address(field.value_size)
                )
                if at == cython.NULL or field.key_size < 0:
                    raise ValueError("these records were changed after they were fetched")
                name: bytes = field.key[: field.key_size]
                value = None if field.value_size < 0 else field.value[: field.value_size]
                headers.append((name.decode("utf-8", "replace"), value))
            return headers
        finally:
            fmt.release(cython.address(held))

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, rows: slice) -> Records:
        if not isinstance(rows, slice):
            raise TypeError("records take a slice; for one record, index their columns")
        return Records(self.partition, self.data, self.table[:, rows])

    def __repr__(self) -> str:
        return f"<{self.count} records of {self.partition}>"


def parse(
    partition: Partition,
    data: memoryview,
    offset: cython.longlong,
    room: cython.longlong,
    aborted: Any = None,
) -> tuple[Records, int, int]:
    """The records from `offset` on, the offset to fetch next, and the bytes that they take.

    It stops before a batch that is cut off or damaged, and once `room` bytes are expanded.
    `BatchError` means that it could not get past `offset`. `aborted` lists the transactions whose
    records to leave out, as the response gives them.
    """
    scan: _Scan = _Scan(data)
    return _read(scan, partition, offset, room, aborted), scan.next_offset, scan.plain_size


def parse_pushed(
    partition: Partition,
    data: memoryview,
    offset: cython.longlong,
    room: cython.longlong,
    aborted: Any = None,
) -> tuple[Records, int, int, bool]:
    """As `parse`, and whether it came to the end of the data."""
    scan: _Scan = _Scan(data)
    records = _read(scan, partition, offset, room, aborted)
    return records, scan.next_offset, scan.plain_size, scan.is_whole


@cython.cfunc
def _read(
    scan: _Scan, partition: Any, offset: cython.longlong, room: cython.longlong, aborted: Any
) -> Records:
    scan.next_offset = offset
    try:
        scan.check_batches(room)
    except BatchError:
        if scan.next_offset == offset:
            raise
    plain = scan.data if scan.expanded is None else scan.expanded[: scan.plain_size]
    cells = allocate(6 * 8 * scan.count)
    count = scan.index(plain, cells, offset, _Aborts(aborted) if aborted else None)
    table = _ndarray((6, count), _INT64, cells, 0, (8 * scan.count, 8))
    return Records(partition, plain, table)


@cython.final
@cython.cclass
class _Aborts:
    """Follows aborted transactions through a run of batches."""

    # First offsets and producers, the next to begin last.
    coming: list[tuple[int, int]]
    producers: set[int]

    def __init__(self, aborted: Any) -> None:
        self.coming = sorted([(each.first_offset, each.producer_id) for each in aborted])
        self.coming.reverse()
        self.producers = set()

    @cython.cfunc
    def covers(self, header: fmt.Pointer) -> cython.bint:
        attributes: cython.int = fmt.load16(header + fmt.ATTRIBUTES_AT)
        if not attributes & fmt.TRANSACTIONAL_BIT:
            return False
        while self.coming and self.coming[-1][0] < _end_offset(header):
            self.producers.add(self.coming.pop()[1])
        producer = fmt.load64(header + fmt.PRODUCER_ID_AT)
        if attributes & fmt.CONTROL_BIT:
            self.producers.discard(producer)
        return producer in self.producers


@cython.final
@cython.cclass
class _Scan:
    """Two passes: one to check and expand the batches, and one to note where records lie."""

    data: Any
    held: fmt.Held
    start: fmt.Pointer
    # From the first compressed batch on, a copy of all the batches, with their records expanded.
    expanded: Any
    plain_size: cython.longlong
    count: cython.longlong
    next_offset: cython.longlong
    is_whole: cython.bint

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.start = fmt.hold(data, cython.address(self.held), False)

    def __dealloc__(self) -> None:
        fmt.release(cython.address(self.held))

    @cython.cfunc
    def check_batches(self, room: cython.longlong) -> None:
        position: cython.longlong = 0
        first: cython.longlong = self.next_offset
        while self.held.len - position > fmt.MAGIC_AT:
            header: fmt.Pointer = self.start + position
            size: cython.longlong = fmt.load32(header + fmt.LENGTH_AT)
            size += fmt.LEADER_EPOCH_AT
            if size > self.held.len - position:
                break
            if self.expanded is not None and self.plain_size >= room and self.next_offset > first:
                break
            if not _is_sound(header, size):
                check_crc(self.data, position)  # It says what is wrong.
            count: cython.longlong = fmt.load32(header + fmt.COUNT_AT)
            codec: cython.int = fmt.load16(header + fmt.ATTRIBUTES_AT) & fmt.CODEC_BITS
            plain: cython.longlong = size
            if self.expanded is not None or (codec and count):
                plain = self.copy(position, size, codec if count else 0)
            if not 0 <= count <= (plain - fmt.RECORDS_AT) // _SMALLEST_RECORD:
                raise _malformed(header)
            self.plain_size += plain
            self.count += count
            self.next_offset = max(self.next_offset, _end_offset(header))
            position += size
        self.is_whole = position == self.held.len

    @cython.cfunc
    def copy(
        self, position: cython.longlong, size: cython.longlong, codec: cython.int
    ) -> cython.longlong:
        """Append a batch to `expanded`, and return its size there."""
        records = self.data[position + fmt.RECORDS_AT : position + size]
        if codec:
            records = decompress(codec, records, LARGEST_EXPANDED).cast("B")
        plain: cython.longlong = fmt.RECORDS_AT + len(records)
        end: cython.longlong = self.plain_size + plain
        if self.expanded is None or end > len(self.expanded):
            # The rest will probably expand as this one did.
            rest: cython.longlong = (self.held.len - position - size) * plain // size
            larger = allocate(end + min(rest + rest // 8, max(end, 8 << 20)))
            so_far = self.data if self.expanded is None else self.expanded
            larger[: self.plain_size] = so_far[: self.plain_size]
            self.expanded = larger
        self.expanded[self.plain_size + fmt.RECORDS_AT : end] = records
        held = cython.declare(fmt.Held)
        header: fmt.Pointer = fmt.hold(self.expanded, cython.address(held), True) + self.plain_size
        memcpy(header, self.start + position, fmt.RECORDS_AT)
        fmt.store32(header + fmt.LENGTH_AT, plain - fmt.LEADER_EPOCH_AT)
        fmt.release(cython.address(held))
        return plain

    @cython.cfunc
    def index(
        self, plain: Any, cells: Any, first: cython.longlong, aborts: _Aborts | None
    ) -> cython.longlong:
        """Fill the table, and return how many records it has."""
        held = cython.declare(fmt.Held)
        # The caller keeps both alive.
        start: fmt.Pointer = fmt.hold(plain, cython.address(held), False)
        fmt.release(cython.address(held))
        table = cython.cast(cython.p_longlong, fmt.hold(cells, cython.address(held), True))
        fmt.release(cython.address(held))
        filled: cython.longlong = 0
        wanted: cython.longlong = first
        header: fmt.Pointer = start
        while header < start + self.plain_size:
            added: cython.longlong = 0
            if aborts is None or not aborts.covers(header):
                added = _index_batch(start, header, table + filled, self.count, wanted)
            if added < 0:
                if wanted == first:
                    raise _malformed(header)
                self.next_offset, self.is_whole = wanted, False
                break
            filled += added
            wanted = max(wanted, _end_offset(header))
            header = _end_of(header)
        return filled


@cython.cfunc
def _index_batch(
    start: fmt.Pointer,
    header: fmt.Pointer,
    table: cython.p_longlong,
    width: cython.longlong,
    wanted: cython.longlong,
) -> cython.longlong:
    """How many records from the offset `wanted` on it has noted, or -1 if one is malformed."""
    attributes: cython.int = fmt.load16(header + fmt.ATTRIBUTES_AT)
    count: cython.int = fmt.load32(header + fmt.COUNT_AT)
    if attributes & fmt.CONTROL_BIT or not count:
        return 0
    base_offset: cython.longlong = fmt.load64(header + fmt.BASE_OFFSET_AT)
    last_delta: cython.longlong = fmt.load32(header + fmt.LAST_DELTA_AT)
    base_time: cython.longlong = fmt.load64(header + fmt.BASE_TIMESTAMP_AT)
    max_time: cython.longlong = fmt.load64(header + fmt.MAX_TIMESTAMP_AT)
    end: fmt.Pointer = _end_of(header)
    record = cython.declare(fmt.RecordSpan)
    shape = cython.declare(shapes.Shape)
    shapes.begin(cython.address(shape), cython.address(record), header + fmt.RECORDS_AT)
    previous: cython.longlong = -1
    row: cython.longlong = 0
    for _ in range(count):
        if not shapes.next_record(cython.address(shape), cython.address(record), end):
            return -1
        if not previous < record.offset_delta <= last_delta:
            return -1
        previous = record.offset_delta
        if base_offset + previous >= wanted:
            table[row] = base_offset + previous
            table[width + row] = max_time
            if not attributes & fmt.APPEND_TIME_BIT:
                table[width + row] = fmt.wrapping_add(base_time, record.timestamp_delta)
            table[2 * width + row] = record.key - start
            table[3 * width + row] = record.key_size
            table[4 * width + row] = record.value - start
            table[5 * width + row] = record.value_size
            row += 1
    return row if record.end == end else -1


@cython.cfunc
def _is_sound(header: fmt.Pointer, size: cython.longlong) -> cython.bint:
    if size < fmt.RECORDS_AT or header[fmt.MAGIC_AT] != fmt.MAGIC:
        return False
    base: cython.longlong = fmt.load64(header + fmt.BASE_OFFSET_AT)
    stored: cython.uint = fmt.load32(header + fmt.CRC_AT)
    is_placed: cython.bint = 0 <= base < _FAR_OFFSET and fmt.load32(header + fmt.LAST_DELTA_AT) >= 0
    return is_placed and stored == checksum_of(header, size)


@cython.cfunc
def _end_of(header: fmt.Pointer) -> fmt.Pointer:
    return header + fmt.LEADER_EPOCH_AT + fmt.load32(header + fmt.LENGTH_AT)


@cython.cfunc
def _end_offset(header: fmt.Pointer) -> cython.longlong:
    """Compaction may have taken the last records, but the header still counts them."""
    base: cython.longlong = fmt.load64(header + fmt.BASE_OFFSET_AT)
    last_delta: cython.longlong = fmt.load32(header + fmt.LAST_DELTA_AT)
    return base + last_delta + 1


@cython.cfunc
def _malformed(header: fmt.Pointer) -> BatchError:
    offset = fmt.load64(header + fmt.BASE_OFFSET_AT)
    return BatchError(ErrorCode.CORRUPT_MESSAGE, f"the batch at {offset} has a malformed record")
