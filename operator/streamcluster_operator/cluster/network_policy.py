"""The NetworkPolicy: who may reach which of a broker's ports."""

from collections.abc import Iterable

from streamcluster_operator.cluster import names
from streamcluster_operator.cluster.layout import Door, Layout
from streamcluster_operator.kinds import COMPONENT_LABEL, NETWORK_POLICY, Owner
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.model import Manifest, dump
from streamcluster_operator.resources.peers import Peer

_OURS = {"app.kubernetes.io/name": "streamcluster"}


def network_policy(
    owner: Owner,
    spec: ClusterSpec,
    layout: Layout,
    shards: int,
    operator_namespace: str,
    running: Iterable[Door] = (),
    live: Manifest | None = None,
) -> Manifest:
    """A port that only pods not yet restarted have keeps the peers that `live` gives it."""
    brokers = {"podSelector": {"matchLabels": owner.selector()}}
    benchmarks = {"podSelector": {"matchLabels": _OURS | {COMPONENT_LABEL: "benchmark"}}}
    operator = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": operator_namespace}},
        "podSelector": {"matchLabels": _OURS | {COMPONENT_LABEL: "operator"}},
    }
    scrapers = _peers(spec.network_policy.metrics_from if spec.network_policy else None)
    allowed = {each.name: _peers(each.allow_from) for each in spec.listeners}
    by_port = {door.port: _rule(door.port, shards, allowed[door.name]) for door in layout.doors}
    earlier = {
        rule["ports"][0].get("port"): rule
        for rule in (live["spec"].get("ingress", ()) if live else ())
        if rule.get("ports")
    }
    for door in running:
        # Where there has been no policy, the port has been open.
        kept = earlier.get(door.port) if live else _rule(door.port, shards, [])
        if kept:
            by_port.setdefault(door.port, kept)
    ingress = [
        _rule(names.PEER_PORT, shards, [brokers]),
        _rule(names.ADMIN_PORT, 1, [operator]),
        _rule(names.OPERATOR_PORT, shards, [operator, brokers]),
        _rule(names.METRICS_PORT, 1, scrapers and [brokers, benchmarks, *scrapers]),
        *(rule for _, rule in sorted(by_port.items())),
    ]
    return owner.child(
        NETWORK_POLICY, owner.name, spec=brokers | {"policyTypes": ["Ingress"], "ingress": ingress}
    )


def _peers(given: list[Peer] | None) -> list[Manifest]:
    return [dump(each) for each in given or ()]


def _rule(first: int, count: int, peers: list[Manifest]) -> Manifest:
    """With no peers it admits everyone. Not every network plugin knows ranges of ports."""
    ports = [{"port": port, "protocol": "TCP"} for port in range(first, first + count)]
    return {"ports": ports, **({"from": peers} if peers else {})}
