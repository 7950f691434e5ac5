cimport cython


@cython.final
cdef class Cursor:
    cdef public object partition, fetch_offset, position, committed, node
    cdef public bint is_resting, is_dropped


@cython.final
cdef class Parcel:
    cdef readonly Cursor cursor
    cdef public object records, next_offset, taken


@cython.final
cdef class Inbox:
    cdef public bint is_paused, is_rebalancing
    cdef object _parcels, _alarm
    cdef dict _errors
    cdef list _waiters
    cdef double _alarm_at

    cpdef put(self, list parcels)
    cpdef wake(self)

    @cython.locals(parcel=Parcel, taken=list, count=Py_ssize_t)
    cpdef list take(self, Py_ssize_t most_records, Py_ssize_t most_parcels)
