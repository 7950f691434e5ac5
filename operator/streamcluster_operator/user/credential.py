"""What a user proves itself with: a password, or a client certificate."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization

from streamcluster_operator.certificates import KeyPair, issue
from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.cluster.tls.keyring import Keyring
from streamcluster_operator.kinds import secret_field
from streamcluster_operator.resources.conditions import Finding
from streamcluster_operator.resources.model import Manifest
from streamcluster_operator.resources.user import CredentialKind, PasswordSource

MAX_PASSWORD_BYTES = 512
NO_AUTHORITY = Finding(
    False, "WaitingForAuthority", "the cluster has no valid authority for client certificates yet"
)


@dataclass(frozen=True)
class Credential:
    password: str = field(default="", repr=False)
    pair: KeyPair | None = None
    # The fingerprint of the certificate before this one, which is good until it expires.
    former: str = ""

    @property
    def kind(self) -> CredentialKind:
        return "Certificate" if self.pair else "Password"

    @property
    def fingerprints(self) -> tuple[str, ...]:
        return tuple(filter(None, (_fingerprint(self.pair), self.former))) if self.pair else ()


def _fingerprint(pair: KeyPair) -> str:
    return pair.parsed().fingerprint(hashes.SHA256()).hex()


def new_password() -> Credential:
    """192 bits, which need no quoting in a shell, a URL or a properties file."""
    return Credential(secrets.token_hex(24))


def read_password(content: bytes) -> str:
    """Empty if it cannot be one. Editors and `echo` add a line break that no one means."""
    try:
        password = content.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        return ""
    return password if password.isprintable() and len(content) <= MAX_PASSWORD_BYTES else ""


def supplied_password(source: PasswordSource, secret: Manifest | None) -> Credential | Finding:
    if secret is None:
        fault = "is not in this namespace"
    elif secret.get("type") == "kubernetes.io/service-account-token":
        fault = "holds a ServiceAccount's token"
    elif not (content := secret_field(secret, source.key)):
        fault = f"has nothing under the key {source.key}"
    elif password := read_password(content):
        return Credential(password)
    else:
        fault = f"must hold one line of UTF-8 text, of at most {MAX_PASSWORD_BYTES} bytes"
    return Finding(False, "PasswordUnusable", f"Secret {source.name} {fault}")


def read_pair(certificate: bytes, key: bytes) -> KeyPair | None:
    """None unless the two belong together."""
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):
        pair = KeyPair(certificate.decode(), key.decode())
        private = serialization.load_pem_private_key(key, None, unsafe_skip_rsa_key_validation=True)
        if private.public_key() == pair.parsed().public_key():
            return pair
    return None


def certificate_for(
    name: str, held: Credential | None, ring: Keyring | None, days: int, now: datetime
) -> Credential | Finding:
    """The one that is held, for as long as that is good."""
    if ring is None or not ring.client_authorities:
        return NO_AUTHORITY
    authority = ring.client_authority(now)
    if (end := pem.expiry(authority.certificate)) <= now:
        return NO_AUTHORITY
    former = ""
    if held and held.pair and _is_trusted(held.pair, ring):
        certificate = held.pair.certificate
        # None outlasts its authority, so a new one may gain nothing until there is a new authority.
        if not pem.is_ageing(certificate, now) or pem.expiry(certificate) >= end:
            return held
        former = _fingerprint(held.pair)
    return Credential(pair=issue(authority, name, now, timedelta(days=days)), former=former)


def _is_trusted(pair: KeyPair, ring: Keyring) -> bool:
    for authority in ring.client_authorities:
        with suppress(ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
            pair.parsed().verify_directly_issued_by(authority.parsed())
            return True
    return False
