# cython: language_level=3, binding=False, auto_pickle=False
"""Memory that is used again once nothing views it. Runs only compiled.

The C library hands large blocks back to the system, and faulting fresh pages in costs more than
filling them.
"""

from __future__ import annotations

from typing import Any

import cython
import cython.cimports.streamcluster_client.spares as spares
import cython.cimports.streamcluster_wire.batch_format as fmt
from cython.cimports.cpython.buffer import PyBuffer_FillInfo

_spares = cython.declare(spares.Spares)


def allocate(size: cython.Py_ssize_t) -> memoryview:
    """Writable bytes, with anything in them."""
    return memoryview(allocate_bare(size))


def allocate_bare(size: cython.Py_ssize_t) -> Any:
    """The same with no view yet, which would be two more objects for the collector to follow."""
    if size < 0:
        raise ValueError(f"no block has {size} bytes")
    block: _Block = _Block.__new__(_Block)
    block.size = size
    block.start = spares.take(cython.address(_spares), size)
    if block.start == cython.NULL:
        raise MemoryError
    return block


@cython.final
@cython.cclass
class _Block:
    start: cython.p_void
    size: cython.Py_ssize_t

    def __getbuffer__(self, view: fmt.View, flags: cython.int) -> None:
        PyBuffer_FillInfo(view, self, self.start, self.size, False, flags)

    def __dealloc__(self) -> None:
        spares.give_back(cython.address(_spares), self.start, self.size)
