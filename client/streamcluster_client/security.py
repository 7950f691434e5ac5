"""How a client checks brokers, and proves to them who it is."""

import os
import ssl
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from streamcluster_wire import scram

PLAIN = "PLAIN"
MECHANISMS = (scram.SHA_256, scram.SHA_512, PLAIN)
_KNOWN_ELSEWHERE = ("OAUTHBEARER", "GSSAPI", "AWS_MSK_IAM")
_PEM_START = "-----BEGIN "

# The text itself, or the path of a file that holds it.
Pem = str | os.PathLike[str]


class Security:
    """TLS is on if `tls` or any of its settings is given, and SASL if `mechanism` is.

    One may serve many clients, on any loops. No error or repr shows a password or a key.
    """

    def __init__(
        self,
        *,
        tls: bool = False,
        ca: Pem | None = None,
        server_name: str | None = None,
        check_hostname: bool = True,
        certificate: Pem | None = None,
        key: Pem | None = None,
        key_password: str | None = None,
        context: ssl.SSLContext | None = None,
        mechanism: str | None = None,
        username: str | None = None,
        password: str | None = None,
    ) -> None:
        has_pem = (ca, certificate, key) != (None, None, None)
        if context and (has_pem or not check_hostname):
            raise ValueError("a context replaces ca, certificate, key and check_hostname")
        if key is not None and certificate is None:
            raise ValueError("a key needs its certificate")
        self.tls = bool(tls or has_pem or context or server_name or not check_hostname)
        self.server_name = server_name
        self.has_certificate = certificate is not None
        self.mechanism = None if mechanism is None else check_mechanism(mechanism)
        self.username, self.password = username or "", password or ""
        self._check_login()
        self._ca, self._certificate, self._key = ca, certificate, key
        self._key_password = key_password
        self._check_hostname = check_hostname
        self._files = [each for each in (ca, certificate, key) if each and not _is_text(each)]
        self._stamps = self._stamp_files()
        self._context = context or (self._new_context() if self.tls else None)
        self._salting = threading.Lock()
        self._salted = lru_cache(maxsize=4)(scram.salt_password)

    def __repr__(self) -> str:
        return f"Security(tls={self.tls}, mechanism={self.mechanism!r})"

    def context(self) -> ssl.SSLContext | None:
        """Files that have changed are read again. Until they fit together, the old ones serve."""
        if (stamps := self._stamp_files()) != self._stamps:
            with suppress(ValueError):
                self._context, self._stamps = self._new_context(), stamps
        return self._context

    def salt_password(self, mechanism: str, password: bytes, salt: bytes, rounds: int) -> bytes:
        """It blocks. Connections that open together share one derivation."""
        with self._salting:
            return self._salted(mechanism, password, salt, rounds)

    def _check_login(self) -> None:
        if self.mechanism is None:
            if self.username or self.password:
                raise ValueError(f"a user name or password needs a mechanism: {_choices()}")
        elif not (self.username and self.password):
            raise ValueError(f"{self.mechanism} needs a user name and a password")
        elif self.mechanism == PLAIN and not self.tls:
            raise ValueError("PLAIN would send the password in clear, so it needs TLS")
        elif any(c == "\0" or "\ud800" <= c <= "\udfff" for c in self.username + self.password):
            raise ValueError("a user name and a password must be text without NUL")

    def _stamp_files(self) -> list[tuple[int, int, int]]:
        try:
            return [(s.st_ino, s.st_mtime_ns, s.st_size) for s in map(os.stat, self._files)]
        except (OSError, ValueError):
            return []

    def _new_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = self._check_hostname
        # As in Java, any certificate of the bundle is an anchor, be it a root or not.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if self._ca is None:
            context.load_default_certs()
        else:
            try:
                context.load_verify_locations(cadata=_read(self._ca, "the CA bundle"))
            except ssl.SSLError:
                raise ValueError("the CA bundle holds no valid certificate") from None
        if self._certificate is not None:
            self._load_identity(context, self._certificate)
        return context

    def _load_identity(self, context: ssl.SSLContext, certificate: Pem) -> None:
        both = _read(certificate, "the client's certificate")
        if self._key is not None:
            both += "\n" + _read(self._key, "the client's key")
        if "PRIVATE KEY-----" not in both:
            raise ValueError("the client's certificate needs its private key")
        try:
            with _as_file(both) as path:
                # With no password at all, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(path, password=self._key_password or "")
        except ssl.SSLError as error:
            fault = "or its certificate is damaged"
            if error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
                fault = "does not belong to its certificate"
            elif "ENCRYPTED" in both:
                fault = "is encrypted, and its password is wrong or missing"
            raise ValueError(f"the client's key {fault}") from None


def check_mechanism(mechanism: str) -> str:
    """Its proper name."""
    name = mechanism.strip().upper()
    if name in MECHANISMS:
        return name
    # Any other word might be a password in the wrong place.
    is_known = name in _KNOWN_ELSEWHERE or name.startswith("SCRAM-")
    subject = f"the SASL mechanism {name}" if is_known else "this SASL mechanism"
    raise ValueError(f"{subject} is not supported; use {_choices()}")


def _choices() -> str:
    return f"{', '.join(MECHANISMS[:-1])} or {MECHANISMS[-1]}"


def _is_text(pem: Pem) -> bool:
    return isinstance(pem, str) and _PEM_START in pem


def _read(pem: Pem, what: str) -> str:
    if _is_text(pem):
        data = str(pem).encode()
    else:
        try:
            data = Path(pem).read_bytes()
        except OSError as error:
            # A string may be a key that has lost its first line, so only a path is shown.
            place = "PEM text or a file" if isinstance(pem, str) else f"read from {pem}"
            raise ValueError(f"{what} cannot be {place}: {error.strerror}") from None
    # PEM is ASCII, but the comments around it may not be.
    if _PEM_START not in (text := data.decode("ascii", "ignore")):
        raise ValueError(f"{what} is not PEM; a JKS or PKCS #12 store must be converted")
    return text


@contextmanager
def _as_file(text: str) -> Iterator[str]:
    """OpenSSL takes a key from a file only. Where the system allows, that is never on a disk."""
    if hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("key"), "w") as memory:
            print(text, file=memory, flush=True)
            yield f"/proc/self/fd/{memory.fileno()}"
    else:
        with tempfile.NamedTemporaryFile("w") as file:
            print(text, file=file, flush=True)
            yield file.name
