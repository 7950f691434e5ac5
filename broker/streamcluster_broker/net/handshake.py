"""Opens a peer connection: each side proves that it holds the cluster's key, without sending it.

dialler                                acceptor
magic, nonce, version, Hello      ->
                                  <-   nonce, version
HMAC("dial", all of the above)    ->
                                  <-   HMAC("accept", all of the above), if it wants the link

Each names the newest version of the peer protocol that it speaks, and both then use the lower.
"""

import asyncio
import hmac
import os
import socket
import struct
from collections.abc import Callable

import msgspec

from streamcluster_broker.net.stream import OLDEST_PEER_VERSION, PEER_VERSION, Hello

MAGIC = b"SCP1"
NONCE_BYTES = 16
PROOF_BYTES = 32
TIMEOUT_SECONDS = 2.0
# A link whose other end answers nothing for this long is dropped, and dialled afresh.
SILENCE_SECONDS = 5

_OPENING = struct.Struct(f">4s{NONCE_BYTES}sHH")
_CHALLENGE = struct.Struct(f">{NONCE_BYTES}sH")


class HandshakeError(ConnectionError):
    pass


async def dial(host: str, port: int, key: bytes, hello: Hello) -> tuple[socket.socket, int]:
    """The connection, and the version to speak on it."""
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(TIMEOUT_SECONDS):
        family, *_, address = (await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM))[0]
        connection = socket.socket(family, socket.SOCK_STREAM)
        try:
            _prepare(connection)
            await loop.sock_connect(connection, address)
            body = msgspec.msgpack.encode(hello)
            transcript = (
                _OPENING.pack(MAGIC, os.urandom(NONCE_BYTES), PEER_VERSION, len(body)) + body
            )
            await loop.sock_sendall(connection, transcript)
            challenge = await _read(connection, _CHALLENGE.size)
            transcript += challenge
            await loop.sock_sendall(connection, _proof(key, b"dial", transcript))
            await _check_proof(connection, _proof(key, b"accept", transcript))
            version = _agree(_CHALLENGE.unpack(challenge)[1])
        except BaseException:
            connection.close()
            raise
    return connection, version


async def accept(
    connection: socket.socket, key: bytes, is_wanted: Callable[[Hello], bool]
) -> tuple[Hello, int] | None:
    """None if the caller holds the key, but is not one that we want a link with just now."""
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(TIMEOUT_SECONDS):
        _prepare(connection)
        opening = await _read(connection, _OPENING.size)
        magic, _, theirs, length = _OPENING.unpack(opening)
        if magic != MAGIC:
            raise HandshakeError("it does not speak the peer protocol")
        body = await _read(connection, length)
        challenge = _CHALLENGE.pack(os.urandom(NONCE_BYTES), PEER_VERSION)
        await loop.sock_sendall(connection, challenge)
        transcript = opening + body + challenge
        await _check_proof(connection, _proof(key, b"dial", transcript))
        version = _agree(theirs)
        hello = msgspec.msgpack.decode(body, type=Hello)
        if not is_wanted(hello):
            return None
        await loop.sock_sendall(connection, _proof(key, b"accept", transcript))
    return hello, version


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
        more = await asyncio.get_running_loop().sock_recv(connection, count - len(data))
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
