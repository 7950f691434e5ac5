"""A blocking client that sends exactly the requests, or the bytes, that a test gives it."""

import socket
import ssl
from collections import deque
from typing import Any, Self

from streamcluster_wire.apis import API_BY_REQUEST, Api
from streamcluster_wire.frames import read_response, request_bytes
from streamcluster_wire.message import Message


class RawClient:
    def __init__(
        self,
        address: str,
        timeout: float = 30.0,
        client_id: str = "test",
        tls: ssl.SSLContext | None = None,
    ) -> None:
        """`address` is "host:port"; of a bootstrap list, the first is used."""
        host, _, port = address.split(",")[0].rpartition(":")
        self.socket = socket.create_connection((host, int(port)), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname=host)
        self._client_id = client_id
        self._correlation_id = 0
        self._awaited: deque[tuple[Api, int, int]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def call(self, request: Message, version: int | None = None) -> Any:
        """The response to `request`, by default at the newest version that the codec has."""
        self.send(request, version)
        return self.receive()

    def send(self, request: Message, version: int | None = None, *, answered: bool = True) -> None:
        """Send without waiting. A Produce with acks=0 is not `answered`."""
        api = API_BY_REQUEST[type(request)]
        version = api.max_version if version is None else version
        self._correlation_id += 1
        if answered:
            self._awaited.append((api, version, self._correlation_id))
        self.socket.sendall(request_bytes(request, version, self._correlation_id, self._client_id))

    def receive(self) -> Any:
        """The next response, which must answer the oldest request still waiting."""
        api, version, expected = self._awaited.popleft()
        correlation_id, response = read_response(api, version, memoryview(self.receive_frame()))
        assert correlation_id == expected, "responses came out of order"
        return response

    def send_bytes(self, data: bytes) -> None:
        self.socket.sendall(data)

    def receive_frame(self) -> bytes:
        """One frame without its length. Raises ConnectionError if the broker hangs up."""
        return self._read(int.from_bytes(self._read(4)))

    def is_hung_up_on(self) -> bool:
        """Wait for what the broker does next: True if it closes, False if it sends something."""
        try:
            is_tls = isinstance(self.socket, ssl.SSLSocket)  # which cannot peek
            return not self.socket.recv(1, 0 if is_tls else socket.MSG_PEEK)
        except (ConnectionError, ssl.SSLError):
            return True

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (chunk := self.socket.recv(min(size - len(data), 1 << 20))):
                raise ConnectionResetError("the broker closed the connection")
            data += chunk
        return bytes(data)
