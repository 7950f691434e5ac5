cimport cython

from streamcluster_client.inbox cimport Cursor, Inbox, Parcel


@cython.final
cdef class NativeFeed:
    cdef readonly dict cursors, subscriptions
    cdef readonly long long held, most_held
    cdef readonly bint is_full
    cdef readonly object node
    cdef Inbox inbox
    cdef object cluster, failed, moved, _settings, _loop, _connection
    cdef bint _is_scheduled


@cython.final
cdef class _Subscription:
    cdef readonly object connection
    cdef NativeFeed _feed
    cdef Cursor _cursor
    cdef object _offset, _aborted, _number
    cdef long long _share, _owed
    cdef bint _is_open

    @cython.locals(feed=NativeFeed, cursor=Cursor, room=cython.longlong, is_whole=bint)
    cpdef received(self, batches)

    @cython.locals(feed=NativeFeed)
    cpdef _taken(self, long long credit, long long size)
