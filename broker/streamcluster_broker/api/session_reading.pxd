cimport cython

from streamcluster_broker.api.reading cimport Reading
from streamcluster_broker.api.sessions cimport Entry, Session
from streamcluster_broker.replication.readable cimport Readable
from streamcluster_broker.storage.marks cimport Marks

cdef class SessionReading(Reading):
    cdef Session _session
    cdef list _looked_at

    cpdef start(self, Session session)

    @cython.locals(entry=Entry, source=Readable)
    cdef _gather(self)

    cdef _locate_entry(self, Entry entry, result)

    @cython.locals(entry=Entry)
    cdef _watch(self)

    @cython.locals(session=Session, entry=Entry, source=Readable, log=Marks, results=list)
    cdef _finish(self)
