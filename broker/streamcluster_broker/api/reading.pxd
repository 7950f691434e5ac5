cimport cython

from streamcluster_broker.replication.readable cimport Readable
from streamcluster_broker.storage.marks cimport Marks

@cython.final
cdef class Surroundings:
    cdef readonly object replicas, runtime, traffic, config, turns

cdef class Reading:
    cdef Surroundings _shard
    cdef object _call, _request, _reach, _permit
    cdef list _wanted
    cdef int _cold_reads, _warmings_left
    cdef bint _is_due, _is_urgent, _finished, _watching, _has_waited

    cdef _watch(self)
    cdef _gather(self)
    cdef _finish(self)
    cdef _begin(self, bint has_data)
    cpdef _try(self)

    @cython.locals(
        source=Readable, log=Marks, only_stable=cython.bint, has_more=cython.bint, fits=cython.bint,
        offset=cython.longlong, limit=cython.longlong, stable=cython.longlong,
        next_offset=cython.longlong, budget=cython.longlong, total=cython.longlong,
        room=cython.longlong, size=cython.longlong,
    )
    cdef tuple _read(self)

    cdef _reply(self, response)
