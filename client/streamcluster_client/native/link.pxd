cimport cython

from streamcluster_client.delivery cimport Batch
from streamcluster_client.lane cimport Lane
from streamcluster_client.link cimport Link


@cython.final
cdef class _Appends:
    cdef NativeLink link
    cdef Lane lane
    cdef long long number, count


cdef class NativeLink(Link):
    cdef dict _streams, _held
    cdef set _refused
    cdef long long _room
    cdef Py_ssize_t _depth
    cdef int _acks
    cdef bint _is_idempotent

    @cython.locals(lane=Lane, batch=Batch, stream=_Appends, count=Py_ssize_t, size=Py_ssize_t, is_full=bint)
    cdef bint _send_request(self)

    cdef bint _is_connected(self)
    cdef bint _must_wait(self, Lane lane, bint is_full)

    @cython.locals(stream=_Appends)
    cdef _Appends _bind(self, Lane lane, list small)

    @cython.locals(batch=Batch)
    cdef long long _land(self, Lane lane, outcome)

    cdef _go_on(self, Lane lane)

    cdef _acknowledged(self, _Appends stream, long long count, long long offset)

    cdef _fail(self, _Appends stream, first, rest)
    cdef _ended(self, _Appends stream, end)
