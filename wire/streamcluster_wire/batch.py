# cython: language_level=3, binding=False, auto_pickle=False
"""Checks record batches and patches their headers, in place. Runs only compiled."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import cython.cimports.streamcluster_wire.batch_format as fmt
import cython.cimports.streamcluster_wire.shapes as shapes
from cython.cimports.libc.stdint import INT64_MAX
from cython.cimports.streamcluster_wire.checksum import checksum_of

from streamcluster_wire.compression import decompress
from streamcluster_wire.errors import BatchError, ErrorCode, RecordsError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

HEADER_SIZE: int = fmt.RECORDS_AT
# A refusal names no more records than this, since each costs far more in the reply than it did.
MAX_RECORD_ERRORS = 100


@cython.final
@cython.cclass
class BatchInfo:
    """A batch's header, as it stood when it was read."""

    base_offset = cython.declare(cython.longlong, visibility="readonly")
    last_offset = cython.declare(cython.longlong, visibility="readonly")
    # In bytes, header included.
    size = cython.declare(cython.longlong, visibility="readonly")
    leader_epoch = cython.declare(cython.int, visibility="readonly")
    attributes = cython.declare(cython.int, visibility="readonly")
    record_count = cython.declare(cython.int, visibility="readonly")
    # How many offsets the batch takes up: more than its records, once it is compacted.
    offset_span = cython.declare(cython.longlong, visibility="readonly")
    base_timestamp = cython.declare(cython.longlong, visibility="readonly")
    max_timestamp = cython.declare(cython.longlong, visibility="readonly")
    producer_id = cython.declare(cython.longlong, visibility="readonly")
    producer_epoch = cython.declare(cython.int, visibility="readonly")
    base_sequence = cython.declare(cython.int, visibility="readonly")
    compression = cython.declare(cython.int, visibility="readonly")
    is_transactional = cython.declare(cython.bint, visibility="readonly")
    is_control = cython.declare(cython.bint, visibility="readonly")
    # These three are known only if the whole batch was there to be read.
    is_marker = cython.declare(cython.bint, visibility="readonly")
    is_commit = cython.declare(cython.bint, visibility="readonly")
    coordinator_epoch = cython.declare(cython.int, visibility="readonly")
    # Known only to `validate_produced`. Records that have no timestamp do not count.
    min_timestamp = cython.declare(cython.longlong, visibility="readonly")

    def __repr__(self) -> str:
        return f"<batch of {self.size} bytes at offsets {self.base_offset}..{self.last_offset}>"


def read_header(buffer: ReadableBuffer, position: cython.Py_ssize_t = 0) -> BatchInfo:
    """Read the header at `position`. The records need not follow: compare `size` to know."""
    held = cython.declare(fmt.Held)
    data: fmt.Pointer = fmt.hold(buffer, cython.address(held), False)
    try:
        return _read_header(data, held.len, position)
    finally:
        fmt.release(cython.address(held))


def check_crc(buffer: ReadableBuffer, position: cython.Py_ssize_t = 0) -> BatchInfo:
    """Check that a whole, undamaged batch lies at `position`. It may have been compacted."""
    held = cython.declare(fmt.Held)
    data: fmt.Pointer = fmt.hold(buffer, cython.address(held), False)
    try:
        info: BatchInfo = _read_header(data, held.len, position)
        _require_whole(info, held.len - position)
        _require_checksum(data + position, info)
        if info.offset_span < 1 or info.base_offset > INT64_MAX - info.offset_span:
            raise _corrupt(f"a batch claims {info.offset_span} offsets from {info.base_offset}")
        return info
    finally:
        fmt.release(cython.address(held))


def validate_produced(
    view: WriteableBuffer, require_keys: cython.bint, max_decompressed: cython.Py_ssize_t
) -> BatchInfo:
    """Check all that a client sent for one partition, and mend its largest timestamp."""
    held = cython.declare(fmt.Held)
    data: fmt.Pointer = fmt.hold(view, cython.address(held), True)
    try:
        info: BatchInfo = _read_sole_header(data, held.len)
        _require_checksum(data, info)
        _require_client_header(info)
        newest: cython.longlong
        if info.compression:
            newest = _check_compressed(view, info, require_keys, max_decompressed)
        else:
            newest = _check_records(data + fmt.RECORDS_AT, data + info.size, info, require_keys)
        # Only a broker may say that a time is its own.
        if newest != info.max_timestamp or info.attributes & fmt.APPEND_TIME_BIT:
            _set_timestamp(data, info, info.attributes & ~fmt.APPEND_TIME_BIT, newest)
        return info
    finally:
        fmt.release(cython.address(held))


def stamp(view: WriteableBuffer, base_offset: cython.longlong, leader_epoch: cython.int) -> None:
    """Give a batch its place in the log. Neither field is under the checksum."""
    held = cython.declare(fmt.Held)
    data: fmt.Pointer = fmt.hold(view, cython.address(held), True)
    try:
        _require_header(held.len, 0)
        fmt.store64(data + fmt.BASE_OFFSET_AT, base_offset)
        fmt.store32(data + fmt.LEADER_EPOCH_AT, leader_epoch)
    finally:
        fmt.release(cython.address(held))


