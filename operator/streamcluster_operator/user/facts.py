"""What the decisions are made from: a resource with its Secrets, and its cluster."""

from dataclasses import dataclass, field
from typing import Self

from streamcluster_operator.cluster.tls.keyring import Keyring
from streamcluster_operator.kinds import Owner, annotation, is_terminating, owned_by
from streamcluster_operator.resources.cluster import ClusterStatus
from streamcluster_operator.resources.listeners import ListenerStatus
from streamcluster_operator.resources.model import Manifest, parse
from streamcluster_operator.resources.security import Tls
from streamcluster_operator.resources.user import UserSpec, name_fault
from streamcluster_operator.user.credential import Credential
from streamcluster_operator.user.secret import credential_in


@dataclass
class Declared:
    """A StreamUser."""

    resource: Manifest
    owner: Owner
    # Or else what is wrong with it.
    spec: UserSpec | str
    # The Secret of its name, whoever made that.
    secret: Manifest | None = field(default=None, repr=False)
    # The one that passwordFrom names.
    source: Manifest | None = field(default=None, repr=False)

    @classmethod
    def of(cls, resource: Manifest) -> Self:
        owner = Owner.of(resource)
        try:
            spec = name_fault(owner.name) or parse(UserSpec, resource["spec"], "spec")
        except ValueError as error:
            spec = str(error)
        return cls(resource, owner, spec)

    @property
    def name(self) -> str:
        return self.owner.name

    @property
    def own_secret(self) -> Manifest | None:
        """Only one that was made for this very resource. Labels prove nothing."""
        secret = self.secret
        is_own = secret and owned_by(secret, self.owner.uid) and not is_terminating(secret)
        return secret if is_own else None

    @property
    def held(self) -> Credential | None:
        return credential_in(self.own_secret) if self.own_secret else None

    def noted(self, name: str) -> str:
        return annotation(self.own_secret, name) if self.own_secret else ""


@dataclass(frozen=True)
class Setting:
    """What a cluster has to offer its users."""

    cluster: str
    listeners: list[ListenerStatus]
    has_acls: bool
    certificate_days: int
    ring: Keyring | None = field(repr=False)
    # The Secrets that the namespace's clusters name, which may be still to come: name to cluster.
    named_secrets: dict[str, str]

    @classmethod
    def of(cls, cluster: Manifest, neighbours: list[Manifest], ring: Keyring | None) -> Self:
        spec = cluster["spec"]
        return cls(
            cluster["metadata"]["name"],
            ClusterStatus.model_validate(cluster.get("status", {}), extra="ignore").listeners,
            spec.get("authorization") == "acl",
            spec.get("tls", {}).get("certificateDays", Tls().certificate_days),
            ring,
            {
                name: each["metadata"]["name"]
                for each in neighbours
                for part in ("tls", "etcd")
                if (name := each["spec"].get(part, {}).get("secretName"))
            },
        )
