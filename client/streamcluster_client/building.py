# cython: language_level=3, binding=False, auto_pickle=False, cdivision=True
"""Deals columns out to partitions, and copies them into record batches. Runs only compiled."""

from __future__ import annotations

from typing import Any

import cython
import cython.cimports.streamcluster_client.spans as sp
import cython.cimports.streamcluster_wire.batch_format as fmt
import cython.cimports.streamcluster_wire.shortcuts as quick
import numpy as np
from cython.cimports.libc.string import memcpy
from cython.cimports.streamcluster_wire.checksum import checksum_of

from streamcluster_client.blocks import allocate_bare
from streamcluster_client.columns import Column
from streamcluster_wire.compression import compress
from streamcluster_wire.encoding import SMALL_RECORDS

# The bytes around a record's key and value.
_USUAL_FRAMING = cython.declare(cython.longlong, 10)
_SMALL = cython.declare(cython.Py_ssize_t, SMALL_RECORDS)


@cython.final
@cython.no_gc
@cython.cclass
class Rows:
    """What one send holds. Making it checks every row, so that a send is taken whole or not."""

    count = cython.declare(cython.Py_ssize_t, visibility="readonly")
    # About how many bytes the rows take in batches.
    size = cython.declare(cython.longlong, visibility="readonly")
    # After `deal`, the rows' numbers by partition. Positions then count in this order.
    order = cython.declare(object, visibility="readonly")
    ordered: sp.Numbers
    values: sp.Spans
    keys: sp.Spans
    has_keys: cython.bint
    times: sp.Numbers
    has_times: cython.bint
    time: cython.longlong

    def __init__(self, values: Column, keys: Column | None, timestamps: Any) -> None:
        """`timestamps` is one int for all, or an array of int64."""
        sp.hold(values, cython.address(self.values))
        self.count = self.values.sizes.count
        if keys is not None:
            sp.hold(keys, cython.address(self.keys))
            self.has_keys = True
            self.require_as_many(self.keys.sizes.count, "keys")
        if isinstance(timestamps, int):
            self.time = timestamps
        else:
            sp.hold_numbers(timestamps, cython.address(self.times))
            self.has_times = True
            self.require_as_many(self.times.count, "timestamps")
        self.size = sp.measure(cython.address(self.values)) + self.count * _USUAL_FRAMING
        if self.has_keys:
            self.size += sp.measure(cython.address(self.keys))
        earliest: cython.longlong = self.time
        row: cython.Py_ssize_t
        for row in range(self.times.count):
            earliest = min(earliest, sp.number(cython.address(self.times), row))
        if earliest < 0:
            raise ValueError(f"the timestamp {earliest} is before 1970")

    def __dealloc__(self) -> None:
        sp.release(cython.address(self.values))
        sp.release(cython.address(self.keys))
        sp.release_numbers(cython.address(self.times))
        sp.release_numbers(cython.address(self.ordered))

    @cython.cfunc
    def require_as_many(self, count: cython.Py_ssize_t, what: str) -> None:
        if count != self.count:
            raise ValueError(f"there are {self.count} values, but {count} {what}")

    def deal(self, partitions: cython.int) -> list[tuple[int, int, int]]:
        """Each partition that keys choose, with its range of positions. Null keys choose -1."""
        if partitions < 1 or self.order is not None or not self.has_keys:
            raise ValueError("rows with keys are dealt once, to at least one partition")
        key: fmt.Pointer = cython.NULL
        order = np.empty(self.count, np.int64)
        sp.hold_numbers(order, cython.address(self.ordered))
        self.order = order
        rows: cython.p_longlong = cython.cast(cython.p_longlong, self.ordered.held.buf)
        # A counting sort: how many rows each pile takes, then each row's pile.
        scratch = bytearray(8 * (self.count + partitions + 1))
        edges: cython.p_longlong = cython.cast(cython.p_longlong, _start_of(scratch))
        piles = cython.cast(cython.p_longlong, _start_of(scratch) + 8 * (partitions + 1))
        row: cython.Py_ssize_t
        for row in range(self.count):
            size: cython.longlong = sp.locate(cython.address(self.keys), row, cython.address(key))
            if size >= 0:
                piles[row] = (_murmur2(key, size) & 0x7FFFFFFF) % partitions + 1
            edges[piles[row]] += 1
        ranges = []
        end: cython.longlong = 0
        pile: cython.Py_ssize_t
        for pile in range(partitions + 1):
            if edges[pile]:
                ranges.append((pile - 1, end, end + edges[pile]))
            edges[pile], end = end, end + edges[pile]
        for row in range(self.count):
            rows[edges[piles[row]]] = row
            edges[piles[row]] += 1
        order.flags.writeable = False
        return ranges


