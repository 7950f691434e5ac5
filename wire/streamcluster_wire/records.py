# cython: language_level=3, binding=False, auto_pickle=False
"""Builds, reads and compacts the records in batches. Runs only compiled, on any thread.

Whatever reads a batch checks its checksum first, so damage raises `BatchError` and is never
copied under a fresh checksum.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import cython
import cython.cimports.streamcluster_wire.batch_format as fmt
import cython.cimports.streamcluster_wire.key_table as keys
from crc32c import crc32c
from cython.cimports.cpython.bytearray import PyByteArray_AS_STRING
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy

from streamcluster_wire.batch import HEADER_SIZE, BatchInfo, check_crc
from streamcluster_wire.compression import compress, compress_in_haste, decompress
from streamcluster_wire.errors import BatchError, ErrorCode

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# A slot of 24 bytes, in a table that is three quarters full at most.
KEY_BYTES = 32
# A loop over more records than this lets go of the GIL.
_LONG_BYTES = 16 * 1024
_DELETE_HORIZON_BIT = 0x40
# The format's own limit. A stored batch passed a tighter one when it was produced.
_LARGEST_BATCH = 2**31 - 1


class Record(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


def build_batch(
    records: Sequence[tuple[bytes | None, bytes | None]],
    timestamp_ms: cython.longlong,
    *,
    compression: cython.int = 0,
    producer_id: cython.longlong = -1,
    producer_epoch: cython.short = -1,
    base_sequence: cython.int = -1,
) -> bytearray:
    """One batch of (key, value) pairs, at offset 0, all with the same timestamp."""
    # A private copy, so that the sizes counted are the sizes written.
    pairs = [(_frozen(key), _frozen(value)) for key, value in records]
    if not pairs:
        raise ValueError("a batch needs at least one record")
    batch = _lay_out(pairs)
    header: fmt.Pointer = _start_of(batch)
    fmt.store32(header + fmt.LEADER_EPOCH_AT, -1)
    header[fmt.MAGIC_AT] = fmt.MAGIC
    fmt.store16(header + fmt.ATTRIBUTES_AT, compression)
    fmt.store32(header + fmt.LAST_DELTA_AT, len(pairs) - 1)
    fmt.store64(header + fmt.BASE_TIMESTAMP_AT, timestamp_ms)
    fmt.store64(header + fmt.MAX_TIMESTAMP_AT, timestamp_ms)
    fmt.store64(header + fmt.PRODUCER_ID_AT, producer_id)
    fmt.store16(header + fmt.PRODUCER_EPOCH_AT, producer_epoch)
    fmt.store32(header + fmt.BASE_SEQUENCE_AT, base_sequence)
    if not compression:
        return _seal(batch, b"", len(pairs), 0)
    packed = compress(compression, memoryview(batch)[HEADER_SIZE:])
    return _seal(batch[:HEADER_SIZE], packed, len(pairs), compression)


def read_records(buffer: ReadableBuffer) -> list[Record]:
    """The records of a run of whole batches. Control batches hold none of the user's."""
    view = memoryview(buffer)
    records: list[Record] = []
    position: cython.Py_ssize_t = 0
    while position < len(view):
        cursor: _Cursor = _Cursor(view[position:])
        position += cursor.info.size
        if cursor.info.is_control:
            continue
        while cursor.advance():
            fields = (cursor.offset, cursor.timestamp, cursor.key(), cursor.value())
            records.append(tuple.__new__(Record, fields))  # Record's own __new__ is not compiled.
    return records


def find_timestamp(batch: ReadableBuffer, target: cython.longlong) -> tuple[int, int] | None:
    """The offset and timestamp of the first record whose timestamp is `target` or later."""
    cursor: _Cursor = _Cursor(batch)
    while cursor.advance():
        if cursor.timestamp >= target:
            return cursor.offset, cursor.timestamp
    return None


def largest_record(batch: ReadableBuffer) -> int:
    """Its size once decompressed, without the number that gives that size."""
    cursor: _Cursor = _Cursor(batch)
    largest: cython.longlong = 0
    size = cython.declare(int64_t)
    while cursor.advance():
        fmt.read_varint(cursor.record.start, cursor.limit, 32, cython.address(size))
        largest = max(largest, size)
    return largest


