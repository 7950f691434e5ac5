# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""A `Stream` on a non-blocking socket, plain or with TLS.

It drives the socket itself, since the loop's transports cannot use `sendfile`.
"""

import asyncio
import logging
import os
import socket
import ssl
from collections import deque
from contextlib import suppress
from functools import partial

from streamcluster_broker.net.stream import Session
from streamcluster_broker.net.tls import TlsIo
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.storage.descriptors import FileSlice

logger = logging.getLogger(__name__)

SMALLEST_BUFFER = 4096
# A busy connection's buffer grows to this; only a larger frame makes it grow further.
BUSY_BUFFER = 1 << 20
UNLIMITED = 1 << 30
# Unlike TCP's, this buffer does not grow by itself. Linux caps it at net.core.wmem_max.
_UNIX_SEND_BYTES = 4 << 20
_UNSENT_BYTES = 128 << 10
_MORE: int = getattr(socket, "MSG_MORE", 0)


class Channel:
    def __init__(self, runtime: Runtime, connection: socket.socket) -> None:
        connection.setblocking(False)
        with suppress(OSError):  # the other end may be gone already
            if connection.family == socket.AF_UNIX:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _UNIX_SEND_BYTES)
            else:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._runtime = runtime
        self._loop = asyncio.get_running_loop()
        self._socket = connection
        self._fd = connection.fileno()
        tls = self._tls = TlsIo(connection) if isinstance(connection, ssl.SSLSocket) else None
        self._io = tls or connection
        self._sendfile = tls.sendfile if tls else partial(os.sendfile, self._fd)
        self._session: Session
        self._open = True
        self._closed = asyncio.Event()

        # Unread input is _input[_start:_end].
        self._input = memoryview(bytearray(SMALLEST_BUFFER))
        self._start = self._end = 0
        self._reading = False
        self._had_input = False
        self._offer_due = False

        # Output is _parts, less _sent bytes of the first, and then _tail.
        self._parts: deque[bytearray | FileSlice] = deque()
        self._sent = 0
        self._tail = bytearray()
        self._flush_due = False
        self._writing = False
        self._file_bytes_per_turn = UNLIMITED
        self.backlog = 0

    def attach(self, session: Session) -> None:
        self._session = session
        self._set_reading(True)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self._tail += data
        self.backlog += len(data)
        if not self._flush_due:
            self._flush_due = True
            self._runtime.call_soon(self._flush)

    def write_file(self, part: FileSlice) -> None:
        if not self._open:
            part.release()
            return
        if self._tail:
            self._parts.append(self._tail)
            self._tail = bytearray()
        self._parts.append(part)
        self.backlog += len(part)
        self.write(b"")

    def keep_unsent_short(self) -> None:
        # The rest would be sent from the handler of the peer's ACKs, on whichever CPU runs that.
        option = getattr(socket, "TCP_NOTSENT_LOWAT", None)
        if option is not None and self._socket.family != socket.AF_UNIX:
            with suppress(OSError):
                self._socket.setsockopt(socket.IPPROTO_TCP, option, _UNSENT_BYTES)

    def resume(self) -> None:
        if self._start != self._end and not self._offer_due:
            self._offer_due = True
            self._runtime.call_soon(self.offer_again)

    def offer_again(self) -> None:
        """Like `resume`, but at once."""
        self._offer_due = False
        if self._open and self._start != self._end:
            self._offer()

    def close(self) -> None:
        if self._open:
            try:
                self._send()
            except OSError as error:
                logger.debug("last write failed: %s", error)
            self._abort()

    @property
    def is_open(self) -> bool:
        return self._open

    async def wait_closed(self) -> None:
        await self._closed.wait()

    def shrink_if_idle(self) -> None:
        if not self._had_input and not self._end and len(self._input) > SMALLEST_BUFFER:
            self._resize(SMALLEST_BUFFER)
        self._had_input = False

    def _readable(self) -> None:
        end = self._end
        try:
            count = self._io.recv_into(self._input[end:] if end else self._input)
        except BlockingIOError:
            return
        except OSError:
            count = 0
        if count:
            self._had_input = True
            self._end = end + count
            self._offer()
        else:
            self._abort()

    def _readable_with_tls(self) -> None:
        if self._reading:
            self._readable()
            self._read_decrypted()

    def _read_decrypted(self) -> None:
        if self._reading and self._tls and self._tls.pending():
            self._runtime.call_soon(self._readable_with_tls)

    def _offer(self) -> None:
        end = self._end
        try:
            start = self._session.received(self._input, self._start, end)
        except Exception as error:
            self._session_failed(error)
            return
        if start == end and end < len(self._input):
            self._start = self._end = 0
        elif self._open:
            self._start = start
            self._make_room()
            return
        if not self._reading:
            self._set_reading(True)

    def _session_failed(self, error: Exception) -> None:
        """What a peer's message broke off midway cannot be trusted, so the broker ends."""
        raise error

    def _make_room(self) -> None:
        size, unread = len(self._input), self._end - self._start
        if unread == size and self._session.is_stalled():
            self._set_reading(False)
            return
        if unread == size or (self._end == size and size < BUSY_BUFFER):
            self._resize(2 * size)
        else:
            self._compact()
        self._set_reading(True)

    def _compact(self) -> None:
        unread = self._end - self._start
        if self._start and (not unread or 4 * self._end > 3 * len(self._input)):
            self._input[:unread] = self._input[self._start : self._end]
            self._start, self._end = 0, unread

    def _resize(self, size: int) -> None:
        unread = self._input[self._start : self._end]
        self._input = memoryview(bytearray(size))
        self._input[: len(unread)] = unread
        self._start, self._end = 0, len(unread)

    def _set_reading(self, reading: bool) -> None:
        if self._open and reading != self._reading:
            self._reading = reading
            if reading and self._tls:
                self._loop.add_reader(self._fd, self._readable_with_tls)
                self._read_decrypted()
            elif reading:
                self._loop.add_reader(self._fd, self._readable)
            else:
                self._loop.remove_reader(self._fd)

    def _flush(self) -> None:
        if not self._open:
            return
        try:
            self._send()
        except BlockingIOError:
            pass
        except OSError:
            self._abort()
            return
        if self.backlog:
            self._blocked()
            return
        if self._writing:
            self._unblocked()
        self._flush_due = False
        self._session.drained()

    def _blocked(self) -> None:
        if not self._writing:
            self._writing = True
            self._loop.add_writer(self._fd, self._flush)

    def _unblocked(self) -> None:
        self._writing = False
        self._loop.remove_writer(self._fd)

    def _send(self) -> None:
        parts, room = self._parts, self._file_bytes_per_turn
        while parts:
            part, sent = parts[0], self._sent
            if isinstance(part, bytearray):
                count = self._io.send(memoryview(part)[sent:] if sent else part, _MORE)
            else:
                if room <= 0:
                    return
                count = self._sendfile(part.fd, part.position + sent, min(len(part) - sent, room))
                room -= count
                if not count:
                    raise OSError("the log was truncated while it was being sent")
            self.backlog -= count
            if sent + count < len(part):
                self._sent += count
                return
            self._sent = 0
            parts.popleft()
            if not isinstance(part, bytearray):
                part.release()
        if self._tail:
            count = self._io.send(self._tail)
            self.backlog -= count
            del self._tail[:count]

    def _abort(self) -> None:
        if not self._open:
            return
        self._set_reading(False)
        self._open = False
        if self._writing:
            self._unblocked()
        self._socket.close()
        for part in self._parts:
            if not isinstance(part, bytearray):
                part.release()
        self._parts.clear()
        # The session and this refer to each other, so the buffers would wait for the collector.
        self._input, self._tail = memoryview(b""), bytearray()
        self._start = self._end = 0
        self._closed.set()
        self._session.closed()
