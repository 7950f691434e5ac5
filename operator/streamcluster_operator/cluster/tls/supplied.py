"""Reads a certificate from a Secret of the user's, in cert-manager's layout."""

import ssl
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from streamcluster_operator.certificates import KeyPair
from streamcluster_operator.cluster.names import CA_FIELD, CERTIFICATE_FIELD, PRIVATE_KEY_FIELD
from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.kinds import secret_field
from streamcluster_operator.resources.conditions import Finding, timestamp
from streamcluster_operator.resources.model import Manifest

_LEAST_RSA_BITS = 2048
_LONGEST_CHAIN = 8


class Supplied(NamedTuple):
    pair: KeyPair
    # The authority that its chain leads to; empty if that is not known.
    root: str


class _UnusableError(Exception):
    pass


@cache
def public_roots() -> tuple[bytes, ...]:
    """The system's authorities, in DER."""
    return tuple(ssl.create_default_context().get_ca_certs(binary_form=True))


def read_supplied(
    name: str, secret: Manifest | None, now: datetime, roots: Sequence[bytes] = ()
) -> Supplied | Finding:
    """Or else what is wrong with it. `roots` stand in for a missing ca.crt."""
    if secret is None:
        return Finding(False, "SecretMissing", f"there is no Secret {name} in this namespace")
    try:
        chain = _certificates(secret, CERTIFICATE_FIELD)
        _check_leaf(chain[0])
        key = _key_of(chain[0], secret)
        has_authority = bool(secret_field(secret, CA_FIELD).strip())
        given = _certificates(secret, CA_FIELD) if has_authority else []
        path = _path(chain[0], [*given, *chain[1:]])
        if has_authority and not any(each in given for each in path):
            raise _UnusableError(f"{CA_FIELD} holds no authority of {CERTIFICATE_FIELD}")
    except _UnusableError as fault:
        return Finding(False, "SecretUnreadable", f"Secret {name}: {fault}")
    except (ValueError, UnsupportedAlgorithm, x509.DuplicateExtension) as error:
        return Finding(False, "SecretUnreadable", f"Secret {name}: {CERTIFICATE_FIELD}: {error}")
    for each in path:
        about = (
            f"Secret {name}: the certificate of {each.subject.rfc4514_string() or 'the brokers'}"
        )
        if each.not_valid_after_utc <= now:
            ended = timestamp(each.not_valid_after_utc)
            return Finding(False, "CertificateExpired", f"{about} expired at {ended}")
        if each.not_valid_before_utc > now:
            starts = timestamp(each.not_valid_before_utc)
            return Finding(False, "CertificateNotYetValid", f"{about} is valid from {starts}")
    top = path[-1]
    root = top if top in given or _signed(top, top) else _public_root(top, roots)
    sent = [each for each in path if each is chain[0] or not _signed(each, each)]
    pair = KeyPair("".join(map(pem.as_pem, sent)), key)
    return Supplied(pair, pem.as_pem(root) if root else "")


def _certificates(secret: Manifest, field: str) -> list[x509.Certificate]:
    if not (content := secret_field(secret, field)):
        raise _UnusableError(f"it has no {field}")
    try:
        return x509.load_pem_x509_certificates(content)
    except ValueError:
        raise _UnusableError(f"{field} holds no certificate in PEM") from None


def _check_leaf(leaf: x509.Certificate) -> None:
    for extension in (each.value for each in leaf.extensions):
        if isinstance(extension, x509.BasicConstraints) and extension.ca:
            raise _UnusableError(
                f"{CERTIFICATE_FIELD} starts with an authority, whose key no broker may have; "
                "it must start with a server's certificate"
            )
        for_servers = ExtendedKeyUsageOID.SERVER_AUTH
        if isinstance(extension, x509.ExtendedKeyUsage) and for_servers not in extension:
            raise _UnusableError(f"{CERTIFICATE_FIELD} lacks the usage server auth")
    public = leaf.public_key()
    if isinstance(public, rsa.RSAPublicKey) and public.key_size < _LEAST_RSA_BITS:
        raise _UnusableError(f"its RSA key has fewer than {_LEAST_RSA_BITS} bits")


def _key_of(leaf: x509.Certificate, secret: Manifest) -> str:
    if not (content := secret_field(secret, PRIVATE_KEY_FIELD)):
        raise _UnusableError(f"it has no {PRIVATE_KEY_FIELD}")
    try:
        # That check takes most of a second for a large key, and nothing is signed here.
        key = serialization.load_pem_private_key(content, None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise _UnusableError(f"{PRIVATE_KEY_FIELD} is not an unencrypted key in PEM") from None
    if key.public_key() != leaf.public_key():
        raise _UnusableError(f"{PRIVATE_KEY_FIELD} is not the key of {CERTIFICATE_FIELD}")
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


def _path(leaf: x509.Certificate, others: list[x509.Certificate]) -> list[x509.Certificate]:
    """From the leaf up, as far as it goes."""
    path = [leaf]
    while len(path) < _LONGEST_CHAIN and not _signed(path[-1], path[-1]):
        issuers = [each for each in others if each not in path and _signed(path[-1], each)]
        if not issuers:
            break
        # An authority that was renewed with the same key may be listed twice.
        path.append(max(issuers, key=lambda each: (_signed(each, each), each.not_valid_after_utc)))
    return path


def _public_root(top: x509.Certificate, roots: Sequence[bytes]) -> x509.Certificate | None:
    issuer = top.issuer.public_bytes()
    named = (x509.load_der_x509_certificate(each) for each in roots if issuer in each)
    return next((each for each in named if _signed(top, each)), None)


def _signed(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    with suppress(ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        certificate.verify_directly_issued_by(issuer)
        return True
    return False