def recompress(batch: ReadableBuffer, codec: cython.int, limit: int = 2**31) -> bytearray:
    """The same batch under another codec. May raise `BatchError` if that passes `limit` bytes."""
    cursor: _Cursor = _Cursor(batch)
    records = compress_in_haste(codec, cursor.records, limit)
    return _seal(bytearray(memoryview(batch)[:HEADER_SIZE]), records, cursor.remaining, codec)


def emptied(batch: ReadableBuffer) -> bytearray:
    """Only the header, since a producer's next sequence is worked out from it."""
    check_crc(batch)
    return _seal(bytearray(memoryview(batch)[:HEADER_SIZE]), b"", 0, 0)


def delete_horizon(info: BatchInfo) -> int | None:
    """The time from which a marker may be removed, if compaction has set one."""
    return info.base_timestamp if info.attributes & _DELETE_HORIZON_BIT else None


def with_delete_horizon(marker: ReadableBuffer, ms: cython.longlong) -> bytearray:
    """As in Kafka it takes the base timestamp's place, and the record keeps its own time."""
    cursor: _Cursor = _Cursor(marker)
    if cursor.remaining != 1 or not cursor.advance():
        raise cursor.malformed()
    ignored = cython.declare(int64_t)
    at: fmt.Pointer = fmt.read_varint(
        cursor.record.start, cursor.limit, 32, cython.address(ignored)
    )
    rest: fmt.Pointer = fmt.read_varint(at + 1, cursor.limit, 64, cython.address(ignored))
    rest_size: cython.Py_ssize_t = cursor.record.end - rest
    delta: cython.longlong = fmt.wrapping_add(cursor.timestamp, -ms)
    size: cython.Py_ssize_t = 1 + fmt.varint_size(delta) + rest_size
    record = bytearray(fmt.varint_size(size) + size)
    at = fmt.write_varint(fmt.write_varint(_start_of(record), size) + 1, delta)
    memcpy(at, rest, rest_size)
    header = bytearray(memoryview(marker)[:HEADER_SIZE])
    fmt.store16(_start_of(header) + fmt.ATTRIBUTES_AT, cursor.info.attributes | _DELETE_HORIZON_BIT)
    fmt.store64(_start_of(header) + fmt.BASE_TIMESTAMP_AT, ms)
    return _seal(header, record, 1, 0)


