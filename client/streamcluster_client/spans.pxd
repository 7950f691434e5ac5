# Checked access to a column's arrays, for any kernel to cimport.
# A zeroed structure may be released, so release it even if holding it failed.

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy, memset

cdef enum:
    LARGEST_ROW = 512 << 20

# A one-dimensional array of int64, at any stride.
ctypedef struct Numbers:
    Py_buffer held
    Py_ssize_t count
    Py_ssize_t stride

ctypedef struct Spans:
    Py_buffer data
    Numbers starts
    Numbers sizes


cdef inline int hold_numbers(object array, Numbers* numbers) except -1:
    PyObject_GetBuffer(array, &numbers.held, PyBUF_RECORDS_RO)
    cdef char* kind = numbers.held.format
    if kind[0] == b"=":
        kind += 1
    if numbers.held.ndim != 1 or numbers.held.itemsize != 8 or kind[0] not in b"lq":
        raise TypeError("starts, sizes and timestamps must be one-dimensional arrays of int64")
    numbers.count = numbers.held.shape[0]
    numbers.stride = numbers.held.strides[0]
    return 0


cdef inline void release_numbers(Numbers* numbers) noexcept:
    PyBuffer_Release(&numbers.held)


cdef inline int64_t number(Numbers* numbers, Py_ssize_t row) noexcept nogil:
    cdef int64_t value
    memcpy(&value, <char*>numbers.held.buf + row * numbers.stride, 8)  # It may be unaligned.
    return value


cdef inline int hold(object column, Spans* spans) except -1:
    memset(spans, 0, sizeof(Spans))
    PyObject_GetBuffer(column.data, &spans.data, PyBUF_SIMPLE)
    hold_numbers(column.starts, &spans.starts)
    hold_numbers(column.sizes, &spans.sizes)
    if spans.starts.count != spans.sizes.count:
        raise ValueError(f"a column has {spans.starts.count} starts and {spans.sizes.count} sizes")
    return 0


cdef inline void release(Spans* spans) noexcept:
    PyBuffer_Release(&spans.data)
    release_numbers(&spans.starts)
    release_numbers(&spans.sizes)


cdef inline int refuse(Py_ssize_t row, int64_t start, int64_t size, Py_ssize_t room) except -1:
    if LARGEST_ROW < size <= room:
        raise ValueError(f"row {row} has {size} bytes, and the limit is 512 MiB")
    raise ValueError(f"row {row} takes {size} bytes from {start}, but its column has {room}")


# The size of a row that exists, or -1 for null. `data` is set to its first byte.
cdef inline int64_t locate(Spans* spans, Py_ssize_t row, uint8_t** data) except -2:
    cdef int64_t size = number(&spans.sizes, row)
    cdef int64_t start = number(&spans.starts, row)
    if size == -1:
        return -1
    if size < 0 or start < 0 or start > spans.data.len - size or size > LARGEST_ROW:
        refuse(row, start, size, spans.data.len)
        return -2
    data[0] = <uint8_t*>spans.data.buf + start
    return size


# Checks every row, and returns the sum of their sizes.
cdef inline int64_t measure(Spans* spans) except -1:
    cdef Spans local = spans[0]
    cdef uint8_t* data
    cdef int64_t total = 0
    cdef Py_ssize_t row
    for row in range(local.sizes.count):
        total += max(locate(&local, row, &data), 0)
    return total
