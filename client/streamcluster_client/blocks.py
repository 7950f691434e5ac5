# cython: language_level=3, binding=False, auto_pickle=False
"""Memory that is used again once nothing views it. Runs only compiled.

The C library hands large blocks back to the system, and faulting fresh pages in costs more than
filling them. The GIL guards the lists of spare blocks.
"""

from __future__ import annotations

import cython
from cython.cimports.cpython.buffer import PyBuffer_FillInfo
from cython.cimports.libc.stdlib import free, malloc

_SMALLEST_KEPT = cython.declare(cython.Py_ssize_t, 16 << 10)
_MOST_SPARE = cython.declare(cython.Py_ssize_t, 64 << 20)

# For each power of two, a list that is linked through the blocks' first bytes.
_spare = cython.declare(cython.p_void[32])
_spare_size = cython.declare(cython.Py_ssize_t, 0)
# For each, the number of the latest request for it.
_asked = cython.declare(cython.longlong[32])
_requests = cython.declare(cython.longlong, 0)


def allocate(size: cython.Py_ssize_t) -> memoryview:
    """Writable bytes, with anything in them."""
    global _spare_size, _requests
    if size < 0:
        raise ValueError(f"no block has {size} bytes")
    block: _Block = _Block.__new__(_Block)
    block.size = block.capacity = size
    if _SMALLEST_KEPT <= size <= _MOST_SPARE:
        block.capacity = 1
        while block.capacity < size:
            block.capacity *= 2
            block.rank += 1
        block.start = _spare[block.rank]
        _requests += 1
        _asked[block.rank] = _requests
    if block.start != cython.NULL:
        _spare[block.rank] = _next_of(block.start)[0]
        _spare_size -= block.capacity
    else:
        block.start = malloc(max(block.capacity, 1))
        if block.start == cython.NULL:
            raise MemoryError
    return memoryview(block)  # type: ignore[arg-type]


@cython.final
@cython.cclass
class _Block:
    start: cython.p_void
    size: cython.Py_ssize_t
    capacity: cython.Py_ssize_t
    rank: cython.int

    def __getbuffer__(self, view: cython.pointer[cython.Py_buffer], flags: cython.int) -> None:
        PyBuffer_FillInfo(view, self, self.start, self.size, False, flags)

    def __dealloc__(self) -> None:
        global _spare_size
        if self.start == cython.NULL or not self.rank:
            free(self.start)
            return
        _make_room(self.capacity)
        _next_of(self.start)[0] = _spare[self.rank]
        _spare[self.rank] = self.start
        _spare_size += self.capacity


@cython.cfunc
@cython.exceptval(check=False)
def _next_of(start: cython.p_void) -> cython.pp_void:
    return cython.cast(cython.pp_void, start)


@cython.cfunc
@cython.exceptval(check=False)
def _make_room(capacity: cython.Py_ssize_t) -> cython.void:
    """Free the spares of the size that was asked for longest ago."""
    global _spare_size
    rank: cython.int
    while _spare_size + capacity > _MOST_SPARE:
        stalest: cython.int = 0
        for rank in range(32):
            if _spare[rank] != cython.NULL and (not stalest or _asked[rank] < _asked[stalest]):
                stalest = rank
        start: cython.p_void = _spare[stalest]
        _spare[stalest] = _next_of(start)[0]
        _spare_size -= cython.cast(cython.Py_ssize_t, 1) << stalest
        free(start)
