"""Cuts a stream into frames. A large one is read straight into a buffer of its own."""

import asyncio
import struct

from streamcluster_client.blocks import allocate

_LENGTH = struct.Struct(">i")
_STAGING_SIZE = 16 << 10


class FrameReader(asyncio.BufferedProtocol):
    def __init__(self) -> None:
        self.largest_frame = 0
        self._staging = memoryview(bytearray(_STAGING_SIZE))
        # The frame that is being read, or else the staging space.
        self._target = self._staging
        self._filled = 0

    def frame_received(self, frame: memoryview) -> None:
        """The frame, without its length, is the receiver's to keep."""
        raise NotImplementedError

    def frame_refused(self, size: int) -> None:
        raise NotImplementedError

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._target[self._filled :] if self._filled else self._target

    def buffer_updated(self, nbytes: int) -> None:
        filled = self._filled + nbytes
        staging = self._staging
        if self._target is not staging:
            self._filled = filled
            if filled == len(self._target):
                frame, self._target, self._filled = self._target, staging, 0
                self.frame_received(frame)
            return
        start = self._filled = 0
        while filled - start >= 4:
            (size,) = _LENGTH.unpack_from(staging, start)
            if not 0 < size <= self.largest_frame:
                self.frame_refused(size)
                return
            start += 4
            if start + size > filled:
                self._target, self._filled = allocate(size), filled - start
                self._target[: filled - start] = staging[start:filled]
                return
            start += size
            self.frame_received(memoryview(staging[start - size : start].tobytes()))
        if start < filled:
            self._filled = filled - start
            staging[: filled - start] = staging[start:filled]
