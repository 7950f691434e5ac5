# Arrays of 64-bit integers, for any kernel to cimport. Typed memoryviews cost more for each call.

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS, PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer,
)

ctypedef long long* Words


# The caller's reference keeps the memory alive: a NumPy array cannot be resized while it is shared.
cdef inline Words words(object array, Py_ssize_t count, bint writable) except? NULL:
    cdef Py_buffer held
    PyObject_GetBuffer(array, &held, PyBUF_C_CONTIGUOUS | (PyBUF_WRITABLE if writable else 0))
    cdef Words start = <Words>held.buf
    cdef bint fits = held.itemsize == 8 and held.len >= 8 * count
    PyBuffer_Release(&held)
    if not fits:
        raise ValueError(f"expected an array of {count} 64-bit integers")
    return start