def stamp_append_time(view: WriteableBuffer, ms: cython.longlong) -> BatchInfo:
    """Make `ms` the time of every record, for a topic that uses LogAppendTime."""
    held = cython.declare(fmt.Held)
    data: fmt.Pointer = fmt.hold(view, cython.address(held), True)
    try:
        info: BatchInfo = _read_header(data, held.len, 0)
        _require_whole(info, held.len)
        _set_timestamp(data, info, info.attributes | fmt.APPEND_TIME_BIT, ms)
        return info
    finally:
        fmt.release(cython.address(held))


def stamp_transactional(view: WriteableBuffer, control: cython.bint = False) -> None:
    """Make a batch part of its producer's transaction."""
    held = cython.declare(fmt.Held)
    data: fmt.Pointer = fmt.hold(view, cython.address(held), True)
    try:
        info: BatchInfo = _read_header(data, held.len, 0)
        _require_whole(info, held.len)
        bits: cython.int = fmt.TRANSACTIONAL_BIT | (fmt.CONTROL_BIT if control else 0)
        _set_timestamp(data, info, info.attributes | bits, info.max_timestamp)
    finally:
        fmt.release(cython.address(held))


def timestamps_outside(
    view: ReadableBuffer, earliest: cython.longlong, latest: cython.longlong, limit: int
) -> list[tuple[int, int]]:
    """The index and timestamp of the first records out of range, in a validated batch."""
    info: BatchInfo = read_header(view)
    records = memoryview(view)[HEADER_SIZE:]
    if info.compression:
        records = decompress(info.compression, records, limit)
    found: list[tuple[int, int]] = []
    held = cython.declare(fmt.Held)
    record = cython.declare(fmt.RecordSpan)
    record.end = fmt.hold(records, cython.address(held), False)
    end: fmt.Pointer = record.end + held.len
    try:
        while fmt.next_record(cython.address(record), end):
            ms: cython.longlong = fmt.wrapping_add(info.base_timestamp, record.timestamp_delta)
            if ms != -1 and not earliest <= ms <= latest:
                found.append((record.offset_delta, ms))
                if len(found) == MAX_RECORD_ERRORS:
                    break
        return found
    finally:
        fmt.release(cython.address(held))


@cython.cfunc
def _corrupt(reason: str) -> BatchError:
    return BatchError(ErrorCode.CORRUPT_MESSAGE, reason)


@cython.cfunc
def _invalid(reason: str) -> BatchError:
    return BatchError(ErrorCode.INVALID_RECORD, reason)


@cython.cfunc
def _require_header(size: cython.Py_ssize_t, position: cython.Py_ssize_t) -> None:
    if position < 0 or position > size - fmt.RECORDS_AT:
        raise _corrupt(f"no whole batch header at byte {position} of {size}")


@cython.cfunc
def _require_whole(info: BatchInfo, available: cython.Py_ssize_t) -> None:
    if info.size > available:
        raise _corrupt(f"a batch of {info.size} bytes is cut off after {available}")


@cython.cfunc
def _read_header(
    data: fmt.Pointer, size: cython.Py_ssize_t, position: cython.Py_ssize_t
) -> BatchInfo:
    _require_header(size, position)
    data += position
    if data[fmt.MAGIC_AT] != fmt.MAGIC:
        raise _corrupt(f"unknown batch format {data[fmt.MAGIC_AT]:d}")
    info: BatchInfo = BatchInfo.__new__(BatchInfo)
    info.size = fmt.wrapping_add(fmt.load32(data + fmt.LENGTH_AT), fmt.LEADER_EPOCH_AT)
    if info.size < fmt.RECORDS_AT:
        raise _corrupt(f"a batch claims {info.size} bytes, fewer than its header")
    last_delta: cython.longlong = fmt.load32(data + fmt.LAST_DELTA_AT)
    info.base_offset = fmt.load64(data + fmt.BASE_OFFSET_AT)
    info.last_offset = fmt.wrapping_add(info.base_offset, last_delta)
    info.offset_span = last_delta + 1
    info.leader_epoch = fmt.load32(data + fmt.LEADER_EPOCH_AT)
    info.attributes = fmt.load16(data + fmt.ATTRIBUTES_AT)
    info.record_count = fmt.load32(data + fmt.COUNT_AT)
    info.base_timestamp = fmt.load64(data + fmt.BASE_TIMESTAMP_AT)
    info.max_timestamp = fmt.load64(data + fmt.MAX_TIMESTAMP_AT)
    info.producer_id = fmt.load64(data + fmt.PRODUCER_ID_AT)
    info.producer_epoch = fmt.load16(data + fmt.PRODUCER_EPOCH_AT)
    info.base_sequence = fmt.load32(data + fmt.BASE_SEQUENCE_AT)
    info.compression = info.attributes & fmt.CODEC_BITS
    info.is_transactional = info.attributes & fmt.TRANSACTIONAL_BIT != 0
    info.is_control = info.attributes & fmt.CONTROL_BIT != 0
    info.coordinator_epoch = -1
    if info.is_control and not info.compression and info.size <= size - position:
        _read_marker(data, info)
    return info


