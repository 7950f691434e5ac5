"""Messages between the leader and a worker: msgpack, each after its length."""

import asyncio
import contextlib
import socket
from typing import Any

import msgspec

_LARGEST = 256 << 20
_KEEPALIVE = {"TCP_KEEPIDLE": 20, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 4, "TCP_USER_TIMEOUT": 40_000}


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        # A node that vanishes closes no connection.
        with contextlib.suppress(OSError):
            endpoint = writer.get_extra_info("socket")
            endpoint.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for name, value in _KEEPALIVE.items():
                if hasattr(socket, name):
                    endpoint.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def send(self, message: object) -> None:
        if not self._writer.is_closing():
            body = msgspec.msgpack.encode(message)
            self._writer.write(len(body).to_bytes(4) + body)

    async def receive(self, kind: Any, largest: int = _LARGEST) -> Any:
        """Raises OSError once the other end has gone or makes no sense."""
        try:
            size = int.from_bytes(await self._reader.readexactly(4))
            if size > largest:
                raise ConnectionError(f"a message of {size} bytes is too large")
            return msgspec.msgpack.decode(await self._reader.readexactly(size), type=kind)
        except asyncio.IncompleteReadError:
            raise ConnectionError("the connection closed") from None
        except msgspec.MsgspecError as error:
            raise ConnectionError(f"a message cannot be read: {error}") from None

    def close(self) -> None:
        self._writer.close()
