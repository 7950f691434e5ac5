# cython: language_level=3, binding=False, auto_pickle=False
"""Builds, reads and compacts the records in batches. Runs only compiled, on any thread.

Whatever reads a batch checks its checksum first, so damage raises `BatchError` and is never
copied under a fresh checksum.
"""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

import cython
import cython.cimports.streamcluster_wire.batch_format as fmt
from crc32c import crc32c
from cython.cimports.cpython.bytearray import PyByteArray_AS_STRING
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.string import memcpy

from streamcluster_wire.batch import HEADER_SIZE, BatchInfo, check_crc
from streamcluster_wire.compression import compress, decompress
from streamcluster_wire.errors import BatchError, ErrorCode

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

KEY_DIGEST_SIZE = 16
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
    return _seal(batch, len(pairs), compression)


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


def note_keys(batch: ReadableBuffer, latest: dict[bytes, int]) -> None:
    """Raise each key's entry in `latest`, found by a digest of the key, to its offset here."""
    cursor: _Cursor = _Cursor(batch)
    if cursor.info.is_control:
        return
    while cursor.advance():
        if cursor.record.key_size >= 0:
            digest = cursor.key_digest()
            if latest.get(digest, -1) < cursor.offset:
                latest[digest] = cursor.offset


def retain(batch: ReadableBuffer, latest: dict[bytes, int], drop_tombstones: cython.bint) -> bytes:
    """The batch without the records that `latest` supersedes. Records without a key stay.

    It keeps its offsets and producer fields even with no records left, since a producer's next
    sequence is worked out from them. An empty batch names no codec, as in Kafka.
    """
    cursor: _Cursor = _Cursor(batch)
    original = memoryview(batch)[: cursor.info.size]
    if cursor.info.is_control:
        return bytes(original)
    kept = bytearray(HEADER_SIZE + cursor.held.len)
    kept[:HEADER_SIZE] = original[:HEADER_SIZE]
    header: fmt.Pointer = _start_of(kept)
    size: cython.Py_ssize_t = fmt.RECORDS_AT
    count: cython.int = 0
    newest: cython.longlong = -1
    while cursor.advance():
        if cursor.record.key_size >= 0 and (
            (drop_tombstones and cursor.record.value_size < 0)
            or latest.get(cursor.key_digest(), -1) > cursor.offset
        ):
            continue
        # The deltas count from the header's bases, which stay, so a record is copied as it is.
        memcpy(header + size, cursor.record.start, cursor.record.end - cursor.record.start)
        size += cursor.record.end - cursor.record.start
        count += 1
        newest = max(newest, cursor.timestamp)
    if count == cursor.info.record_count:
        return bytes(original)
    if count:
        fmt.store64(header + fmt.MAX_TIMESTAMP_AT, newest)
    else:
        fmt.store16(header + fmt.ATTRIBUTES_AT, cursor.info.attributes & ~fmt.CODEC_BITS)
    del kept[size:]
    return bytes(_seal(kept, count, cursor.info.compression if count else 0))


@cython.final
@cython.cclass
class _Cursor:
    """Steps through one batch. It may read the thread's scratch space: use one at a time."""

    info: BatchInfo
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
            reason = f"the batch at offset {self.base_offset} has a malformed record"
            raise BatchError(ErrorCode.CORRUPT_MESSAGE, reason)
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
    def key_digest(self) -> bytes:
        # A collision would delete a live record, so the hash must resist chosen keys.
        return blake2b(self.key() or b"", digest_size=KEY_DIGEST_SIZE).digest()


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
def _seal(batch: bytearray, count: cython.int, compression: cython.int) -> bytearray:
    """Compress the records, then fill in the fields that depend on them."""
    if compression:
        batch = batch[:HEADER_SIZE] + compress(compression, memoryview(batch)[HEADER_SIZE:])
    header: fmt.Pointer = _start_of(batch)
    fmt.store32(header + fmt.LENGTH_AT, len(batch) - fmt.LEADER_EPOCH_AT)
    fmt.store32(header + fmt.COUNT_AT, count)
    fmt.store32(header + fmt.CRC_AT, crc32c(memoryview(batch)[fmt.ATTRIBUTES_AT :]))
    return batch
