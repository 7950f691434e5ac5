cimport cython

@cython.final
cdef class Link:
    cdef readonly object stream, node, incarnation, version
    cdef readonly dict feeds, followers
    cdef public dict early
    cdef public long long bytes_received
    cdef object _owner
    cdef dict _behind

    cpdef send(self, kind, stream, offset)
    cpdef catch_up(self, feed)
    cpdef drained(self)

    @cython.locals(first=Py_ssize_t, body=Py_ssize_t, size=cython.longlong)
    cpdef received(self, buffer, Py_ssize_t start, Py_ssize_t end)
