cimport cython

from streamcluster_broker.native.appender cimport Appender
from streamcluster_broker.native.subscription cimport Subscription

@cython.locals(size=cython.longlong, stop=Py_ssize_t)
cdef Py_ssize_t _extend_run(list batches, tag, buffer, Py_ssize_t start, Py_ssize_t end) except -1

@cython.final
cdef class NativeSession:
    cdef readonly object traffic
    cdef readonly list unsealed
    cdef readonly bint is_stalled
    cdef public long long unsettled
    cdef object _api, _connection, _stream, _runtime, _turns, _throttler, _pace
    cdef dict _appenders, _subscriptions, _ready
    cdef long long _max_frame, _max_run
    cdef bint _is_push_due

    @cython.locals(appender=Appender, size=cython.longlong, stop=Py_ssize_t, work=cython.longlong)
    cpdef received(self, buffer, Py_ssize_t start, Py_ssize_t end)

    cdef bint _is_overloaded(self) except -1
    cdef bint _is_turn_over(self) except -1

    @cython.locals(subscription=Subscription)
    cpdef _push(self)
