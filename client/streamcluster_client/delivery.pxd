cimport cython


@cython.final
cdef class Receipt:
    cdef Py_ssize_t _count
    cdef object _order
    cdef list _runs


@cython.final
cdef class Delivery:
    cdef readonly object future, error
    cdef readonly Receipt receipt
    cdef public Py_ssize_t unsettled


@cython.final
cdef class Batch:
    cdef readonly object builder
    cdef readonly double deadline
    cdef readonly bint is_settled
    cdef public long long sequence
    cdef readonly list shares

    @cython.locals(delivery=Delivery)
    cpdef settle(self, partition, long long offset, error)
