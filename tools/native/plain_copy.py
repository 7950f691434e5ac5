"""What the kernel can do with no protocol: loopback TCP to a file, and that file back to TCP.

Each end is a thread that spends its time in system calls. Nothing is checked or flushed.
"""

import os
import socket
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools.compare import machine
from tools.compare.errors import CompareError

# Which is faster depends on the processor's caches.
_CHUNKS = (256 << 10, 1 << 20)

_End = Callable[[socket.socket], None]


def bytes_per_second(folder: Path, size: int, server_cpus: set[int]) -> tuple[float, float]:
    """To the file and from it, each with the chunk that suits it best."""
    rates = [_there_and_back(folder, size, chunk, server_cpus) for chunk in _CHUNKS]
    return max(there for there, _ in rates), max(back for _, back in rates)


def _there_and_back(folder: Path, size: int, chunk: int, cpus: set[int]) -> tuple[float, float]:
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        store = partial(_receive, size, chunk, file.write)
        there = _seconds(partial(_send, size, memoryview(os.urandom(chunk))), store, cpus)
        if file.tell() != size:
            raise CompareError(f"the copy stored {file.tell():,} bytes of {size:,}")
        serve = partial(_send_file, size, file.fileno())
        back = _seconds(partial(_receive, size, chunk, len), serve, cpus)
    return size / there, size / back


def _seconds(client_end: _End, server_end: _End, server_cpus: set[int]) -> float:
    def serve(connection: socket.socket) -> None:
        with connection, machine.on_cpus(server_cpus):
            server_end(connection)

    with (
        ThreadPoolExecutor(1) as thread,
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(listener.getsockname()) as client,
    ):
        began = time.perf_counter()
        served = thread.submit(serve, listener.accept()[0])
        client_end(client)
        served.result()
        return time.perf_counter() - began


def _send(size: int, chunk: memoryview, connection: socket.socket) -> None:
    for sent in range(0, size, len(chunk)):
        connection.sendall(chunk[: size - sent])


def _send_file(size: int, file: int, connection: socket.socket) -> None:
    sent = 0
    while sent < size:
        sent += os.sendfile(connection.fileno(), file, sent, size - sent)


def _receive(
    size: int, chunk: int, take: Callable[[memoryview], object], connection: socket.socket
) -> None:
    buffer = memoryview(bytearray(chunk))
    while size:
        count = connection.recv_into(buffer, min(size, chunk), socket.MSG_WAITALL)
        if not count:
            raise CompareError(f"the copy ended {size:,} bytes early")
        take(buffer[:count])
        size -= count