@cython.final
@cython.no_gc
@cython.cclass
class Builder:
    """One batch: `add` to it, then `seal` it for each attempt to send it."""

    count = cython.declare(cython.int, visibility="readonly")
    # Before compression.
    size = cython.declare(cython.longlong, visibility="readonly")
    is_closed = cython.declare(cython.bint, visibility="public")
    limit: cython.longlong
    codec: cython.int
    is_sealed: cython.bint
    sealed_size: cython.Py_ssize_t
    block: Any
    start: fmt.Pointer
    capacity: cython.longlong
    base_time: cython.longlong
    max_time: cython.longlong

    def __init__(self, limit: int, expected_size: cython.longlong, codec: int) -> None:
        self.limit, self.codec = limit, codec
        self.size = fmt.RECORDS_AT
        self.move(max(min(self.size + expected_size, self.limit), self.size), 0)

    @cython.cfunc
    def move(self, capacity: cython.longlong, kept: cython.longlong) -> None:
        """To a new block, with the first `kept` bytes."""
        block = allocate_bare(capacity)
        start: fmt.Pointer = _start_of(block)
        if kept:
            memcpy(start, self.start, kept)
        self.block, self.start, self.capacity = block, start, capacity

    def add(self, rows: Rows, position: cython.Py_ssize_t, end: cython.Py_ssize_t) -> int:
        """Take rows until it is full, which closes it. Returns the first position not taken."""
        if self.is_sealed or rows is None or position < 0 or end > rows.count:
            raise ValueError("these rows cannot be added to this batch")
        # Local copies, since any byte that is written might be a field for all the compiler knows.
        values: sp.Spans = rows.values
        has_keys: cython.bint = rows.has_keys
        has_times: cython.bint = rows.has_times
        is_dealt: cython.bint = rows.order is not None
        key: fmt.Pointer = cython.NULL
        value: fmt.Pointer = cython.NULL
        key_size: cython.longlong = -1
        time: cython.longlong = rows.time
        while position < end:
            row: cython.Py_ssize_t = position
            if is_dealt:
                row = sp.number(cython.address(rows.ordered), position)
            value_size: cython.longlong = sp.locate(
                cython.address(values), row, cython.address(value)
            )
            if has_keys:
                key_size = sp.locate(cython.address(rows.keys), row, cython.address(key))
            if has_times:
                time = sp.number(cython.address(rows.times), row)
            count: cython.int = self.count
            if not count:
                self.base_time = time
            delay: cython.longlong = time - self.base_time
            # The attributes and the count of headers take a byte each.
            size: cython.longlong = 2 + quick.varint_size(delay) + quick.varint_size(count)
            size += quick.varint_size(key_size) + max(key_size, 0)
            size += quick.varint_size(value_size) + max(value_size, 0)
            needed: cython.longlong = self.size + quick.varint_size(size) + size
            if needed > self.limit and count:
                self.is_closed = True
                break
            if needed > self.capacity:
                self.move(max(needed, min(4 * self.capacity, self.limit)), self.size)
            at: fmt.Pointer = self.start + self.size
            self.size, self.count, self.max_time = needed, count + 1, max(self.max_time, time)
            at = quick.write_varint(at, size)
            at[0] = 0
            at = quick.write_varint(quick.write_varint(at + 1, delay), count)
            _write_field(_write_field(at, key, key_size), value, value_size)[0] = 0
            position += 1
        return position

    def seal(
        self, producer_id: cython.longlong, epoch: cython.short, sequence: cython.int
    ) -> bytes | memoryview:
        """The whole batch. Sealing it again rewrites what the last call returned."""
        if not self.is_sealed:
            self.is_sealed = self.is_closed = True
            self.sealed_size = self.size
            if self.codec:
                self.shrink()
        header: fmt.Pointer = self.start
        size: cython.Py_ssize_t = self.sealed_size
        fmt.store64(header + fmt.BASE_OFFSET_AT, 0)
        fmt.store32(header + fmt.LENGTH_AT, size - fmt.LEADER_EPOCH_AT)
        fmt.store32(header + fmt.LEADER_EPOCH_AT, -1)
        header[fmt.MAGIC_AT] = fmt.MAGIC
        fmt.store16(header + fmt.ATTRIBUTES_AT, self.codec)
        fmt.store32(header + fmt.LAST_DELTA_AT, self.count - 1)
        fmt.store64(header + fmt.BASE_TIMESTAMP_AT, self.base_time)
        fmt.store64(header + fmt.MAX_TIMESTAMP_AT, self.max_time)
        fmt.store64(header + fmt.PRODUCER_ID_AT, producer_id)
        fmt.store16(header + fmt.PRODUCER_EPOCH_AT, epoch)
        fmt.store32(header + fmt.BASE_SEQUENCE_AT, sequence)
        fmt.store32(header + fmt.COUNT_AT, self.count)
        fmt.store32(header + fmt.CRC_AT, checksum_of(header, size))
        if size <= _SMALL:
            copy: bytes = header[:size]
            return copy
        return memoryview(self.block)[:size]

    @cython.cfunc
    def shrink(self) -> None:
        packed = compress(self.codec, memoryview(self.block)[fmt.RECORDS_AT : self.size])
        if fmt.RECORDS_AT + len(packed) >= self.size:
            self.codec = 0  # Grown, a full batch might pass the broker's limit.
            return
        self.sealed_size = fmt.RECORDS_AT + len(packed)
        self.move(self.sealed_size, 0)
        memoryview(self.block)[fmt.RECORDS_AT :] = packed.cast("B")


