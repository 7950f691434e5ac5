"""A client of a broker's admin port."""

import asyncio
import ssl
from collections.abc import Collection
from http import HTTPStatus
from typing import TypeVar

import aiohttp
import msgspec
from yarl import URL

from streamcluster_broker.status import (
    BrokerStatus,
    ClusterView,
    Intent,
    Pulse,
    UserChanges,
    UserRefusals,
    UserStamps,
    admin_token,
)

T = TypeVar("T")

_READ_SECONDS = 3
# A write waits for the register.
_WRITE_SECONDS = 10
_MAX_REPLY_BYTES = 1 << 20
_MAX_REASON = 300


class AdminError(Exception):
    """The message is a clause to put after the broker's name."""


class _Pinned(aiohttp.Fingerprint):
    """Accepts these certificates alone, before the token is sent, and notes the one shown."""

    def __init__(self, certificates: Collection[str]) -> None:
        super().__init__(bytes(32))
        self.known = {ssl.PEM_cert_to_DER_cert(each): each for each in certificates}
        self.shown = ""

    def check(self, transport: asyncio.Transport) -> None:
        connection = transport.get_extra_info("ssl_object")
        if connection is None:
            return
        self.shown = self.known.get(connection.getpeercert(binary_form=True), "")
        if not self.shown:
            super().check(transport)  # No digest is all zeros, so this refuses it.


def _decoded(path: str, body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.DecodeError as error:
        raise AdminError(f"gave an unreadable answer to /{path}: {error}") from None


class AdminClient:
    def __init__(
        self, http: aiohttp.ClientSession, url: URL, key: bytes, certificates: Collection[str] = ()
    ) -> None:
        """`url` is the port's root, and `key` the cluster's. `certificates` are for https."""
        self._pinned = _Pinned(certificates)
        self._http = http
        self._url = url
        self._headers = {"Authorization": f"Bearer {admin_token(key)}"}

    @property
    def certificate(self) -> str:
        """The one that the broker last showed, in PEM."""
        return self._pinned.shown

    def accept(self, certificate: str) -> None:
        """One that the brokers have been given since this client was made."""
        self._pinned.known[ssl.PEM_cert_to_DER_cert(certificate)] = certificate

    async def status(self) -> BrokerStatus:
        return await self._read("status", BrokerStatus)

    async def pulse(self) -> Pulse:
        return await self._read("pulse", Pulse)

    async def view(self) -> ClusterView:
        return await self._read("cluster", ClusterView)

    async def set_intent(self, intent: Intent) -> None:
        await self._call("PUT", self._url / "intent", _WRITE_SECONDS, msgspec.json.encode(intent))

    async def users(self) -> UserStamps:
        return await self._read("users", UserStamps)

    async def change_users(self, changes: UserChanges) -> UserRefusals:
        sent = msgspec.json.encode(changes)
        body = await self._call("PATCH", self._url / "users", _WRITE_SECONDS, sent)
        return _decoded("users", body, UserRefusals)

    async def forget(self, broker: int) -> None:
        await self._call("POST", self._url / "forget" % {"broker": broker}, _WRITE_SECONDS)

    async def _read(self, path: str, kind: type[T]) -> T:
        return _decoded(path, await self._call("GET", self._url / path, _READ_SECONDS), kind)

    async def _call(self, method: str, url: URL, seconds: int, sent: bytes | None = None) -> bytes:
        # Whoever owns the namespace chooses the image, so the answer is not trusted.
        try:
            async with self._http.request(
                method,
                url,
                data=sent,
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(total=seconds),
                allow_redirects=False,
                ssl=self._pinned,
            ) as reply:
                body = b""
                while chunk := await reply.content.read(_MAX_REPLY_BYTES - len(body)):
                    body += chunk
        except aiohttp.ServerFingerprintMismatch:
            raise AdminError("shows a certificate that the operator did not give it") from None
        except (aiohttp.ClientError, TimeoutError):
            raise AdminError(f"does not answer on port {url.port}") from None
        if reply.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise AdminError(
                "holds another key than its Secret; restore that, or delete all the pods"
            )
        if reply.status != HTTPStatus.OK:
            reason = " ".join(body[:_MAX_REASON].decode(errors="replace").split())
            raise AdminError(f"refuses {url.path}: {reason or f'HTTP {reply.status}'}")
        return body
