cimport cython

from streamcluster_broker.replication.link cimport Link
from streamcluster_broker.storage.marks cimport Marks

@cython.final
cdef class Feed:
    cdef readonly object node, standing
    cdef readonly Link link
    cdef readonly long long acknowledged, next_offset, sent_watermark
    cdef readonly double caught_up_at
    cdef public long long owed_start
    cdef public bint gates
    cdef public object allowance
    cdef object _leader, _purged_at_bind
    cdef Marks _log
    cdef long long _sent_start, _goal
    cdef double _goal_at
    cdef bint _warming

    cpdef acknowledge(self, long long offset)

    @cython.locals(log=Marks, link=Link)
    cpdef send_run(self, bytearray copy, Py_ssize_t size, long long base)

    @cython.locals(log=Marks, link=Link)
    cpdef send_from_log(self)

    @cython.locals(log=Marks, link=Link)
    cpdef tick(self, double now)

    @cython.locals(log=Marks, link=Link)
    cpdef send_marks(self)
