"""The parts of a StreamCluster that say how clients reach it."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from streamcluster_broker.settings import (
    DEFAULT_LISTENER,
    LISTENER_NAME,
    MAX_BROKERS,
    MAX_LISTENERS,
    Authentication,
)
from streamcluster_operator.resources.model import NUMBER, Model, rule, rules
from streamcluster_operator.resources.peers import Network, Peers

OPERATOR_LISTENER = "operator"
PLAIN_PORT = 9092
# A hundred apart, which leaves room for every shard.
LISTENER_PORTS = range(9400, 30000, 100)
BROKER_PLACEHOLDER = "{broker}"

ListenerType = Literal["Internal", "NodePort", "LoadBalancer"]

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_HOST = rf"^({_LABEL}(\.{_LABEL})*|[0-9a-f]*:[0-9a-f:]+)$"
_HOST_OF_EACH = r"^([a-z0-9][-a-z0-9.]*)?[{]broker[}]([-a-z0-9.]*[a-z0-9])?$"
_RESERVED = f"{OPERATOR_LISTENER} is the name of the operator's own listener"
_BAD_PORT = f"must be {PLAIN_PORT}, or a multiple of 100 from 9400 to 29900"
_NEEDS_TLS = "plain and tls need tls: true"
_ONLY_OUTSIDE = (
    "nodePort, annotations and externalTrafficPolicy are for a NodePort or LoadBalancer listener"
)
_ONLY_BALANCED = "is for a LoadBalancer listener; others take allowFrom"
_ONLY_ON_NODES = "is for a NodePort listener"
_SAME_PORT = "two listeners have the same port"


def _host(host: str) -> str:
    return str(ipaddress.ip_address(host)) if ":" in host else host


Host = Annotated[str, Field(max_length=253, pattern=_HOST), AfterValidator(_host)]


class ServiceOverride(Model):
    host: Host | None = None
    """The name or IP address that clients use, in place of the one that Kubernetes gives."""
    node_port: Annotated[int, Field(ge=1, le=65535), NUMBER] | None = None
    """The port on the nodes. A broker's further shards take the ports after it."""
    annotations: dict[str, str] | None = None
    """For this Service, on top of the listener's."""


class BrokerOverride(ServiceOverride):
    id: Annotated[int, Field(ge=0, lt=MAX_BROKERS), NUMBER]
    """The broker's id."""


def _has_no_service_fields(override: str) -> str:
    return f"!has({override}.nodePort) && !has({override}.annotations)"


