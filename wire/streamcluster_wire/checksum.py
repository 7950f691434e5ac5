# cython: language_level=3, binding=False, auto_pickle=False
"""A batch's CRC32C, for any kernel to cimport. Runs only compiled."""

from __future__ import annotations

from typing import Any

import cython
import cython.cimports.streamcluster_wire.batch_format as fmt
from crc32c import crc32c
from cython.cimports.cpython.buffer import PyBuffer_FillInfo


@cython.final
@cython.cclass
class _Window:
    """Shows the library some memory. A new view for each would cost more than a small checksum."""

    start: fmt.Pointer
    size: cython.Py_ssize_t

    def __getbuffer__(self, view: fmt.View, flags: cython.int) -> None:
        PyBuffer_FillInfo(view, self, self.start, self.size, True, flags)


# One serves all threads, since the GIL is held from setting it until the checksum is known.
_window = cython.declare(_Window, _Window())
_SMALL: tuple[Any, ...] = (_window,)
# The library lets go of the GIL for a large buffer unless told not to, and winning it back from a
# busy thread takes far longer than any checksum. Telling it is a cost to a small one.
_LARGE: tuple[Any, ...] = (_window, 0, 0)


def checksum_of(batch: fmt.Pointer, size: cython.Py_ssize_t) -> cython.longlong:
    """`size` is the whole batch's, and at least its header's."""
    _window.start, _window.size = batch + fmt.ATTRIBUTES_AT, size - fmt.ATTRIBUTES_AT
    return crc32c(*(_SMALL if size < 32 * 1024 else _LARGE))