@cython.final
@cython.cclass
class KeyMap:
    """The latest offset of up to `capacity` keys, in KEY_BYTES each. For one thread at a time."""

    table: keys.Table

    def __init__(self, capacity: cython.Py_ssize_t, secret: bytes) -> None:
        if capacity < 1 or len(secret) != 16 or self.table.size:
            raise ValueError("a map is made once, with room for a key and a secret of 16 bytes")
        size: cython.Py_ssize_t = capacity + capacity // 3 + 1
        self.table.slots = cython.cast(
            cython.pointer(keys.Slot), calloc(size, cython.sizeof(keys.Slot))
        )
        if not self.table.slots:
            raise MemoryError(f"no room for {capacity} keys")
        self.table.size, self.table.capacity = size, capacity
        self.table.secret[0] = keys.little_endian(_bytes_of(secret), 8)
        self.table.secret[1] = keys.little_endian(_bytes_of(secret) + 8, 8)

    def __dealloc__(self) -> None:
        free(self.table.slots)

    def __len__(self) -> int:
        return int(self.table.count)

    @property
    def purged_to(self) -> int:
        """The offset after the last tombstone that `retain` has dropped for its age."""
        return int(self.table.purged_to)

    @property
    def tombstones_to(self) -> int:
        """The offset after the last tombstone that `retain` has kept."""
        return int(self.table.tombstones_to)

    def forget_purges(self) -> None:
        self.table.purged_to = 0

    def digest(self, key: bytes) -> tuple[int, int]:
        slot = cython.declare(keys.Slot)
        keys.digest(cython.address(self.table), _bytes_of(key), len(key), cython.address(slot))
        return slot.low, slot.high

    def note(self, batch: ReadableBuffer, first: cython.longlong = 0) -> int:
        """Note the keys from `first` on. Returns the batch's end, or the first offset left out."""
        cursor: _Cursor = _Cursor(batch)
        walk: keys.Walk = cursor.walk()
        table: keys.TablePointer = cython.address(self.table)
        outcome: cython.int
        if cursor.held.len < _LONG_BYTES:
            outcome = keys.note_records(table, cython.address(walk), first)
        else:
            with cython.nogil:
                outcome = keys.note_records(table, cython.address(walk), first)
        if outcome == keys.MALFORMED:
            raise cursor.malformed()
        if outcome == keys.FULL:
            return int(fmt.wrapping_add(walk.base_offset, walk.record.offset_delta))
        return cursor.info.last_offset + 1

    def retain(self, batch: ReadableBuffer, horizon: cython.longlong = 0) -> bytearray | None:
        """The batch without what is superseded and tombstones below `horizon`; None if the same.

        Records without a key stay, and so do the batch's offsets and producer fields.
        """
        cursor: _Cursor = _Cursor(batch)
        if cursor.info.is_control:
            return None
        walk: keys.Walk = cursor.walk()
        table: keys.TablePointer = cython.address(self.table)
        survivors: bytes = PyBytes_FromStringAndSize(cython.NULL, cursor.held.len)
        kept = cython.declare(keys.Kept)
        kept.end, kept.count, kept.newest_delta = _bytes_of(survivors), 0, 0
        outcome: cython.int
        if cursor.held.len < _LONG_BYTES:
            outcome = keys.keep_records(table, cython.address(walk), horizon, cython.address(kept))
        else:
            with cython.nogil:
                outcome = keys.keep_records(
                    table, cython.address(walk), horizon, cython.address(kept)
                )
        if outcome == keys.MALFORMED:
            raise cursor.malformed()
        if kept.count == cursor.remaining:
            return None
        header = bytearray(memoryview(batch)[:HEADER_SIZE])
        if not kept.count:
            return _seal(header, b"", 0, 0)  # An empty batch names no codec, as in Kafka.
        if not cursor.has_append_time:
            newest = fmt.wrapping_add(cursor.base_timestamp, kept.newest_delta)
            fmt.store64(_start_of(header) + fmt.MAX_TIMESTAMP_AT, newest)
        codec = cursor.info.compression
        records = memoryview(survivors)[: kept.end - _bytes_of(survivors)]
        return _seal(header, compress(codec, records), kept.count, codec)


@cython.final
@cython.cclass
class _Cursor:
    """Steps through one batch. It may read the thread's scratch space: use one at a time."""

    info: BatchInfo
    records: memoryview
    held: fmt.Held
    limit: fmt.Pointer
    remaining: cython.int
    base_offset: cython.longlong
    base_timestamp: cython.longlong
    has_append_time: cython.bint
    record: fmt.RecordSpan
    offset: cython.longlong
    timestamp: cython.longlong

    def __init__(self, batch: ReadableBuffer) -> None:
        info = self.info = check_crc(batch)
        records = memoryview(batch)[HEADER_SIZE : info.size]
        if info.compression and info.record_count:
            records = decompress(info.compression, records, _LARGEST_BATCH)
        self.records = records
        self.record.end = fmt.hold(records, cython.address(self.held), False)
        self.limit = self.record.end + self.held.len
        self.remaining = info.record_count
        self.base_offset = info.base_offset
        self.base_timestamp = info.base_timestamp
        self.has_append_time = info.attributes & fmt.APPEND_TIME_BIT
        self.timestamp = info.max_timestamp

    def __dealloc__(self) -> None:
        fmt.release(cython.address(self.held))

    @cython.cfunc
    def advance(self) -> cython.bint:
        if self.remaining == 0:
            return False
        if self.remaining < 0 or not fmt.next_record(cython.address(self.record), self.limit):
            raise self.malformed()
        self.remaining -= 1
        self.offset = fmt.wrapping_add(self.base_offset, self.record.offset_delta)
        if not self.has_append_time:
            self.timestamp = fmt.wrapping_add(self.base_timestamp, self.record.timestamp_delta)
        return True

    @cython.cfunc
    def key(self) -> bytes | None:
        return _copy(self.record.key, self.record.key_size)

    @cython.cfunc
    def value(self) -> bytes | None:
        return _copy(self.record.value, self.record.value_size)

    @cython.cfunc
    def walk(self) -> keys.Walk:
        """For a loop without the GIL. A control batch holds none of the user's records."""
        walk = cython.declare(keys.Walk)
        walk.record, walk.limit, walk.base_offset = self.record, self.limit, self.base_offset
        walk.remaining = 0 if self.info.is_control else self.remaining
        return walk

    @cython.cfunc
    def malformed(self) -> BatchError:
        reason = f"the batch at offset {self.base_offset} has a malformed record"
        return BatchError(ErrorCode.CORRUPT_MESSAGE, reason)


