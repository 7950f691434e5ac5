"""A cluster's Services: for peers, to bootstrap from, for each broker, and to the outside."""

import hashlib
from collections.abc import Iterable

from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.layout import Door, Layout
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.observed import Observed
from streamcluster_operator.kinds import SERVICE, Owner, is_terminating
from streamcluster_operator.resources.listeners import BROKER_PLACEHOLDER, Listener
from streamcluster_operator.resources.model import Manifest


def shard_ports(name: str, first: int, shards: int) -> dict[str, int]:
    return {f"{name}-{shard}" if shard else name: first + shard for shard in range(shards)}


def door_ports(door: Door, shards: int) -> dict[str, int]:
    """By their names in the pod.

    A Service that names one leads only to pods that have it. So no client meets a pod that lacks
    its listener, and a port that was opened for the inside is never reached from the outside.
    """
    if door.external:
        name = f"ext-{hashlib.sha256(door.name.encode()).hexdigest()[:8]}"
    else:
        name = "kafka" if door.port == names.KAFKA_PORT else f"kafka-{door.port}"
    return shard_ports(name, door.port, shards)


def _ports(numbers: dict[str, int]) -> list[Manifest]:
    return [{"name": name, "port": port, "protocol": "TCP"} for name, port in numbers.items()]


def _by_name(numbers: dict[str, int]) -> list[Manifest]:
    return [each | {"targetPort": each["name"]} for each in _ports(numbers)]


def _one_pod(owner: Owner, pod: str) -> Manifest:
    """Kafka's metadata, not readiness, steers a broker's clients."""
    selector = owner.selector() | {"statefulset.kubernetes.io/pod-name": pod}
    return {"publishNotReadyAddresses": True, "selector": selector}


def services(
    owner: Owner, named: Names, brokers: int, shards: int, doors: Iterable[Door]
) -> list[Manifest]:
    """Those inside Kubernetes. Each broker's is an address that outlives its pod."""
    inside = sorted((each for each in doors if not each.external), key=lambda each: each.port)

    def for_clients(count: int) -> dict[str, int]:
        return {name: port for each in inside for name, port in door_ports(each, count).items()}

    # Brokers must find each other before any of them is ready.
    peers = {
        "clusterIP": "None",
        "publishNotReadyAddresses": True,
        "selector": owner.selector(),
        "ports": _ports({"peer": names.PEER_PORT}),
    }
    # A Service needs some port, even if every listener leads outside.
    first_ports = for_clients(1) or {"operator": names.OPERATOR_PORT}
    bootstrap = {"selector": owner.selector(), "ports": _by_name(first_ports)}
    # Peers dial the operator's listener here, to learn when the Service leads to a new pod.
    probed = shard_ports("operator", names.OPERATOR_PORT, shards)
    ports = _ports(for_clients(shards) | probed | {"metrics": names.METRICS_PORT})
    return [
        owner.child(SERVICE, named.peers, spec=peers),
        owner.child(SERVICE, named.bootstrap, spec=bootstrap),
        *(
            owner.child(SERVICE, pod, spec=_one_pod(owner, pod) | {"ports": ports})
            for pod in map(named.broker, range(brokers))
        ),
    ]


def external_services(
    owner: Owner, named: Names, listeners: list[Listener], layout: Layout, brokers: int, shards: int
) -> list[Manifest]:
    return [
        _external(owner, named, listener, door, broker, shards)
        for listener in listeners
        if (door := layout.door(listener.name)) and door.external
        for broker in (None, *range(brokers))
    ]


def _external(
    owner: Owner, named: Names, listener: Listener, door: Door, broker: int | None, shards: int
) -> Manifest:
    override, is_bootstrap = listener.override(broker), broker is None
    ports = _by_name(door_ports(door, 1 if is_bootstrap else shards))
    if override.node_port:
        ports = [each | {"nodePort": override.node_port + n} for n, each in enumerate(ports)]
    to = {"selector": owner.selector()} if broker is None else _one_pod(owner, named.broker(broker))
    chosen = {
        "externalTrafficPolicy": listener.external_traffic_policy,
        "loadBalancerSourceRanges": listener.source_ranges,
        "loadBalancerClass": listener.load_balancer_class,
    }
    spec = {"type": listener.type, **to, "ports": ports}
    spec |= {field: value for field, value in chosen.items() if value}
    service = owner.child(SERVICE, named.external(listener.name, broker), spec=spec)
    service["metadata"]["labels"][names.LISTENER_LABEL] = listener.name
    if annotations := (listener.annotations or {}) | (override.annotations or {}):
        whose = "bootstrap" if is_bootstrap else str(broker)
        service["metadata"]["annotations"] = {
            name: value.replace(BROKER_PLACEHOLDER, whose) for name, value in annotations.items()
        }
    return service


def unused_services(named: Names, observed: Observed, wanted: list[Manifest]) -> list[Manifest]:
    """Those to the outside that neither the spec nor any pod needs."""
    needed = {each["metadata"]["name"] for each in wanted} | {
        named.external(door.name, whose)
        for broker in observed.everyone
        for door in broker.layout.doors
        for whose in (None, broker.id)
        if door.external
    }
    found = observed.external_services.items()
    return [each for name, each in found if name not in needed and not is_terminating(each)]
