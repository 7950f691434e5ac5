"""One kept-alive HTTP connection to a store's server."""

import http.client
import select
import ssl
from collections.abc import Callable
from urllib.parse import urlsplit

HTTP_FAULTS = (OSError, http.client.HTTPException)


class Endpoint:
    def __init__(self, url: str, timeout: float, tls: Callable[[], ssl.SSLContext]) -> None:
        """`tls` is called for each new connection, so renewed certificates are taken up."""
        self.url = url
        self._address = urlsplit(url)
        self._timeout = timeout
        self._tls = tls
        self._connection: http.client.HTTPConnection | None = None

    def call(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        """The status and the body, or one of `HTTP_FAULTS`."""
        try:
            connection = self._connect()
            headers = {"User-Agent": "streamcluster-broker", **headers}
            connection.request(method, self._address.path.rstrip("/") + path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()
        except HTTP_FAULTS:
            self.close()
            raise

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> http.client.HTTPConnection:
        if self._connection and not _is_usable(self._connection):
            self.close()
        if self._connection is None:
            host, port = self._address.hostname or "", self._address.port
            if self._address.scheme == "https":
                self._connection = http.client.HTTPSConnection(
                    host, port or 443, timeout=self._timeout, context=self._tls()
                )
            else:
                self._connection = http.client.HTTPConnection(host, port or 80, self._timeout)
        return self._connection


def _is_usable(connection: http.client.HTTPConnection) -> bool:
    """An idle connection is readable only when the server has hung up."""
    if connection.sock is None:
        return False
    poller = select.poll()
    poller.register(connection.sock, select.POLLIN)
    return not poller.poll(0)
