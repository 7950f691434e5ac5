"""Spells a certificate's subject by RFC 2253, as Kafka does for a principal's name."""

import re
from typing import Any

_SHORT = {
    "commonName": "CN",
    "countryName": "C",
    "domainComponent": "DC",
    "localityName": "L",
    "organizationName": "O",
    "organizationalUnitName": "OU",
    "stateOrProvinceName": "ST",
    "streetAddress": "STREET",
    "userId": "UID",
}
_SPECIAL = re.compile(r'[,+"\\<>;=#]|\A | \Z')


def distinguished_name(subject: Any) -> str:
    """`subject` is as `ssl` gives it: the most general part first."""
    return ",".join(
        "+".join(f"{_SHORT.get(kind, kind)}={_escaped(value)}" for kind, value in part)
        for part in reversed(subject)
    )


def _escaped(value: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", value)
