cimport cython

from streamcluster_broker.storage.descriptors cimport SharedFile
from streamcluster_broker.storage.segment cimport Segment

@cython.final
cdef class SegmentReader:
    cdef object _files
    cdef Segment _segment
    cdef SharedFile _file
    cdef long long _checked_end
    cdef bint _was_warmed, _presumes_cached

    @cython.locals(
        mark_offset=cython.longlong, start=cython.longlong, room=cython.longlong,
        end_offset=cython.longlong, end=cython.longlong,
    )
    cpdef read(
        self, Py_ssize_t number, long long offset, long long limit_offset, long long max_bytes
    )

    @cython.locals(end_offset=cython.longlong, end=cython.longlong, length=cython.longlong)
    cdef tuple _find_end(self, long long start, long long limit_offset, long long max_bytes)
    cdef bytes _headers(self, long long position, long long reach)
    cdef bytes _bytes(self, long long position, long long length)
