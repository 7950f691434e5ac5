"""A cluster's Services: one for peers, one to bootstrap from, and one for each broker."""

from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.kinds import SERVICE, Owner
from streamcluster_operator.resources.model import Manifest


def shard_ports(name: str, first: int, shards: int) -> dict[str, int]:
    return {f"{name}-{shard}" if shard else name: first + shard for shard in range(shards)}


def _ports(numbers: dict[str, int]) -> list[Manifest]:
    return [{"name": name, "port": port, "protocol": "TCP"} for name, port in numbers.items()]


def services(owner: Owner, named: Names, brokers: int, shards: int) -> list[Manifest]:
    # Brokers must find each other before any of them is ready.
    peers = {
        "clusterIP": "None",
        "publishNotReadyAddresses": True,
        "selector": owner.selector(),
        "ports": _ports({"peer": names.PEER_PORT}),
    }
    bootstrap = {"selector": owner.selector(), "ports": _ports({"kafka": names.KAFKA_PORT})}
    return [
        owner.child(SERVICE, named.peers, spec=peers),
        owner.child(SERVICE, named.bootstrap, spec=bootstrap),
        *(_broker_service(owner, named.broker(n), shards) for n in range(brokers)),
    ]


def _broker_service(owner: Owner, pod: str, shards: int) -> Manifest:
    """An address that outlives the pod. Kafka's metadata, not readiness, steers its clients."""
    ports = shard_ports("kafka", names.KAFKA_PORT, shards) | {"metrics": names.METRICS_PORT}
    spec = {
        "publishNotReadyAddresses": True,
        "selector": owner.selector() | {"statefulset.kubernetes.io/pod-name": pod},
        "ports": _ports(ports),
    }
    return owner.child(SERVICE, pod, spec=spec)
