cimport cython

cdef int _RETRY_WINDOW, _DEPTH, _MARKER_DEPTH, _LAST_EPOCH
cdef long long _SEQUENCE_MASK

@cython.final
cdef class Producer:
    cdef long long seen_ms
    cdef int epoch, count
    cdef bint has_earlier, has_earlier_markers
    cdef long long offsets[10]
    cdef short epochs[10]
    cdef int sequences[10]
    cdef unsigned int spans[10]
    cdef long long timestamps[10]
    cdef object markers

    @cython.locals(at=int)
    cdef add(self, long long offset, int epoch, int sequence, unsigned int span, long long timestamp)
    cdef add_marker(self, marker)
    cdef long long last_batch(self)
    cdef long long last_marker(self)
    cdef long long coordinator_epoch(self)

    @cython.locals(last=int)
    cdef long long next_sequence(self)
    cdef cut(self, long long end_offset)
    cdef bint is_known_in_part(self)

@cython.final
cdef class ProducerTable:
    cdef public long long clock_ms
    cdef dict _producers, _open
    cdef object _transactions
    cdef long long _last_forgotten_marker

    @cython.locals(producer=Producer, epoch=int, sequence=int, expected=cython.longlong, at=int)
    cpdef long long check(self, info)

    @cython.locals(producer=Producer)
    cpdef check_marker(self, producer_id, int epoch, long long coordinator_epoch, bint bumps_epoch)

    @cython.locals(producer=Producer)
    cpdef int epoch_of(self, producer_id)

    @cython.locals(producer=Producer)
    cpdef bint has_marker_since(self, producer_id, long long offset)

    @cython.locals(producer=Producer, at=int)
    cpdef long long timestamp_of(self, producer_id, long long offset)

    @cython.locals(producer=Producer, epoch=int, timestamp=cython.longlong)
    cpdef record(self, info, long long base_offset)

    @cython.locals(producer=Producer)
    cpdef list last_batches(self)

    @cython.locals(producer=Producer, last=int)
    cpdef list describe(self)

    @cython.locals(producer=Producer)
    cpdef expire(self, long long before_ms)

    @cython.locals(producer=Producer)
    cpdef list truncate(self, long long end_offset)

    @cython.locals(producer=Producer, known=Producer)
    cpdef complete(self, producer_id, ProducerTable replayed, bint replayed_all)

    @cython.locals(producer=Producer, at=int)
    cpdef list snapshot(self)

    @cython.locals(producer=Producer)
    cpdef restore(self, list snapshots, transactions)

    @cython.locals(producer=Producer)
    cdef _forget(self, producer_id)

    @cython.locals(producer=Producer)
    cdef _forget_quietest(self)
