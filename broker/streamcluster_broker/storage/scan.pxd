cimport cython

cdef long long _LENGTH_AT, _LENGTH_END, _MAGIC_AT, _LAST_DELTA_AT

@cython.locals(value=cython.ulonglong, index=cython.longlong)
cdef long long _number(bytes data, long long at, int width)

@cython.locals(
    length=cython.longlong, end_offset=cython.longlong, last_header=cython.longlong,
    size=cython.longlong, after=cython.longlong,
)
cpdef tuple span(bytes headers, long long limit_offset, long long room, bint at_least_one)
