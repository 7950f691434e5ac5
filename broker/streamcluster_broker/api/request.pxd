cdef class Request:
    cdef readonly object api, version, client_id, latency
    cdef readonly double deadline
    cdef readonly list chunks
    cdef public double timed_from
    cdef public object expire
    cdef readonly object _connection
    cdef object _correlation_id
