cimport cython

from streamcluster_broker.api.reading cimport Reading, Surroundings
from streamcluster_broker.api.session_reading cimport SessionReading
from streamcluster_broker.api.sessions cimport Session, Sessions
from streamcluster_broker.replication.readable cimport Readable

@cython.final
cdef class FetchApi:
    cdef Surroundings _shard
    cdef Sessions _sessions

cdef class _PlainReading(Reading):
    cdef object _response

    @cython.locals(source=Readable)
    cdef start(self)

    @cython.locals(source=Readable)
    cdef _watch(self)

    @cython.locals(source=Readable)
    cdef _finish(self)
