"""A small HTTP server: one bodiless request a connection, bounded in number, size and time."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

import h11

MAX_CONNECTIONS = 64
MAX_REQUEST_BYTES = 16 * 1024
DEADLINE_SECONDS = 10.0

log = logging.getLogger(__name__)


class Reply(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    headers: tuple[tuple[str, str], ...] = ()


def text_reply(status: HTTPStatus, text: str, *headers: tuple[str, str]) -> Reply:
    return Reply(status, f"{text}\n".encode(), headers=headers)


Handler = Callable[[h11.Request], Awaitable[Reply]]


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
            while (request := connection.next_event()) is h11.NEED_DATA:
                connection.receive_data(await reader.read(4096))
        except h11.RemoteProtocolError as error:
            reply = text_reply(HTTPStatus(error.error_status_hint), "not a valid HTTP request")
            with_body = True
        else:
            if not isinstance(request, h11.Request):
                return
            reply, with_body = await self._answer(request), request.method != b"HEAD"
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
        writer.close()
        await writer.wait_closed()

    async def _answer(self, request: h11.Request) -> Reply:
        try:
            return await self._handler(request)
        except Exception:
            log.exception("an HTTP request failed")
            return text_reply(HTTPStatus.INTERNAL_SERVER_ERROR, "see the broker's log")
