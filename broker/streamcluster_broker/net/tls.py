"""TLS on a non-blocking socket. OpenSSL reads and writes the socket itself, with no copy."""

import asyncio
import os
import socket
import ssl
from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

T = TypeVar("T")

LARGEST_RECORD = 16 * 1024
# The most that is encrypted in one call, and that a blocked connection holds of a file.
WRITE_BYTES = 128 * 1024
_WOULD_BLOCK = (ssl.SSLWantReadError, ssl.SSLWantWriteError)


class TlsIo:
    """The three calls that a `Channel` makes of a plain socket.

    OpenSSL counts a write only once all of it has gone, and must be offered the same bytes until
    then. A channel always offers the head of its output, so it does that.
    """

    def __init__(self, connection: ssl.SSLSocket) -> None:
        self._socket = connection
        # Given a buffer, it returns a count.
        self._read = cast("Callable[[int, memoryview], int]", connection.read)
        self._from_file = b""
        # Bytes that are decrypted and unread. The socket does not show them as readable.
        self.pending = connection.pending

    def recv_into(self, room: memoryview) -> int:
        read, size, total = self._read, len(room), 0
        try:
            total = count = read(size, room)
            # After a short record there is seldom another, and the loop will tell of it.
            while count > LARGEST_RECORD // 2 and total < size:
                total += (count := read(size - total, room[total:]))
        except _WOULD_BLOCK:
            if not total:
                raise BlockingIOError from None
        except OSError:
            # What came before the fault is still handled; the next read meets it again.
            if not total:
                raise
        return total

    def send(self, data: bytes | bytearray | memoryview, _flags: int = 0, /) -> int:
        write, size, total = self._socket.write, len(data), 0
        try:
            if size <= WRITE_BYTES:
                return write(data)
            with memoryview(data) as view:
                while total < size:
                    with view[total : total + WRITE_BYTES] as piece:
                        total += write(piece)
        except _WOULD_BLOCK:
            if not total:
                raise BlockingIOError from None
        return total

    def sendfile(self, fd: int, position: int, size: int) -> int:
        total = 0
        try:
            while total < size:
                wanted = min(size - total, WRITE_BYTES)
                self._from_file = self._from_file or os.pread(fd, wanted, position + total)
                if not self._from_file:
                    break
                total += self._socket.write(self._from_file)
                self._from_file = b""
        except _WOULD_BLOCK:
            if not total:
                raise BlockingIOError from None
        return total


async def secure(connection: socket.socket, context: ssl.SSLContext) -> ssl.SSLSocket:
    """Takes the socket over, and closes it if the handshake fails."""
    connection.setblocking(False)
    is_server = context.protocol == ssl.PROTOCOL_TLS_SERVER
    with connection:
        if connection.family != socket.AF_UNIX:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        secured = context.wrap_socket(connection, is_server, do_handshake_on_connect=False)
    try:
        await _when_ready(secured, secured.do_handshake)
    except BaseException:
        secured.close()
        raise
    return secured


async def receive(connection: socket.socket, most: int) -> bytes:
    await asyncio.sleep(0)  # or a fast sender would hold the loop
    return await _when_ready(connection, partial(connection.recv, most))


async def send_all(connection: socket.socket, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[await _when_ready(connection, partial(connection.send, rest), writes=True) :]


async def _when_ready(connection: socket.socket, step: Callable[[], T], writes: bool = False) -> T:
    """Repeats `step` until it does not block. The loop's own calls refuse TLS sockets."""
    loop, fd = asyncio.get_running_loop(), connection.fileno()
    while True:
        try:
            return step()
        except BlockingIOError:
            needs_room = writes
        except _WOULD_BLOCK as blocked:
            needs_room = isinstance(blocked, ssl.SSLWantWriteError)
        ready = asyncio.Event()
        (loop.add_writer if needs_room else loop.add_reader)(fd, ready.set)
        try:
            await ready.wait()
        finally:
            (loop.remove_writer if needs_room else loop.remove_reader)(fd)
