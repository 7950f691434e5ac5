"""All that the operator knows of a cluster's certificates. It is one value in one Secret."""

from datetime import datetime, timedelta
from typing import Self

import msgspec
from msgspec import Struct

from streamcluster_operator.certificates import BACKDATED, KeyPair
from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.kinds import secret_field
from streamcluster_operator.resources.model import Manifest

KEYRING_FIELD = "keyring.json"
# Far longer than a kubelet takes to bring a changed Secret to its pods.
_KUBELET_ALLOWANCE = timedelta(hours=1)


class Anchor(Struct, frozen=True, omit_defaults=True):
    """An authority in the published bundle."""

    # Empty for one that the user's Secret does not name.
    certificate: str
    # When it was first seen in the ConfigMap.
    published: datetime | None = None
    # When no broker depended on it any more.
    retired: datetime | None = None


class Keyring(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    # What the brokers are given, with its chain.
    serving: KeyPair | None = None
    # The anchor that it leads to.
    root: str = ""
    # That with its key, if it is the operator's own.
    authority: KeyPair | None = None
    # The operator's next one, while clients learn of it.
    successor: KeyPair | None = None
    anchors: tuple[Anchor, ...] = ()
    # Earlier certificates that a broker may still have.
    superseded: tuple[str, ...] = ()
    # Oldest first.
    client_authorities: tuple[KeyPair, ...] = ()
    # The values of the two annotations that were last acted on.
    renewed_for: str = ""
    replaced_for: str = ""

    @classmethod
    def of(cls, secret: Manifest | None) -> Self | None:
        """None if it is not there, or is damaged."""
        try:
            ring = msgspec.json.decode(secret_field(secret, KEYRING_FIELD), type=cls)
            pairs = (ring.serving, ring.authority, ring.successor, *ring.client_authorities)
            for certificate in (*ring.superseded, *(each.certificate for each in pairs if each)):
                pem.first(certificate)
        except (msgspec.DecodeError, ValueError):
            return None
        return ring

    @property
    def bundle(self) -> str:
        """What clients must trust."""
        return "".join(each.certificate for each in self.anchors)

    @property
    def certificate(self) -> str:
        """The brokers' newest, without its chain. Empty if there is none yet."""
        return pem.leaf(self.serving.certificate) if self.serving else ""

    @property
    def issued(self) -> tuple[str, ...]:
        """The only certificates that the operator accepts from a broker."""
        return (self.certificate, *self.superseded) if self.serving else ()

    def client_authority(self, now: datetime) -> KeyPair:
        """The newest that every broker has had time to learn of."""
        settled = now - _KUBELET_ALLOWANCE - BACKDATED
        authorities = self.client_authorities
        known = [each for each in authorities if each.parsed().not_valid_before_utc <= settled]
        return known[-1] if known else authorities[0]
