"""Stands in for a broker's ClusterIP: it forwards connections, or drops their packets."""

import asyncio
import socket
from contextlib import suppress

from streamcluster_cli.local.ports import LOOPBACK

# Linux gives the loopback device all of 127.0.0.0/8.
SERVICE_HOST = "127.0.0.2"


class Service:
    def __init__(self, port: int) -> None:
        self._port = port
        self._listener = socket.create_server((SERVICE_HOST, port))
        self._listener.setblocking(False)
        self._accepting: asyncio.Task[None] | None = None
        self._relays: set[asyncio.Task[None]] = set()

    def route(self) -> None:
        self._listener.listen(socket.SOMAXCONN)
        self._accepting = asyncio.create_task(self._accept())

    def drop(self) -> None:
        """The kernel ignores a SYN while the queue of connections to accept is full."""
        if self._accepting:
            self._accepting.cancel()
        self._listener.listen(0)
        with socket.socket() as filler:
            filler.setblocking(False)
            filler.connect_ex((SERVICE_HOST, self._port))

    def close(self) -> None:
        for task in (self._accepting, *self._relays):
            if task:
                task.cancel()
        self._listener.close()

    async def _accept(self) -> None:
        while True:
            connection, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            relay = asyncio.create_task(self._relay(connection))
            self._relays.add(relay)
            relay.add_done_callback(self._relays.discard)

    async def _relay(self, connection: socket.socket) -> None:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        from_client, to_client = await asyncio.open_connection(sock=connection)
        try:
            from_broker, to_broker = await asyncio.open_connection(LOOPBACK, self._port)
        except OSError:
            to_client.close()
        else:
            await asyncio.gather(_copy(from_client, to_broker), _copy(from_broker, to_client))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()
    finally:
        writer.close()