@cython.cfunc
def _copy(data: fmt.Pointer, size: cython.Py_ssize_t) -> bytes | None:
    return None if size < 0 else PyBytes_FromStringAndSize(cython.cast(cython.p_char, data), size)


@cython.cfunc
def _frozen(field: ReadableBuffer | None) -> bytes | None:
    return field if field is None or type(field) is bytes else bytes(memoryview(field))


@cython.cfunc
def _start_of(batch: bytearray) -> fmt.Pointer:
    return cython.cast(fmt.Pointer, PyByteArray_AS_STRING(batch))


@cython.cfunc
def _bytes_of(data: bytes) -> fmt.Pointer:
    return cython.cast(fmt.Pointer, PyBytes_AS_STRING(data))


@cython.cfunc
def _field_size(field: bytes | None) -> cython.longlong:
    size: cython.longlong = 1 if field is None else fmt.varint_size(len(field)) + len(field)
    return size


@cython.cfunc
def _record_size(index: cython.int, key: bytes | None, value: bytes | None) -> cython.longlong:
    # Attributes, timestamp delta and header count take a byte each.
    size: cython.longlong = 3 + fmt.varint_size(index) + _field_size(key) + _field_size(value)
    return size


@cython.cfunc
def _write_field(at: fmt.Pointer, field: bytes | None) -> fmt.Pointer:
    if field is None:
        return fmt.write_varint(at, -1)
    at = fmt.write_varint(at, len(field))
    memcpy(at, PyBytes_AS_STRING(field), len(field))
    return at + len(field)


@cython.cfunc
def _lay_out(pairs: list[tuple[bytes | None, bytes | None]]) -> bytearray:
    """A zeroed header, then the records. What is zero in a record is stepped over."""
    index: cython.int
    total: cython.longlong = fmt.RECORDS_AT
    for index, (key, value) in enumerate(pairs):
        size: cython.longlong = _record_size(index, key, value)
        total += fmt.varint_size(size) + size
    if total > _LARGEST_BATCH:
        raise BatchError(ErrorCode.MESSAGE_TOO_LARGE, f"{total} bytes do not fit in one batch")
    batch = bytearray(total)
    at: fmt.Pointer = _start_of(batch) + fmt.RECORDS_AT
    for index, (key, value) in enumerate(pairs):
        at = fmt.write_varint(at, _record_size(index, key, value))
        at = fmt.write_varint(at + 2, index)
        at = _write_field(_write_field(at, key), value) + 1
    return batch


@cython.cfunc
def _seal(
    batch: bytearray, records: ReadableBuffer, count: cython.int, codec: cython.int
) -> bytearray:
    """Add records to what `batch` has, then fill in the fields that depend on them."""
    batch += records
    header: fmt.Pointer = _start_of(batch)
    attributes: cython.int = fmt.load16(header + fmt.ATTRIBUTES_AT)
    fmt.store16(header + fmt.ATTRIBUTES_AT, attributes & ~fmt.CODEC_BITS | codec)
    fmt.store32(header + fmt.LENGTH_AT, len(batch) - fmt.LEADER_EPOCH_AT)
    fmt.store32(header + fmt.COUNT_AT, count)
    fmt.store32(header + fmt.CRC_AT, crc32c(memoryview(batch)[fmt.ATTRIBUTES_AT :]))
    return batch
