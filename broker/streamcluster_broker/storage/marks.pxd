cdef class Marks:
    cdef public long long start_offset, high_watermark, flushed_offset, end_offset
    cdef public object transactions
