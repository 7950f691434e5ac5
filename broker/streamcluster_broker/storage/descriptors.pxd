cimport cython

@cython.final
cdef class SharedFile:
    cdef readonly object path, cache
    cdef public int fd, pins
    cdef bint _retired

    cpdef int open(self, bint create=*) except -1
    cpdef FileSlice slice(self, long long position, long long length)
    cpdef unpin(self)

@cython.final
cdef class FileSlice:
    cdef readonly int fd
    cdef readonly long long position
    cdef long long _length
    cdef SharedFile _file
