"""A server's certificate, taken up afresh whenever its files change."""

import logging
import re
import ssl
from functools import partial
from pathlib import Path
from typing import NamedTuple

from streamcluster_broker.errors import StartupError
from streamcluster_broker.runtime import Lane, Runtime
from streamcluster_broker.settings import TlsSettings

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


class Loaded(NamedTuple):
    context: ssl.SSLContext
    # In DER.
    certificate: bytes
    files: tuple[bytes, ...]


class ServerCertificate:
    """Open connections keep the one that they began with."""

    def __init__(self, settings: TlsSettings) -> None:
        self._settings = settings
        self._fault = ""
        try:
            self.current = _load(settings, None)
        except OSError as error:
            raise StartupError(str(error)) from None

    def watch(self, runtime: Runtime) -> None:
        def check() -> None:
            runtime.offload(Lane.READ, partial(_load, self._settings, self.current), checked)

        def checked(found: Loaded | Exception) -> None:
            runtime.call_later(POLL_SECONDS, check)
            fault = str(found) if isinstance(found, Exception) else ""
            if fault and fault != self._fault:
                logger.warning("keeping the certificate in use: %s", fault)
            self._fault = fault
            if isinstance(found, Loaded) and found is not self.current:
                self.current = found
                logger.info("took up a new certificate", extra={"file": self._settings.cert_file})

        runtime.call_later(POLL_SECONDS, check)


def _load(settings: TlsSettings, known: Loaded | None) -> Loaded:
    files = _read(settings)
    if known and files == known.files:
        return known
    if (leaf := _CERTIFICATE.search(files[0])) is None:
        raise OSError(f"{settings.cert_file}: holds no certificate in PEM")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    # A resumed session would outlive a change of the authorities that clients must come from.
    context.options |= ssl.OP_NO_TICKET | ssl.OP_NO_RENEGOTIATION
    context.num_tickets = 0
    try:
        # Without a password, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except ssl.SSLError as error:
        is_other = error.reason == "KEY_VALUES_MISMATCH"
        fault = "is not the key of" if is_other else "must be an unencrypted PEM key for"
        raise OSError(f"{settings.key_file}: {fault} {settings.cert_file}") from None
    if settings.client_ca_file:
        try:
            context.load_verify_locations(settings.client_ca_file)
        except ssl.SSLError:
            raise OSError(f"{settings.client_ca_file}: holds no certificate in PEM") from None
        context.verify_mode = ssl.CERT_REQUIRED
    if _read(settings) != files:
        return _load(settings, known)
    return Loaded(context, ssl.PEM_cert_to_DER_cert(leaf[0].decode("ascii", "replace")), files)


def _read(settings: TlsSettings) -> tuple[bytes, ...]:
    paths = settings.cert_file, settings.key_file, settings.client_ca_file
    try:
        return tuple(Path(path).read_bytes() for path in paths if path)
    except OSError as error:
        raise OSError(f"{error.filename}: cannot be read: {error.strerror}") from None
