cimport cython

from streamcluster_broker.replication.leader cimport Leader

@cython.final
cdef class Appender:
    cdef readonly object number
    cdef readonly Leader leader
    cdef readonly bint is_dropped
    cdef object _session, _tag, _tickets
    cdef long long _count, _base, _end
    cdef int _acks
    cdef bint _is_ending

    @cython.locals(leader=Leader)
    cpdef append(self, list batches, size)

    cdef _note(self, long long count, long long base, long long end)

    @cython.locals(leader=Leader)
    cpdef seal(self)
