"""Opens a peer connection: each side proves that it holds the cluster's key, without sending it.

dialler                                acceptor
magic, nonce, version, TLS?, Hello ->
                                  <-   nonce, version, TLS?
            if both have TLS: its handshake, and the acceptor's certificate
HMAC("dial", all of the above)    ->
                                  <-   HMAC("accept", all of the above), if it wants the link

Each names the newest version of the peer protocol that it speaks, and both then use the lower.
The proofs cover both offers of TLS and the certificate, so no one in between can strip or end it.
A broker with TLS still links to one without, which is what lets a cluster turn it on in a roll.
"""

import asyncio
import hmac
import os
import socket
import ssl
import struct
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import msgspec

from streamcluster_broker.net.certificates import ServerCertificate
from streamcluster_broker.net.stream import OLDEST_PEER_VERSION, PEER_VERSION, Hello
from streamcluster_broker.net.tls import receive, secure, send_all

MAGIC = b"SCP1"
NONCE_BYTES = 16
PROOF_BYTES = 32
TIMEOUT_SECONDS = 2.0
# A link whose other end answers nothing for this long is dropped, and dialled afresh.
SILENCE_SECONDS = 5

_OPENING = struct.Struct(f">4s{NONCE_BYTES}sH?H")
_CHALLENGE = struct.Struct(f">{NONCE_BYTES}sH?")


class HandshakeError(ConnectionError):
    pass


class Credentials(NamedTuple):
    key: bytes
    certificate: ServerCertificate | None = None


async def dial(
    host: str, port: int, credentials: Credentials, hello: Hello
) -> tuple[socket.socket, int]:
    """The connection, and the version to speak on it."""
    loop, key, has_tls = asyncio.get_running_loop(), credentials.key, bool(credentials.certificate)
    async with asyncio.timeout(TIMEOUT_SECONDS):
        family, *_, address = (await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM))[0]
        connection = socket.socket(family, socket.SOCK_STREAM)
        try:
            _prepare(connection)
            await loop.sock_connect(connection, address)
            body, nonce = msgspec.msgpack.encode(hello), os.urandom(NONCE_BYTES)
            transcript = _OPENING.pack(MAGIC, nonce, PEER_VERSION, has_tls, len(body)) + body
            await send_all(connection, transcript)
            challenge = await _read(connection, _CHALLENGE.size)
            _, theirs, they_have_tls = _CHALLENGE.unpack(challenge)
            transcript += challenge
            if has_tls and they_have_tls:
                connection = await secure(connection, _trusting_context())
                transcript += connection.getpeercert(binary_form=True) or b""
            await send_all(connection, _proof(key, b"dial", transcript))
            await _check_proof(connection, _proof(key, b"accept", transcript))
            version = _agree(theirs)
        except BaseException:
            connection.close()
            raise
    return connection, version


async def accept(
    connection: socket.socket, credentials: Credentials, is_wanted: Callable[[Hello], bool]
) -> tuple[Hello, socket.socket, int] | None:
    """None if the caller holds the key, but is not one that we want a link with just now.

    The connection is closed unless it is returned.
    """
    key, tls = credentials.key, credentials.certificate and credentials.certificate.current
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            _prepare(connection)
            opening = await _read(connection, _OPENING.size)
            magic, _, theirs, they_have_tls, length = _OPENING.unpack(opening)
            if magic != MAGIC:
                raise HandshakeError("it does not speak the peer protocol")
            body = await _read(connection, length)
            challenge = _CHALLENGE.pack(os.urandom(NONCE_BYTES), PEER_VERSION, bool(tls))
            await send_all(connection, challenge)
            transcript = opening + body + challenge
            if tls and they_have_tls:
                connection = await secure(connection, tls.context)
                transcript += tls.certificate
            await _check_proof(connection, _proof(key, b"dial", transcript))
            version = _agree(theirs)
            hello = msgspec.msgpack.decode(body, type=Hello)
            if not is_wanted(hello):
                connection.close()
                return None
            await send_all(connection, _proof(key, b"accept", transcript))
    except BaseException:
        connection.close()
        raise
    return hello, connection, version


@cache
def _trusting_context() -> ssl.SSLContext:
    """The proofs vouch for the certificate, so no authority has to."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def _agree(theirs: int) -> int:
    if theirs < OLDEST_PEER_VERSION:
        raise HandshakeError(
            f"it speaks peer version {theirs}, and this build needs {OLDEST_PEER_VERSION} or later"
        )
    return min(theirs, PEER_VERSION)


def _proof(key: bytes, role: bytes, transcript: bytes) -> bytes:
    return hmac.digest(key, role + transcript, "sha256")


async def _check_proof(connection: socket.socket, expected: bytes) -> None:
    if not hmac.compare_digest(await _read(connection, PROOF_BYTES), expected):
        raise HandshakeError("it does not hold this cluster's key")


async def _read(connection: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        more = await receive(connection, count - len(data))
        if not more:
            raise ConnectionResetError("the other end closed the connection")
        data += more
    return data


def _prepare(connection: socket.socket) -> None:
    connection.setblocking(False)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    timers = {"TCP_KEEPIDLE": 2, "TCP_KEEPINTVL": 1, "TCP_USER_TIMEOUT": SILENCE_SECONDS * 1000}
    for name, value in timers.items():
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
