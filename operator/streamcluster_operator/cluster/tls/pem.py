"""Questions about certificates in PEM."""

import ipaddress
from collections.abc import Iterable
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding


def first(pem: str) -> x509.Certificate:
    return x509.load_pem_x509_certificate(pem.encode())


def as_pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(Encoding.PEM).decode()


def leaf(chain: str) -> str:
    return as_pem(first(chain))


def expiry(pem: str) -> datetime:
    return first(pem).not_valid_after_utc


def is_ageing(pem: str, now: datetime) -> bool:
    """Two thirds of its life are over."""
    certificate = first(pem)
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    return now >= start + (end - start) * 2 / 3


def lacking(pem: str, hosts: Iterable[str]) -> list[str]:
    """The hosts that a client would not accept this certificate for."""
    try:
        names = first(pem).extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return list(hosts)
    addresses = set(names.get_values_for_type(x509.IPAddress))
    domains = {name.lower() for name in names.get_values_for_type(x509.DNSName)}

    def holds(host: str) -> bool:
        try:
            return ipaddress.ip_address(host) in addresses
        except ValueError:
            return host.lower() in domains or f"*.{host.lower().partition('.')[2]}" in domains

    return [host for host in hosts if not holds(host)]
