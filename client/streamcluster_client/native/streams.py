# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""One connection's open streams, and the reading of the broker's frames. It does no I/O."""

from __future__ import annotations

import struct
from typing import Protocol

from streamcluster_client.errors import KafkaError
from streamcluster_wire import native
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.native import ACK, MAX_STREAM, RECORDS

# A frame comes here without its size.
_TAG = struct.Struct(">I")
_ACK = struct.Struct(">Iiq")
_THROTTLED = struct.Struct(">Ii")
_BATCHES_AT = native.RECORDS_HEAD.size - 4


class Stream(Protocol):
    """The first three raise `MalformedError` if the stream can have no such frame."""

    def acknowledged(self, count: int, offset: int) -> None: ...

    def received(self, batches: memoryview) -> None: ...

    def aborted(self, entries: list[tuple[int, int]]) -> None: ...

    def ended(self, end: native.End) -> None: ...

    def lost(self, error: KafkaError) -> None:
        """The connection has closed."""


class Session(Protocol):
    """Takes the frames that belong to no stream."""

    def opened(self, opened: native.Opened) -> None: ...

    def ponged(self) -> None: ...

    def throttled(self, seconds: float) -> None: ...


class Streams:
    def __init__(self) -> None:
        self.open: dict[int, Stream] = {}
        self._last = 0

    def add(self, stream: Stream) -> int:
        """Numbers go round, so a closed stream's last frames are long past when its own is next."""
        while True:
            self._last = self._last % MAX_STREAM + 1
            if self._last not in self.open:
                self.open[self._last] = stream
                return self._last

    def deliver(self, frame: memoryview, session: Session) -> None:
        """Raises `MalformedError`."""
        size = len(frame)
        if size < _TAG.size:
            raise MalformedError("it has no kind")
        (tag,) = _TAG.unpack_from(frame)
        kind, stream = tag >> 24, self.open.get(tag & MAX_STREAM)
        if kind == RECORDS and size >= _BATCHES_AT:
            if stream is not None:
                stream.received(frame[_BATCHES_AT:])
        elif kind == ACK and size == _ACK.size:
            if stream is not None:
                _, count, offset = _ACK.unpack(frame)
                stream.acknowledged(count, offset)
        elif kind == native.ABORTED:
            entries = native.read_aborted(frame[_TAG.size :])
            if stream is not None:
                stream.aborted(entries)
        elif kind == native.END:
            end = native.read_end(frame[_TAG.size :])
            if stream is not None:
                del self.open[tag & MAX_STREAM]
                stream.ended(end)
        elif kind == native.PONG:
            session.ponged()
        elif kind == native.THROTTLED and size == _THROTTLED.size:
            session.throttled(max(_THROTTLED.unpack(frame)[1], 0) / 1000)
        elif kind == native.OPENED:
            session.opened(native.read_opened(frame[_TAG.size :]))
        else:
            raise MalformedError(f"no frame of kind {kind} has {size} bytes")

    def lose_all(self, error: KafkaError) -> None:
        while self.open:
            self.open.popitem()[1].lost(error)
