"""Typed messages on a stream: a length, then msgpack."""

import logging
import struct
from collections.abc import Callable
from typing import Any

import msgspec

from streamcluster_broker.net.stream import Stream

logger = logging.getLogger(__name__)

_LENGTH = struct.Struct(">I")
# The other end has stopped reading; closing is the only way to stay bounded.
MAX_BACKLOG = 256 << 20


class MessageSession:
    def __init__(
        self,
        stream: Stream,
        incoming: Any,
        on_message: Callable[[Any], None],
        on_close: Callable[[], None],
    ) -> None:
        """`incoming` is the union of the message types that may arrive."""
        self.stream = stream
        self._decode = msgspec.msgpack.Decoder(incoming).decode
        self._on_message = on_message
        self.closed = on_close

    def send(self, message: msgspec.Struct) -> None:
        body = msgspec.msgpack.encode(message)
        self.stream.write(_LENGTH.pack(len(body)) + body)
        if self.stream.backlog > MAX_BACKLOG:
            self.stream.close()

    def received(self, buffer: memoryview, start: int, end: int) -> int:
        while end - start >= _LENGTH.size:
            body = start + _LENGTH.size
            stop = body + _LENGTH.unpack_from(buffer, start)[0]
            if stop > end:
                break
            start = stop
            try:
                message = self._decode(buffer[body:stop])
            except msgspec.ValidationError as error:
                logger.warning("passing over a message that this build does not know: %s", error)
            else:
                self._on_message(message)
        return start

    def is_stalled(self) -> bool:
        return False

    def drained(self) -> None:
        pass