@cython.cfunc
def _start_of(buffer: Any) -> fmt.Pointer:
    """Valid while the buffer lives: only for one that nobody else can resize."""
    held = cython.declare(fmt.Held)
    start: fmt.Pointer = fmt.hold(buffer, cython.address(held), True)
    fmt.release(cython.address(held))
    return start


@cython.cfunc
@cython.inline
def _write_field(at: fmt.Pointer, data: fmt.Pointer, size: cython.longlong) -> fmt.Pointer:
    at = quick.write_varint(at, size)
    if size <= 0:
        return at
    memcpy(at, data, size)
    return at + size


@cython.cfunc
def _murmur2(data: fmt.Pointer, size: cython.uint) -> cython.uint:
    """MurmurHash2 with the seed of Kafka's Java client."""
    factor: cython.uint = 0x5BD1E995
    mixed: cython.uint = 0x9747B28C
    mixed ^= size
    while size >= 4:
        word: cython.uint = data[3]
        word = (word << 24 | data[2] << 16 | data[1] << 8 | data[0]) * factor
        mixed = mixed * factor ^ (word ^ word >> 24) * factor
        data += 4
        size -= 4
    if size:
        while size:
            size -= 1
            mixed ^= data[size] << 8 * size
        mixed *= factor
    mixed = (mixed ^ mixed >> 13) * factor
    return mixed ^ mixed >> 15
