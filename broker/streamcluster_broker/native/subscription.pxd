cimport cython

from streamcluster_broker.replication.leader cimport Leader
from streamcluster_broker.storage.marks cimport Marks

@cython.final
cdef class Subscription:
    cdef readonly object number
    cdef readonly Leader leader
    cdef readonly bint is_dropped
    cdef object _session, _tag, _wake
    cdef long long _offset, _credit
    cdef bint _only_committed, _is_warming

    @cython.locals(leader=Leader, log=Marks, offset=cython.longlong, limit=cython.longlong)
    cpdef bint push(self, long long room) except -1

    @cython.locals(leader=Leader, log=Marks)
    cdef _send(self, long long limit, long long size)
