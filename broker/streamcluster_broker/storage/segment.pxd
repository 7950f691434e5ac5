cimport cython

cdef long long _block_bytes

@cython.final
cdef class Segment:
    cdef public long long base_offset, serial, end_offset, size, max_timestamp
    cdef public long long first_write_ms, last_write_ms
    cdef public long long unloaded_marks, saved_marks, saved_crc
    cdef public long long block_position, block_timestamp
    cdef public object marks, file

    cpdef add(self, long long end_offset, long long size, long long timestamp)

    @cython.locals(low=Py_ssize_t, high=Py_ssize_t, middle=Py_ssize_t)
    cpdef Py_ssize_t last_mark(self, offset, position) except? -2

    cpdef tuple mark(self, Py_ssize_t number)
