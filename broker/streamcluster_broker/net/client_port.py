"""One listener's port on one shard: TLS if it has that, and then on to the shard."""

import asyncio
import hashlib
import logging
import socket
import ssl
from collections.abc import Callable
from functools import partial

from streamcluster_broker.api.arrival import Arrival, ClientCertificate
from streamcluster_broker.complaints import Complaints
from streamcluster_broker.net.certificates import ServerCertificate
from streamcluster_broker.net.greetings import Greetings
from streamcluster_broker.net.subjects import distinguished_name
from streamcluster_broker.net.tls import secure
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.settings import ListenerSettings

logger = logging.getLogger(__name__)

HANDSHAKE_SECONDS = 10.0
# What a probe of the port, or a client that gives up, leaves behind.
_HUNG_UP = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)


class ClientPort:
    def __init__(
        self,
        runtime: Runtime,
        settings: ListenerSettings,
        certificate: ServerCertificate | None,
        greetings: Greetings,
        serve: Callable[[socket.socket, str, Arrival], None],
        on_bad_certificate: Callable[[], None],
        socket_path: str,
    ) -> None:
        self._settings = settings
        self._certificate = certificate
        self._greetings = greetings
        self._serve = serve
        self._on_bad_certificate = on_bad_certificate
        self._socket_path = socket_path
        self._complain = Complaints(runtime, logger, logging.WARNING)

    def admit(self, connection: socket.socket, host: str) -> None:
        if self._certificate is None:
            self._serve(connection, host, self._arrival(None))
        else:
            context = self._certificate.current.context
            self._greetings.start(connection, partial(self._greet, connection, host, context))

    async def _greet(self, connection: socket.socket, host: str, context: ssl.SSLContext) -> None:
        try:
            async with asyncio.timeout(HANDSHAKE_SECONDS):
                secured = await secure(connection, context)
        except OSError as error:
            is_absent = getattr(error, "reason", "") == "PEER_DID_NOT_RETURN_A_CERTIFICATE"
            if is_absent or isinstance(error, ssl.SSLCertVerificationError):
                self._on_bad_certificate()
            if isinstance(error, ssl.SSLError) and not isinstance(error, _HUNG_UP):
                self._complain(f"refusing {host} on listener {self._settings.name}: {_why(error)}")
        else:
            self._serve(secured, host, self._arrival(_certificate_of(secured)))

    def _arrival(self, certificate: ClientCertificate | None) -> Arrival:
        settings = self._settings
        return Arrival(
            settings.name,
            settings.authentication,
            certificate,
            declared_only=settings.declared_only,
            socket_path=self._socket_path,
        )


def _certificate_of(connection: ssl.SSLSocket) -> ClientCertificate | None:
    try:
        encoded, fields = connection.getpeercert(binary_form=True), connection.getpeercert()
    except OSError:  # It has gone already.
        return None
    if not encoded or not fields:
        return None
    return ClientCertificate(
        subject=distinguished_name(fields["subject"]),
        fingerprint=hashlib.sha256(encoded).hexdigest(),
        expires_ms=1000 * ssl.cert_time_to_seconds(str(fields["notAfter"])),
    )


def _why(error: ssl.SSLError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted: {error.verify_message}"
    if error.reason in ("WRONG_VERSION_NUMBER", "HTTP_REQUEST", "PACKET_LENGTH_TOO_LONG"):
        return "it does not speak TLS"
    return f"the TLS handshake failed: {(error.reason or 'no reason').lower().replace('_', ' ')}"
