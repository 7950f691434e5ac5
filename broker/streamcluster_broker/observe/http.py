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

from streamcluster_broker.net.certificates import ServerCertificate
from streamcluster_broker.net.greetings import Greetings
from streamcluster_broker.net.listener import Listener
from streamcluster_broker.net.tls import receive, secure, send_all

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


async def _next_event(connection: h11.Connection, client: socket.socket) -> object:
    while (event := connection.next_event()) is h11.NEED_DATA:
        connection.receive_data(await receive(client, 4096))
    return event


async def _read_body(connection: h11.Connection, client: socket.socket) -> bytes:
    body = bytearray()
    while isinstance(event := await _next_event(connection, client), h11.Data):
        body += event.data
        if len(body) > MAX_BODY_BYTES:
            raise h11.RemoteProtocolError("too long", HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    return bytes(body)


class HttpServer:
    def __init__(self, handler: Handler) -> None:
        self._handler = handler
        self._listener: Listener | None = None
        self._clients = Greetings(MAX_CONNECTIONS)

    def start(self, bound: socket.socket, tls: ServerCertificate | None = None) -> None:
        def admit(client: socket.socket, _host: str) -> None:
            self._clients.start(client, partial(self._serve, client, tls))

        bound.setblocking(False)
        self._listener = Listener(bound, admit)

    def close(self) -> None:
        if self._listener:
            self._listener.close()
        self._clients.cancel()

    async def _serve(self, client: socket.socket, tls: ServerCertificate | None) -> None:
        client.setblocking(False)
        with suppress(OSError):
            async with asyncio.timeout(DEADLINE_SECONDS):
                with await secure(client, tls.current.context) if tls else client as connection:
                    await self._exchange(connection)

    async def _exchange(self, client: socket.socket) -> None:
        connection = h11.Connection(h11.SERVER, max_incomplete_event_size=MAX_REQUEST_BYTES)
        try:
            request = await _next_event(connection, client)
            if not isinstance(request, h11.Request):
                return
            reply = await self._answer(request, partial(_read_body, connection, client))
            with_body = request.method != b"HEAD"
        except h11.RemoteProtocolError as error:
            status, with_body = HTTPStatus(error.error_status_hint), True
            is_long = status is HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            cause = f"a body has at most {MAX_BODY_BYTES} bytes" if is_long else _INVALID
            reply = text_reply(status, cause)
        headers = [
            ("Content-Type", reply.content_type),
            ("Content-Length", str(len(reply.body))),
            ("Connection", "close"),
            *reply.headers,
        ]
        head = h11.Response(status_code=reply.status, reason=reply.status.phrase, headers=headers)
        await send_all(client, connection.send(head) + (reply.body if with_body else b""))
        # Closing over a body that was not read would reset the connection, and lose the reply.
        client.shutdown(socket.SHUT_WR)
        while await receive(client, MAX_REQUEST_BYTES):
            pass

    async def _answer(self, request: h11.Request, read_body: ReadBody) -> Reply:
        try:
            return await self._handler(request, read_body)
        except (h11.RemoteProtocolError, ConnectionError):
            raise
        except Exception:
            log.exception("an HTTP request failed")
            return text_reply(HTTPStatus.INTERNAL_SERVER_ERROR, "see the broker's log")
