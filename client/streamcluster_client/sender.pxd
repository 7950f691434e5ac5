cimport cython

from streamcluster_client.delivery cimport Batch, Delivery, Receipt
from streamcluster_client.lane cimport Lane
from streamcluster_client.link cimport Link


@cython.final
cdef class Sender:
    cdef readonly long long buffered
    cdef readonly object has_shrunk
    cdef readonly dict topics
    cdef object _cluster, _settings, _loop, _identity, _renewal, _sweeper
    cdef dict _lanes, _links, _sticky

    @cython.locals(number=Py_ssize_t)
    cdef Lane _sticky_lane(self, topic, list lanes)

    @cython.locals(batch=Batch)
    cdef _fill(self, Lane lane, rows, position, end, Delivery delivery)

    @cython.locals(link=Link)
    cdef _offer(self, Lane lane, bint is_due)

    cpdef _landed(self, Lane lane, Batch batch, outcome)
    cdef _settle(self, Lane lane, Batch batch, offset, error)
