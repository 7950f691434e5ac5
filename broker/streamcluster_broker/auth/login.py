"""One connection's proof of who it is, from its arrival until it closes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamcluster_broker.api.arrival import ClientCertificate
    from streamcluster_broker.api.connection import Connection
    from streamcluster_broker.auth.authenticator import Authenticator
    from streamcluster_broker.runtime import Timer


class Login:
    def __init__(self, authenticator: Authenticator, connection: Connection) -> None:
        self._authenticator = authenticator
        self._directory = authenticator.directory
        self._runtime = authenticator.runtime
        self._timer: Timer | None = None
        self.connection = connection

    def start(self) -> None:
        raise NotImplementedError

    def is_revoked(self) -> bool:
        raise NotImplementedError

    def closed(self) -> None:
        self._cancel_timer()
        self._authenticator.forget(self)

    def _after(self, seconds: float, callback: Callable[[], None]) -> None:
        """In place of any earlier."""
        self._cancel_timer()
        self._timer = self._runtime.call_later(seconds, callback)

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _fail(self, kind: str, why: str, last_word: Callable[[], None] | None = None) -> None:
        def close() -> None:
            if last_word:
                last_word()
            self.connection.stream.close()

        self._authenticator.note_failure(self.connection, kind, why)
        self.connection.pause()
        delay_ms = self._authenticator.config.connection_failed_authentication_delay_ms
        self._after(delay_ms / 1000, close)


class CertificateLogin(Login):
    """TLS has checked the certificate already."""

    _certificate: ClientCertificate | None = None
    _holder: str | None = None

    def start(self) -> None:
        arrival = self.connection.arrival
        certificate = arrival.certificate
        holder = self._directory.holder_of(certificate) if certificate else None
        if certificate is None or not (holder or certificate.subject):
            self._fail("certificate", "it showed no certificate with a subject")
        elif holder is None and arrival.declared_only:
            why = f"no declared user lists its certificate, which is for {certificate.subject!r}"
            self._fail("certificate", why)
        else:
            self._certificate, self._holder = certificate, holder
            self._authenticator.admit(self, holder or certificate.subject)
            self._after((certificate.expires_ms - self._runtime.wall_ms()) / 1000, self._expire)

    def is_revoked(self) -> bool:
        """Also if a user has taken the certificate up, since its name is then another."""
        certificate = self._certificate
        return certificate is not None and self._directory.holder_of(certificate) != self._holder

    def _expire(self) -> None:
        self._authenticator.end(self.connection, "expired", "its certificate has expired")
