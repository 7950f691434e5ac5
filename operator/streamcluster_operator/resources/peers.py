"""Who may connect, in the terms of a NetworkPolicy."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from streamcluster_operator.resources.model import Model, rule, rules
from streamcluster_operator.resources.placement import Labels

_ONE_KIND = "give either ipBlock, or podSelector, namespaceSelector or both"

Network = Annotated[
    str,
    Field(max_length=43, pattern=r"^([0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9a-f:]+)/[0-9]{1,3}$"),
    AfterValidator(lambda text: str(ipaddress.ip_network(text))),
]


class Requirement(Model):
    key: str
    """The label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How it is compared with the values."""
    values: list[str] | None = None
    """For In and NotIn."""


class Selector(Model):
    match_labels: Labels | None = None
    """Labels that must all be there."""
    match_expressions: list[Requirement] | None = None
    """Requirements that must all hold."""


class IpBlock(Model):
    cidr: Network
    """A network, like 203.0.113.0/24."""
    except_: Annotated[list[Network] | None, Field(alias="except")] = None
    """Parts of it that are left out."""


class Peer(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(
                "has(self.ipBlock) != (has(self.podSelector) || has(self.namespaceSelector))",
                _ONE_KIND,
            )
        )
    )

    pod_selector: Selector | None = None
    """Pods of this namespace, or of those that namespaceSelector picks."""
    namespace_selector: Selector | None = None
    """Namespaces."""
    ip_block: IpBlock | None = None
    """Addresses outside Kubernetes."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if bool(self.ip_block) == bool(self.pod_selector or self.namespace_selector):
            raise ValueError(_ONE_KIND)
        return self


# To a NetworkPolicy an empty list means everyone, which is not what it looks like.
Peers = Annotated[list[Peer], Field(min_length=1, max_length=64)]


class NetworkPolicy(Model):
    enabled: bool = True
    """With false the operator makes none, and allowFrom cannot be used."""
    metrics_from: Peers | None = None
    """Who may read the metrics, besides brokers and benchmarks. Without it, anyone may."""
