"""The parts of a StreamCluster that are about certificates, and about an etcd of the user's."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from streamcluster_broker.settings import ETCD_URL, EtcdStoreSettings
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.conditions import Timestamp
from streamcluster_operator.resources.model import NUMBER, Model, rule, rules

# On the resource. Each new value asks once.
RENEW_ANNOTATION = f"{GROUP}/renew-certificate"
REPLACE_CA_ANNOTATION = f"{GROUP}/replace-ca"

_DAY_SECONDS = 24 * 3600
_OUTLIVES = "must not be more than authorityDays"

LocalName = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
Principal = Annotated[str, Field(max_length=512, pattern=r"^User:\S(.*\S)?$")]
# What is renewed with a third of its life left then has longer than the longest trust delay.
_Days = Annotated[int, Field(ge=30, le=36500), NUMBER]


class Tls(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule("self.certificateDays <= self.authorityDays", _OUTLIVES, ".certificateDays")
        )
    )

    secret_name: LocalName | None = None
    """A Secret in this namespace with the brokers' tls.crt and tls.key, and optionally ca.crt.
    Without one, the operator keeps an authority of its own."""
    certificate_days: _Days = 90
    """How long the operator's certificates last. It renews them after two thirds of that."""
    authority_days: _Days = 3650
    """The same, for its authorities."""
    trust_delay_seconds: Annotated[int, Field(ge=0, le=7 * _DAY_SECONDS), NUMBER] = _DAY_SECONDS
    """How long a new authority is in the published bundle before brokers use it, and how long the
    old one stays there afterwards. Clients must read the bundle again within this time."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.certificate_days > self.authority_days:
            raise ValueError(f"certificateDays {_OUTLIVES}")
        return self


class TlsStatus(Model):
    ca_bundle: str
    """The ConfigMap whose ca.crt holds the authorities that clients must trust."""
    certificate_expiry: Timestamp
    """When the first certificate that a broker has ends."""
    authority_expiry: Timestamp | None = None
    """When the authority that signed the newest one ends."""
    clients_authority_expiry: Timestamp
    """When the authority that signs clients' certificates ends."""
    switch_time: Timestamp | None = None
    """When the brokers will go over to a new authority."""


class Etcd(Model):
    endpoints: Annotated[
        list[Annotated[str, Field(max_length=270, pattern=ETCD_URL)]],
        Field(min_length=1, max_length=9),
    ]
    """The members' client URLs, like https://etcd-0.etcd:2379."""
    secret_name: LocalName | None = None
    """A Secret in this namespace with any of ca.crt, tls.crt and tls.key, username and password."""
    prefix: Annotated[str, Field(min_length=1, max_length=512)] | None = None
    """The keys are under it. Defaults to /streamcluster/NAMESPACE/NAME."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        EtcdStoreSettings(endpoints=tuple(self.endpoints))
        return self
