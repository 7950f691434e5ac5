"""The broker's two HTTP ports: metrics and probes for all, admin for holders of the key."""

import asyncio
import hmac
import logging
import socket
from collections.abc import Sequence
from http import HTTPStatus
from typing import Protocol

import h11
import msgspec

from streamcluster_broker.net.certificates import ServerCertificate
from streamcluster_broker.observe.admin import AdminSource, answer_admin
from streamcluster_broker.observe.http import HttpServer, ReadBody, Reply, text_reply
from streamcluster_broker.observe.metrics import (
    CONTENT_TYPE,
    BrokerCollector,
    ShardStats,
    Snapshot,
    UsageCollector,
)
from streamcluster_broker.observe.readings import Offsets
from streamcluster_broker.settings import BrokerSettings
from streamcluster_broker.status import admin_token

log = logging.getLogger(__name__)

_READ_METHODS = (b"GET", b"HEAD")
_READ_ONLY = text_reply(HTTPStatus.METHOD_NOT_ALLOWED, "only GET", ("Allow", "GET, HEAD"))


class Source(AdminSource, Protocol):
    def healthy(self) -> bool: ...

    def readiness(self) -> tuple[bool, str]:
        """Whether the broker is ready, and if not, why."""

    def shard_stats(self) -> Sequence[ShardStats]: ...

    async def snapshot(self) -> Snapshot: ...

    async def watermarks(self) -> Offsets: ...


class Web:
    def __init__(self, key: bytes, source: Source) -> None:
        self._token = admin_token(key).encode()
        self._source = source
        self.open = HttpServer(self._answer_anyone)
        self.admin = HttpServer(self._answer_key_holder)

    def close(self) -> None:
        self.open.close()
        self.admin.close()

    async def _answer_anyone(self, request: h11.Request, _read_body: ReadBody) -> Reply:
        if request.method not in _READ_METHODS:
            return _READ_ONLY
        match _path(request):
            case b"/healthz":
                return _probe(self._source.healthy(), "unhealthy")
            case b"/readyz":
                return _probe(*self._source.readiness())
            case b"/metrics":
                collector = await self._collector_for(request)
                return Reply(HTTPStatus.OK, await asyncio.to_thread(collector.render), CONTENT_TYPE)
            case b"/watermarks":
                marks = msgspec.msgpack.encode(await self._source.watermarks())
                return Reply(HTTPStatus.OK, marks, "application/msgpack")
        return text_reply(HTTPStatus.NOT_FOUND, "try /metrics, /healthz or /readyz")

    async def _collector_for(self, request: h11.Request) -> BrokerCollector:
        if b"only=usage" in request.target.partition(b"?")[2].split(b"&"):
            return UsageCollector(Snapshot(stats=self._source.shard_stats()))
        return BrokerCollector(await self._source.snapshot())

    async def _answer_key_holder(self, request: h11.Request, read_body: ReadBody) -> Reply:
        scheme, _, token = dict(request.headers).get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self._token):
            return text_reply(
                HTTPStatus.UNAUTHORIZED,
                "this port needs the cluster's admin token",
                ("WWW-Authenticate", "Bearer"),
            )
        return await answer_admin(self._source, request, read_body)


def _path(request: h11.Request) -> bytes:
    return request.target.partition(b"?")[0]


def _probe(passed: bool, reason: str) -> Reply:
    if passed:
        return text_reply(HTTPStatus.OK, "ok")
    return text_reply(HTTPStatus.SERVICE_UNAVAILABLE, reason)


async def start_web(
    settings: BrokerSettings,
    key: bytes,
    source: Source,
    metrics_socket: socket.socket,
    admin_socket: socket.socket,
    certificate: ServerCertificate | None = None,
) -> Web:
    """Serve on sockets that are already bound. `close` closes them."""
    web = Web(key, source)
    web.open.start(metrics_socket)
    web.admin.start(admin_socket, certificate)
    ports = {"metrics_port": settings.metrics_port, "admin_port": settings.admin_port}
    log.debug("serving HTTP", extra=ports)
    return web
