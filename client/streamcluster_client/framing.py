# cython: language_level=3, binding=False, auto_pickle=False
"""Cuts a stream into frames. A large one is read straight into a buffer of its own.

Runs only compiled.
"""

from __future__ import annotations

import asyncio
from typing import Any

import cython
import cython.cimports.streamcluster_wire.batch_format as fmt
from cython.cimports.cpython.bytearray import PyByteArray_AS_STRING
from cython.cimports.libc.string import memmove

from streamcluster_client.blocks import allocate

_STAGING_SIZE = cython.declare(cython.Py_ssize_t, 16 << 10)


@cython.cclass
class _Cutter:
    largest_frame = cython.declare(cython.Py_ssize_t, visibility="public")
    # The view keeps the bytes beneath it where they are.
    _staging: Any
    _bytes: fmt.Pointer
    # The frame that is being read, or else the staging space.
    _target: Any
    _filled: cython.Py_ssize_t

    def __cinit__(self) -> None:
        space = bytearray(_STAGING_SIZE)
        self._target = self._staging = memoryview(space)
        self._bytes = cython.cast(fmt.Pointer, PyByteArray_AS_STRING(space))

    def frame_received(self, frame: memoryview) -> None:
        """The frame, without its length, is the receiver's to keep."""
        raise NotImplementedError

    def frame_refused(self, size: int) -> None:
        raise NotImplementedError

    def get_buffer(self, sizehint: int) -> memoryview:
        room: memoryview = self._target[self._filled :] if self._filled else self._target
        return room

    def buffer_updated(self, nbytes: cython.Py_ssize_t) -> None:
        capacity: cython.Py_ssize_t = len(self._target)
        if not 0 <= nbytes <= capacity - self._filled:
            raise ValueError(f"the buffer has no room for {nbytes} bytes")
        filled: cython.Py_ssize_t = self._filled + nbytes
        if self._target is self._staging:
            self._cut(filled)
        elif filled < capacity:
            self._filled = filled
        else:
            frame, self._target, self._filled = self._target, self._staging, 0
            self.frame_received(frame)

    @cython.cfunc
    def _cut(self, filled: cython.Py_ssize_t) -> None:
        start: cython.Py_ssize_t = 0
        self._filled = 0
        while filled - start >= 4:
            size: cython.Py_ssize_t = fmt.load32(self._bytes + start)
            if not 0 < size <= self.largest_frame:
                self.frame_refused(size)
                return
            start += 4
            if size > filled - start:
                self._target, self._filled = allocate(size), filled - start
                self._target[: filled - start] = self._staging[start:filled]
                return
            frame: bytes = self._bytes[start : start + size]
            start += size
            self.frame_received(memoryview(frame))
        self._filled = filled - start
        memmove(self._bytes, self._bytes + start, self._filled)


class FrameReader(_Cutter, asyncio.BufferedProtocol):
    """A compiled class cannot itself have a base that is not compiled."""
