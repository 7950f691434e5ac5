cimport cython

from streamcluster_broker.api.reading cimport Reading
from streamcluster_broker.replication.readable cimport Readable

cdef class Session

@cython.final
cdef class Entry:
    cdef Session session
    cdef Readable source
    cdef object key, name, wanted
    cdef long long sent_watermark, sent_start
    cdef readonly long long turn

    cdef detach(self)

@cython.final
cdef class Session:
    cdef readonly object id
    cdef Reading reading
    cdef object by_id, used_at, next_epoch, terms
    cdef dict entries, ready
    cdef long long turns

    @cython.locals(entry=Entry, source=Readable)
    cdef bint update(self, request) except -1

    @cython.locals(entry=Entry)
    cdef look_afresh(self)

    @cython.locals(entry=Entry)
    cdef clear(self)

@cython.final
cdef class Sessions:
    cdef object _runtime, _config, _by_id, _partitions

    @cython.locals(session=Session)
    cpdef take_up(self, request, by_id)

    cdef bint _update(self, Session session, request) except -1
    cdef _touch(self, Session session)

    @cython.locals(oldest=Session)
    cdef _close_stale(self)

    cdef _close(self, Session session)
