cimport cython

from streamcluster_broker.api.request cimport Request

@cython.final
cdef class Connection:
    cdef readonly object held, stream, host, arrival, principal
    cdef readonly double alarm_at, active_at
    cdef readonly long long started
    cdef readonly bint is_paused, is_behind
    cdef public object login
    cdef object _dispatcher, _runtime, _traffic, _throttler, _gate, _turns, _offer_again
    cdef object _unfinished, _unanswered, _native, _alarm
    cdef dict _routes
    cdef long long _max_request, _max_plain
    cdef bint _sends_bare_tokens, _is_taking, _stalled, _open

    @cython.locals(first=Py_ssize_t, stop=Py_ssize_t, size=Py_ssize_t)
    cpdef received(self, buffer, Py_ssize_t start, Py_ssize_t end)

    @cython.locals(head=Request)
    cpdef answered(self, Request request, list chunks)

    cdef bint _is_turn_over(self) except -1
    cdef bint _may_join(self, key) except -1

    @cython.locals(request=Request)
    cdef _start(self, frame, size)
