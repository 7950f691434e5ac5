cimport cython

from streamcluster_broker.replication.link cimport Link
from streamcluster_broker.storage.marks cimport Marks

@cython.final
cdef class Follower:
    cdef readonly object epoch, leader
    cdef object _replica, _host, _stream, _attempt, _saved_start, _leaders_start, _mirror, _standing
    cdef Marks _log
    cdef Link _link
    cdef bint _active, _owes_flush, _flushing

    @cython.locals(log=Marks)
    cpdef append(self, batches, long long high_watermark)

    cdef _acknowledge(self)
