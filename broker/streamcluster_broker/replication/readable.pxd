from streamcluster_broker.storage.marks cimport Marks

cdef class Readable:
    cdef readonly Marks log
    cdef readonly object epoch
    cdef public bint active
    cdef public long long inherited_end
    cdef readonly dict watchers

    cpdef _wake_watchers(self)
