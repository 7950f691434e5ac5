# cython: language_level=3, binding=False, auto_pickle=False
"""The 16 bytes that open every value: its load's tag, its number, and when it was due.

The tag takes 32 bits, and the others 48 each. Runs only compiled.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import cython.cimports.streamcluster_bench.measure.words as arrays
import cython.cimports.streamcluster_wire.batch_format as fmt
import cython.cimports.streamcluster_wire.shortcuts as quick
import numpy as np

from streamcluster_bench.measure.schedule import Integers

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

    from streamcluster_client import Column

_SIZE = cython.declare(cython.int, 16)
_AHEAD = cython.declare(cython.int, 16)
_FIELD_MASK = cython.declare(cython.longlong, (1 << 48) - 1)


def write_stamps(
    rows: WriteableBuffer,
    first_row: cython.Py_ssize_t,
    row_size: cython.Py_ssize_t,
    tag: cython.int,
    numbers: Integers,
    due: Integers,
) -> None:
    count: cython.Py_ssize_t = len(numbers)
    listed: arrays.Words = arrays.words(numbers, count, False)
    times: arrays.Words = arrays.words(due, count, False)
    held = cython.declare(fmt.Held)
    at: fmt.Pointer = fmt.hold(rows, cython.address(held), True)
    try:
        if row_size < _SIZE or not 0 <= first_row <= held.len // row_size - count:
            raise ValueError("the stamps do not fit")
        at += first_row * row_size
        index: cython.Py_ssize_t
        for index in range(count):
            quick.prefetch(at + _AHEAD * row_size)
            fmt.store32(at, tag)
            fmt.store64(at + 4, listed[index] << 16 | times[index] >> 32 & 0xFFFF)
            fmt.store32(at + 12, cython.cast(cython.uint, times[index]))
            at += row_size
    finally:
        fmt.release(cython.address(held))


def read_stamps(
    values: Column, size: cython.longlong, tag: cython.int
) -> tuple[Integers, Integers]:
    """Numbers and due times. The number is -1 for a value of another size or tag."""
    count: cython.Py_ssize_t = len(values)
    numbers, due = np.empty(count, np.int64), np.empty(count, np.int64)
    listed: arrays.Words = arrays.words(numbers, count, True)
    times: arrays.Words = arrays.words(due, count, True)
    starts: arrays.Words = arrays.words(values.starts, count, False)
    sizes: arrays.Words = arrays.words(values.sizes, count, False)
    held = cython.declare(fmt.Held)
    data: fmt.Pointer = fmt.hold(values.data, cython.address(held), False)
    try:
        index: cython.Py_ssize_t
        for index in range(count):
            quick.prefetch(data + starts[min(index + _AHEAD, count - 1)])
            listed[index] = times[index] = -1
            if sizes[index] == size and 0 <= starts[index] <= held.len - _SIZE:
                at: fmt.Pointer = data + starts[index]
                if fmt.load32(at) == tag:
                    listed[index] = fmt.load64(at + 4) >> 16 & _FIELD_MASK
                    times[index] = fmt.load64(at + 8) & _FIELD_MASK
    finally:
        fmt.release(cython.address(held))
    return numbers, due
