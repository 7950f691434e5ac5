cimport cython

from streamcluster_broker.replication.leader cimport Leader

cdef class ProduceApi

@cython.final
cdef class _Reply:
    cdef ProduceApi api
    cdef readonly object call
    cdef object response
    cdef list parts
    cdef int acks, waiting
    cdef bint failed

    cdef part_done(self)

@cython.final
cdef class _Part:
    cdef _Reply _reply
    cdef object _result

    @cython.locals(reply=_Reply)
    cpdef settle(self, error)

@cython.final
cdef class ProduceApi:
    cdef object _replicas, _traffic, _now, _overtaking, _unverified

    @cython.locals(reply=_Reply, is_valid=cython.bint, is_first=cython.bint, until=double)
    cpdef _produce(self, call, request)

    cdef _answer(self, _Reply reply, request)

    @cython.locals(leader=Leader, acks=int)
    cdef _write(self, key, data, result, _Reply reply, request, bint is_valid, verified_at=*)

    cdef _refuse(self, key, batch, result, _Reply reply, error)
