cimport cython


@cython.final
cdef class Streams:
    cdef readonly dict open
    cdef long long _last

    @cython.locals(size=Py_ssize_t, tag=cython.longlong)
    cpdef deliver(self, frame, session)
