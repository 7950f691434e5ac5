cimport cython

@cython.final
cdef class LoopRuntime:
    cdef readonly object now
    cdef object _running_loop
    cdef list _deferred
    cdef dict _lanes
    cdef bint _turn_due
    cdef long long _turns

    cdef _loop(self)
