"""A small HTTP server: one request a connection, bounded in number, size and time."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

import h11

MAX_CONNECTIONS = 64
MAX_REQUEST_BYTES = 16 * 1024
# Room for a rack for each of a thousand brokers.
MAX_BODY_BYTES = 512 * 1024
DEADLINE_SECONDS = 10.0

log = logging.getLogger(__name__)

_INVALID = "not a valid HTTP request"


class Reply(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    headers: tuple[tuple[str, str], ...] = ()


def text_reply(status: HTTPStatus, text: str, *headers: tuple[str, str]) -> Reply:
    return Reply(status, f"{text}\n".encode(), headers=headers)


# A body is read only if the handler asks, so a caller without the key takes no memory.
ReadBody = Callable[[], Awaitable[bytes]]
Handler = Callable[[h11.Request, ReadBody], Awaitable[Reply]]


async def _next_event(connection: h11.Connection, reader: asyncio.StreamReader) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(await reader.read(4096))
    return event


async def _read_body(connection: h11.Connection, reader: asyncio.StreamReader) -> bytes:
    body = bytearray()
    while isinstance(event := await _next_event(connection, reader), h11.Data):
        body += event.data
        if len(body) > MAX_BODY_BYTES:
            raise h11.RemoteProtocolError("too long", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    return bytes(body)


class HttpServer:
    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._server: asyncio.Server | None = None
        # Oldest first.
        self._clients: dict[asyncio.StreamWriter, None] = {}

    async def start(self, bound: socket.socket) -> None:
        self._server = await asyncio.start_server(self._serve, sock=bound, limit=MAX_REQUEST_BYTES)

    def close(self) -> None:
        if self._server:
            self._server.close()
        for writer in self._clients:
            writer.transport.abort()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(self._clients) >= MAX_CONNECTIONS:
            # The oldest goes, so that idle connections cannot make the probes fail.
            oldest = next(iter(self._clients))
            del self._clients[oldest]
            oldest.transport.abort()
        self._clients[writer] = None
        try:
            # Python 3.11 logs a connection's task that ends as cancelled, as it does at exit.
            with suppress(OSError, asyncio.CancelledError):
                async with asyncio.timeout(DEADLINE_SECONDS):
                    await self._exchange(reader, writer)
        finally:
            self._clients.pop(writer, None)
            writer.transport.abort()

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_REQUEST_BYTES)
        try:
            request = await _next_event(connection, reader)
            if not isinstance(request, h11.Request):
                return
            reply = await self._answer(request, partial(_read_body, connection, reader))
            with_body = request.method != b"HEAD"
        except h11.RemoteProtocolError as error:
            status, with_body = HTTPStatus(error.error_status_hint), True
            is_long = status is HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            cause = f"a body has at most {MAX_BODY_BYTES} bytes" if is_long else _INVALID
            reply = text_reply(status, cause)
        if writer.is_closing():
            return
        headers = [
            ("Content-Type", reply.content_type),
            ("Content-Length", str(len(reply.body))),
            ("Connection", "close"),
            *reply.headers,
        ]
        head = h11.Response(status_code=reply.status, reason=reply.status.phrase, headers=headers)
        writer.write(connection.send(head) + (reply.body if with_body else b""))
        # Closing over a body that was not read would reset the connection, and lose the reply.
        writer.write_eof()
        while await reader.read(MAX_REQUEST_BYTES):
            pass
        writer.close()
        await writer.wait_closed()

    async def _answer(self, request: h11.Request, read_body: ReadBody) -> Reply:
        try:
            return await self._handler(request, read_body)
        except (h11.RemoteProtocolError, ConnectionError):
            raise
        except Exception:
            log.exception("an HTTP request failed")
            return text_reply(HTTPStatus.INTERNAL_SERVER_ERROR, "see the broker's log")
