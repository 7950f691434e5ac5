cimport cython

cdef int _RETRY_WINDOW, _DEPTH
cdef long long _SEQUENCE_MASK

@cython.final
cdef class Producer:
    cdef long long seen_ms
    cdef int epoch, count
    cdef bint has_earlier
    cdef long long offsets[10]
    cdef int sequences[10]
    cdef unsigned int spans[10]

    @cython.locals(at=int)
    cdef add(self, long long offset, int sequence, unsigned int span)
    cpdef long long last_offset(self)

@cython.final
cdef class ProducerTable:
    cdef public long long clock_ms
    cdef dict _producers

    @cython.locals(producer=Producer, epoch=int, sequence=int, expected=cython.longlong, at=int)
    cpdef long long check(self, info)

    @cython.locals(producer=Producer, epoch=int)
    cpdef record(self, info, long long base_offset)

    @cython.locals(producer=Producer)
    cpdef expire(self, long long now_ms)

    @cython.locals(producer=Producer)
    cpdef list truncate(self, long long end_offset)

    @cython.locals(producer=Producer, known=Producer)
    cpdef complete(self, producer_id, ProducerTable replayed, bint replayed_all)

    @cython.locals(producer=Producer, at=int)
    cpdef list snapshot(self)

    @cython.locals(producer=Producer)
    cpdef restore(self, list snapshots)
