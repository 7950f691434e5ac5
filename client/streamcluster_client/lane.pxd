cimport cython

from streamcluster_client.delivery cimport Batch


@cython.final
cdef class Lane:
    cdef readonly object partition, waiting, flying, last_error
    cdef readonly list returned
    cdef public int leader, flying_to
    cdef public bint is_resting
    cdef readonly long long last_size, producer_id, spent_producer_id
    cdef bint _is_idempotent, _has_gap, _is_proven
    cdef int _epoch
    cdef long long _next_sequence

    cpdef bint lacks_identity(self)
    cpdef bint can_send(self)

    @cython.locals(batch=Batch)
    cpdef tuple launch(self)

    cpdef acknowledged(self)