class Listener(Model):
    model_config = ConfigDict(
        json_schema_extra=rules(
            rule(f"self.name != '{OPERATOR_LISTENER}'", _RESERVED, ".name"),
            rule(
                f"!has(self.port) || self.port == {PLAIN_PORT} || (self.port % 100 == 0"
                f" && self.port >= {LISTENER_PORTS[0]} && self.port <= {LISTENER_PORTS[-1]})",
                _BAD_PORT,
                ".port",
            ),
            rule(
                "!has(self.tls) || self.tls || !has(self.authentication)"
                " || !(self.authentication in ['plain', 'tls'])",
                _NEEDS_TLS,
                ".authentication",
            ),
            rule(
                "self.type != 'Internal' || (!has(self.annotations)"
                " && !has(self.externalTrafficPolicy)"
                f" && (!has(self.bootstrap) || ({_has_no_service_fields('self.bootstrap')}))"
                f" && (!has(self.brokers) || self.brokers.all(b, {_has_no_service_fields('b')})))",
                _ONLY_OUTSIDE,
            ),
            *(
                rule(f"self.type == '{kind}' || !has(self.{field})", message, f".{field}")
                for kind, field, message in (
                    ("LoadBalancer", "sourceRanges", _ONLY_BALANCED),
                    ("LoadBalancer", "loadBalancerClass", _ONLY_BALANCED),
                    ("NodePort", "addressType", _ONLY_ON_NODES),
                )
            ),
        )
    )

    name: Annotated[str, Field(max_length=11, pattern=LISTENER_NAME)]
    """Up to 11 lower-case letters, digits and dashes."""
    type: ListenerType = "Internal"
    """Internal is for clients inside Kubernetes. The others get a Service of that type for each
    broker, and one to bootstrap from."""
    tls: bool | None = None
    """Defaults to true if the listener leaves Kubernetes or its authentication needs TLS."""
    authentication: Authentication | None = None
    """Defaults to scram-sha-512 if the listener leaves Kubernetes, and else to none."""
    port: Annotated[int, NUMBER] | None = None
    """9092, or a multiple of 100 from 9400. Without one the listener named plain gets 9092, and
    another gets the first that is free and keeps it."""
    allow_from: Peers | None = None
    """Who may connect, as in a NetworkPolicy. Without it, anyone may."""
    host: Annotated[str, Field(max_length=253, pattern=_HOST_OF_EACH)] | None = None
    """The name that clients use for each broker, with {broker} for its id."""
    address_type: Literal["ExternalIP", "ExternalDNS", "InternalIP", "InternalDNS"] | None = None
    """Which of its node's addresses a broker has. Defaults to the first of these that there is."""
    annotations: dict[str, str] | None = None
    """For all the listener's Services. In a value, {broker} becomes the id, or bootstrap."""
    source_ranges: Annotated[list[Network], Field(min_length=1, max_length=64)] | None = None
    """The networks that the load balancers admit, like 203.0.113.0/24."""
    load_balancer_class: Annotated[str, Field(min_length=1, max_length=253)] | None = None
    """As in a Service."""
    external_traffic_policy: Literal["Cluster", "Local"] | None = None
    """As in a Service. With Local, brokers and allowFrom see the client's own address."""
    bootstrap: ServiceOverride | None = None
    """Overrides for the address to bootstrap from."""
    brokers: (
        Annotated[
            list[BrokerOverride],
            Field(
                max_length=MAX_BROKERS,
                json_schema_extra={
                    "x-kubernetes-list-type": "map",
                    "x-kubernetes-list-map-keys": ["id"],
                },
            ),
        ]
        | None
    ) = None
    """Overrides for single brokers."""

    @property
    def is_external(self) -> bool:
        return self.type != "Internal"

    @property
    def has_tls(self) -> bool:
        by_default = self.is_external or self.authentication in ("plain", "tls")
        return by_default if self.tls is None else self.tls

    @property
    def method(self) -> Authentication:
        return self.authentication or ("scram-sha-512" if self.is_external else "none")

    def override(self, broker: int | None) -> ServiceOverride:
        """None stands for the bootstrap address."""
        if broker is None:
            return self.bootstrap or ServiceOverride()
        return next((each for each in self.brokers or () if each.id == broker), ServiceOverride())

    def given_host(self, broker: int | None) -> str | None:
        if (own := self.override(broker).host) or broker is None or self.host is None:
            return own
        return self.host.replace(BROKER_PLACEHOLDER, str(broker))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name == OPERATOR_LISTENER:
            raise ValueError(_RESERVED)
        if self.port not in (None, PLAIN_PORT) and self.port not in LISTENER_PORTS:
            raise ValueError(f"port {_BAD_PORT}")
        if self.authentication in ("plain", "tls") and not self.has_tls:
            raise ValueError(f"authentication {_NEEDS_TLS}")
        overrides = (self.override(None), *(self.brokers or ()))
        for_services = (
            self.annotations,
            self.external_traffic_policy,
            *(field for each in overrides for field in (each.node_port, each.annotations)),
        )
        if not self.is_external and any(field is not None for field in for_services):
            raise ValueError(_ONLY_OUTSIDE)
        if self.type != "LoadBalancer" and (self.source_ranges or self.load_balancer_class):
            field = "sourceRanges" if self.source_ranges else "loadBalancerClass"
            raise ValueError(f"{field} {_ONLY_BALANCED}")
        if self.type != "NodePort" and self.address_type:
            raise ValueError(f"addressType {_ONLY_ON_NODES}")
        if (twice := _repeated([each.id for each in self.brokers or ()])) is not None:
            raise ValueError(f"broker {twice} is listed twice")
        return self


def _repeated(values: list[object]) -> object:
    return next((each for each in values if values.count(each) > 1), None)


def _distinct(listeners: list[Listener]) -> list[Listener]:
    if twice := _repeated([each.name for each in listeners]):
        raise ValueError(f"{twice} is listed twice")
    if _repeated([each.port for each in listeners if each.port]):
        raise ValueError(_SAME_PORT)
    return listeners


def check_node_ports(listeners: list[Listener], shards: int) -> None:
    taken: list[object] = []
    for listener in listeners:
        spans = [(listener.override(None), 1), *((each, shards) for each in listener.brokers or ())]
        for override, count in spans:
            if override.node_port:
                taken += range(override.node_port, override.node_port + count)
    if twice := _repeated(taken):
        raise ValueError(f"nodePort {twice} is needed twice; a broker takes one for each of cpus")


Listeners = Annotated[
    list[Listener],
    Field(
        min_length=1,
        # The operator has one of its own.
        max_length=MAX_LISTENERS - 1,
        json_schema_extra={
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["name"],
            **rules(
                rule(
                    "self.all(a, !has(a.port)"
                    " || self.exists_one(b, has(b.port) && b.port == a.port))",
                    _SAME_PORT,
                )
            ),
        },
    ),
    AfterValidator(_distinct),
]


def plain_listener() -> list[Listener]:
    return [Listener(name=DEFAULT_LISTENER)]


class ListenerStatus(Model):
    name: str
    """As in the spec."""
    type: ListenerType
    """As in the spec."""
    port: int
    """Of each broker's first shard."""
    tls: bool
    """Clients must use TLS."""
    authentication: Authentication
    """How clients must show who they are."""
    bootstrap_servers: str | None = None
    """The address for its clients, once there is one."""
    ready: bool = False
    """Every broker has the listener, and an address on it."""

    @property
    def protocol(self) -> str:
        """As in a client's `security.protocol`."""
        transport = "SSL" if self.tls else "PLAINTEXT"
        return transport if self.authentication in ("none", "tls") else f"SASL_{transport}"