@cython.cfunc
def _read_marker(data: fmt.Pointer, info: BatchInfo) -> None:
    record = cython.declare(fmt.RecordSpan)
    record.end = data + fmt.RECORDS_AT
    if not fmt.next_record(cython.address(record), data + info.size):
        return
    # After a version, the key has the kind of control record and the value the epoch.
    if record.key_size >= 4 and record.value_size >= 6 and 0 <= fmt.load16(record.key + 2) <= 1:
        info.is_marker = True
        info.is_commit = fmt.load16(record.key + 2)
        info.coordinator_epoch = fmt.load32(record.value + 2)


@cython.cfunc
def _read_sole_header(data: fmt.Pointer, size: cython.Py_ssize_t) -> BatchInfo:
    # Like Kafka, this calls a batch corrupt only if all the bytes that it claims are there.
    if size < fmt.LEADER_EPOCH_AT or fmt.load32(data + fmt.LENGTH_AT) > size - fmt.LEADER_EPOCH_AT:
        raise _invalid(f"the {size} bytes sent for a partition are not a whole batch")
    # The older formats have shorter headers, with the magic byte in the same place.
    if size > fmt.MAGIC_AT and data[fmt.MAGIC_AT] < fmt.MAGIC:
        raise _invalid(f"batch format {data[fmt.MAGIC_AT]:d} is obsolete; only 2 is accepted")
    info: BatchInfo = _read_header(data, size, 0)
    if info.size < size:
        raise _invalid("a produce request may have only one batch for each partition")
    return info


@cython.cfunc
def _require_checksum(data: fmt.Pointer, info: BatchInfo) -> None:
    stored: cython.uint = fmt.load32(data + fmt.CRC_AT)
    computed: cython.uint = checksum_of(data, info.size)
    if stored != computed:
        raise _corrupt(f"a batch has the checksum {computed:08x} but claims {stored:08x}")


@cython.cfunc
def _require_client_header(info: BatchInfo) -> None:
    if info.record_count <= 0 or info.record_count != info.offset_span:
        raise _invalid(f"a batch claims {info.record_count} records in {info.offset_span} offsets")
    if info.base_offset:
        raise _invalid(f"a client's batch begins at offset 0, not {info.base_offset}")
    if info.is_control:
        raise _invalid("a client may not write control records")
    if info.producer_id >= 0 and info.base_sequence < 0:
        raise _invalid(f"producer {info.producer_id} sent the sequence {info.base_sequence}")
    if info.is_transactional and info.producer_id < 0:
        raise _invalid("a transactional batch names no producer")


@cython.cfunc
def _check_compressed(
    view: ReadableBuffer, info: BatchInfo, require_keys: cython.bint, limit: cython.Py_ssize_t
) -> cython.longlong:
    records = decompress(info.compression, memoryview(view)[HEADER_SIZE:], limit)
    held = cython.declare(fmt.Held)
    data: fmt.Pointer = fmt.hold(records, cython.address(held), False)
    try:
        return _check_records(data, data + held.len, info, require_keys)
    finally:
        fmt.release(cython.address(held))


@cython.cfunc
def _check_records(
    start: fmt.Pointer, end: fmt.Pointer, info: BatchInfo, require_keys: cython.bint
) -> cython.longlong:
    """Returns the largest timestamp, and notes the smallest."""
    record = cython.declare(fmt.RecordSpan)
    shape = cython.declare(shapes.Shape)
    shapes.begin(cython.address(shape), cython.address(record), start)
    newest: cython.longlong = -1
    oldest: cython.longlong = INT64_MAX
    keyless: list[tuple[int, str]] | None = None
    index: cython.int
    for index in range(info.record_count):
        if not shapes.next_record(cython.address(shape), cython.address(record), end):
            raise _invalid(f"record {index} of {info.record_count} is missing or malformed")
        if record.offset_delta != index:
            raise _invalid(f"record {index} has the offset delta {record.offset_delta}")
        if require_keys and record.key_size < 0:
            keyless = keyless or []
            keyless.append((index, f"record {index} has no key, which a compacted topic needs"))
            if len(keyless) == MAX_RECORD_ERRORS:
                break
        ms: cython.longlong = fmt.wrapping_add(info.base_timestamp, record.timestamp_delta)
        newest = max(newest, ms)
        if ms < oldest and ms != -1:
            oldest = ms
    if keyless is not None:
        raise RecordsError(ErrorCode.INVALID_RECORD, keyless)
    info.min_timestamp = oldest
    if record.end != end:
        raise _invalid(f"a batch holds more than the {info.record_count} records that it claims")
    return newest


@cython.cfunc
def _set_timestamp(
    data: fmt.Pointer, info: BatchInfo, attributes: cython.int, ms: cython.longlong
) -> None:
    info.attributes = attributes
    info.max_timestamp = ms
    fmt.store16(data + fmt.ATTRIBUTES_AT, attributes)
    fmt.store64(data + fmt.MAX_TIMESTAMP_AT, ms)
    fmt.store32(data + fmt.CRC_AT, checksum_of(data, info.size))
