"""Listening sockets."""

import asyncio
import errno
import logging
import os
import socket
from collections.abc import Callable

from streamcluster_broker.errors import StartupError

logger = logging.getLogger(__name__)

BACKLOG = 4096
ACCEPTS_PER_TURN = 64
OUT_OF_FILES_PAUSE_SECONDS = 0.5


def bind(host: str, port: int, purpose: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, port), family=family, backlog=BACKLOG, dualstack_ipv6=host == "::"
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise StartupError(f"cannot listen on {host}:{port} for {purpose}: {cause}") from error
    listener.setblocking(False)
    return listener


class Listener:
    def __init__(
        self, listener: socket.socket, on_connection: Callable[[socket.socket, str], None]
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._socket = listener
        self._on_connection = on_connection
        self._listen()

    def close(self) -> None:
        if self._socket.fileno() >= 0:
            self._loop.remove_reader(self._socket.fileno())
            self._socket.close()

    def _listen(self) -> None:
        if self._socket.fileno() >= 0:
            self._loop.add_reader(self._socket.fileno(), self._accept)

    def _accept(self) -> None:
        for _ in range(ACCEPTS_PER_TURN):
            try:
                connection, address = self._socket.accept()
            except OSError as error:
                if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM):
                    logger.error("cannot accept connections: %s", error)
                    self._loop.remove_reader(self._socket.fileno())
                    self._loop.call_later(OUT_OF_FILES_PAUSE_SECONDS, self._listen)
                return
            self._on_connection(connection, address[0])
