cimport cython

from streamcluster_broker.replication.feed cimport Feed
from streamcluster_broker.replication.readable cimport Readable
from streamcluster_broker.storage.marks cimport Marks

@cython.final
cdef class Leader(Readable):
    cdef readonly object host, stream, config, topic, index, fields
    cdef readonly bint has_min_isr
    cdef public bint accepts_writes
    cdef public object on_marker
    cdef object _replica, _waiters, _proposal, _hand_back, _unchecked_ms
    cdef list _feeds, _gating
    cdef long long _rest_start, _rest_end, _unsent_from, _unsent_size
    cdef bytearray _unsent
    cdef bint _has_rested

    @cython.locals(log=Marks, first_copy=cython.longlong)
    cpdef tuple append(self, batch, verified_at=*)

    cdef _store(self, batch, info)

    cdef _spread(self, batches, long long base)

    @cython.locals(feed=Feed)
    cpdef _send_unsent(self)

    cpdef await_commit(self, long long offset, waiter)

    @cython.locals(log=Marks, feed=Feed, watermark=cython.longlong)
    cpdef advance(self)

    @cython.locals(log=Marks)
    cpdef tick(self, now)
