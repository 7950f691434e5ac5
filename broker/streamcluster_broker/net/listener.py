"""Listening sockets."""

import asyncio
import errno
import logging
import os
import socket
from collections.abc import Callable
from pathlib import Path

from streamcluster_broker.errors import StartupError

logger = logging.getLogger(__name__)

BACKLOG = 4096
ACCEPTS_PER_TURN = 64
OUT_OF_FILES_PAUSE_SECONDS = 0.5
_LONGEST_SOCKET_PATH = 103
# What ACLs and logs see as the host of a client on a Unix socket.
_SAME_MACHINE = "127.0.0.1"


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


def bind_path(path: Path) -> socket.socket | None:
    """None if the path is too long for a socket, as it may become when a folder is moved."""
    if len(os.fsencode(path)) > _LONGEST_SOCKET_PATH:
        return None
    listener = socket.socket(socket.AF_UNIX)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_socket():
            if listener.connect_ex(str(path)) == 0:
                raise OSError(errno.EADDRINUSE, "another process is listening")
            listener.close()
            listener = socket.socket(socket.AF_UNIX)
            path.unlink()
        listener.bind(str(path))
    except OSError as error:
        listener.close()
        raise StartupError(f"socketDir: cannot listen on {path}: {error.strerror}") from error
    listener.listen(BACKLOG)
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
            self._on_connection(
                connection, address[0] if isinstance(address, tuple) else _SAME_MACHINE
            )
