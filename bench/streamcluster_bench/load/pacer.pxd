cimport cython


@cython.final
cdef class Pacer:
    cdef object _producer, _router, _pace
    cdef long long _index, _room, _fill, _most, _least, _next, _limit
    cdef bint _is_armed

    @cython.locals(first=cython.longlong, last=cython.longlong)
    cdef _arm(self)
