cimport cython

from streamcluster_broker.storage.marks cimport Marks
from streamcluster_broker.storage.producers cimport ProducerTable
from streamcluster_broker.storage.segment cimport Segment

cdef long long _slice_bytes, _CACHED_BYTES, _MAX_RECENT

@cython.final
cdef class RecentBatches:
    cdef long long[::1] _pairs
    cdef long long _count, _old

    cdef add(self, long long offset, long long position)
    cdef long long offset(self, long long number)
    cdef long long position(self, long long number)

    @cython.locals(low=cython.longlong, high=cython.longlong, middle=cython.longlong)
    cdef long long last_within(self, long long offset, long long position)

    @cython.locals(count=cython.longlong, at=cython.longlong)
    cdef _keep_from(self, long long first)

cdef class Tail(Marks):
    cdef public long long size, last_epoch, _room, _noted_epoch
    cdef public bint _noted_gaps
    cdef readonly ProducerTable producers
    cdef public object epochs
    cdef readonly Segment _active
    cdef readonly RecentBatches _recent
    cdef readonly object _file
    cdef object _files, _pwrite, _pread

    @cython.locals(base_offset=cython.longlong)
    cpdef append(self, view, info, long long leader_epoch)

    @cython.locals(offset=cython.longlong, number=Py_ssize_t)
    cpdef bytes append_run(self, list views, list infos, long long epoch)

    cdef _enter_epoch(self, long long epoch)

    @cython.locals(
        size=cython.longlong, position=cython.longlong, end_offset=cython.longlong,
        epoch=cython.longlong, first=cython.longlong, is_gap=cython.bint,
    )
    cpdef append_replicated(self, view)

    @cython.locals(
        recent=RecentBatches, size=cython.longlong, first=cython.longlong,
        last=cython.longlong, start=cython.longlong, length=cython.longlong,
    )
    cpdef read(self, long long offset, long long limit_offset, long long max_bytes)

    @cython.locals(written=cython.longlong)
    cdef _write(self, view, long long size)

    @cython.locals(size=cython.longlong, span=cython.longlong)
    cdef _record(self, info, long long base_offset, long long epoch)
