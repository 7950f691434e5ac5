cimport cython

from streamcluster_client.delivery cimport Batch
from streamcluster_client.lane cimport Lane


cdef class Link:
    cdef readonly object connection
    cdef object _cluster, _settings, _outcome, _timeout_ms, _loop, _timer
    cdef dict _lanes
    cdef int _node, _in_flight
    cdef bint _is_due, _is_scheduled

    cpdef offer(self, Lane lane, bint is_due)
    cdef _pump(self)

    @cython.locals(lane=Lane)
    cdef bint _send_request(self)
