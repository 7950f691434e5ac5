# Lists of spare memory, one for each power of two. The GIL guards them.

from libc.stdlib cimport free, malloc

cdef enum:
    SMALLEST_KEPT = 16 << 10
    MOST_SPARE = 64 << 20
    RANKS = 27

ctypedef struct Spares:
    # Each list is linked through its blocks' first bytes.
    void* first[RANKS]
    # The number of the latest request for each size.
    long long asked[RANKS]
    long long requests
    Py_ssize_t size


# The power of two that holds this size, or 0 for a size that is not kept.
cdef inline int _rank(Py_ssize_t size) noexcept:
    cdef int rank = 0
    if SMALLEST_KEPT <= size <= MOST_SPARE:
        while 1 << rank < size:
            rank += 1
    return rank


cdef inline void* _pop(Spares* spares, int rank) noexcept:
    cdef void* start = spares.first[rank]
    spares.first[rank] = (<void**>start)[0]
    spares.size -= 1 << rank
    return start


# NULL if there is no memory.
cdef inline void* take(Spares* spares, Py_ssize_t size) noexcept:
    cdef int rank = _rank(size)
    if not rank:
        return malloc(max(size, 1))
    spares.requests += 1
    spares.asked[rank] = spares.requests
    return _pop(spares, rank) if spares.first[rank] != NULL else malloc(1 << rank)


cdef inline void give_back(Spares* spares, void* start, Py_ssize_t size) noexcept:
    cdef int rank = _rank(size)
    cdef int stalest, other
    if not rank or start == NULL:
        free(start)
        return
    # Sizes that are no longer asked for make way.
    while spares.size + (1 << rank) > MOST_SPARE:
        stalest = 0
        for other in range(RANKS):
            if spares.first[other] and (not stalest or spares.asked[other] < spares.asked[stalest]):
                stalest = other
        free(_pop(spares, stalest))
    (<void**>start)[0] = spares.first[rank]
    spares.first[rank] = start
    spares.size += 1 << rank
