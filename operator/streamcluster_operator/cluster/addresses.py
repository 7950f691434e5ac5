"""Where clients find each broker on the listeners whose addresses are not fixed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from streamcluster_broker.settings import MAX_BROKERS
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.layout import Door, Layout
from streamcluster_operator.cluster.names import Names
from streamcluster_operator.cluster.observed import Addresses, Awaited, Directions, Observed
from streamcluster_operator.cluster.tls import pem
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.listeners import Listener

_ADDRESS_TYPES = ("ExternalIP", "ExternalDNS", "InternalIP", "InternalDNS")
_NO_ADDRESS = "AddressPending"


class Place(NamedTuple):
    # Empty for the bootstrap Service of a NodePort listener, which is on every node.
    host: str
    # By shard.
    ports: tuple[int, ...]


class Places(NamedTuple):
    """Where Kubernetes and the spec put one listener. Text says why that is not known yet."""

    listener: Listener
    door: Door
    bootstrap: Place | str
    brokers: Mapping[int, Place | str]

    def hosts(self) -> list[str]:
        """Those in the spec count before their Services are ready, so no kubelet is awaited."""
        found = (self.bootstrap, *self.brokers.values())
        given = map(self.listener.given_host, (None, *self.brokers))
        return list(
            filter(None, (*given, *(each.host for each in found if isinstance(each, Place))))
        )


def places_of(named: Names, spec: ClusterSpec, layout: Layout, observed: Observed) -> list[Places]:
    """In the spec's order."""
    shards = observed.most_shards(spec.cpus)
    doors = {door.name: door for door in layout.doors}

    def place(listener: Listener, broker: Broker | None) -> Place | str:
        if listener.is_external:
            return _outside(named, listener, observed, broker)
        own = named.host(broker.name if broker else named.bootstrap)
        ports = tuple(doors[listener.name].port + n for n in range(shards if broker else 1))
        return Place(listener.given_host(broker.id if broker else None) or own, ports)

    return [
        Places(
            each,
            doors[each.name],
            place(each, None),
            {broker.id: place(each, broker) for broker in observed.brokers},
        )
        for each in spec.listeners
    ]


def _outside(
    named: Names, listener: Listener, observed: Observed, broker: Broker | None
) -> Place | str:
    name = named.external(listener.name, broker.id if broker else None)
    service = observed.external_services.get(name)
    if service is None or service["spec"].get("type") != listener.type:
        return f"the Service {name} is still to be made"
    host = listener.given_host(broker.id if broker else None)
    ports = sorted(service["spec"]["ports"], key=lambda each: each["port"])
    if listener.type == "LoadBalancer":
        ingress = service.get("status", {}).get("loadBalancer", {}).get("ingress", ())
        given = (each.get("hostname") or each.get("ip") for each in ingress)
        if not (assigned := next(filter(None, given), None)):
            return f"the Service {name} has no load balancer yet"
        return Place(host or assigned, tuple(each["port"] for each in ports))
    if broker and not host:
        kinds = (listener.address_type,) if listener.address_type else _ADDRESS_TYPES
        if not (host := next(filter(None, map(broker.node_addresses.get, kinds)), None)):
            lacks = f"the node {broker.node} has no {listener.address_type or 'address'}"
            return lacks if broker.placed else f"{broker.name} has no node yet"
    return Place(host or "", tuple(each["nodePort"] for each in ports))


def needed_hosts(places: list[Places]) -> list[str]:
    """What the certificate must hold."""
    return list(dict.fromkeys(host for each in places if each.door.tls for host in each.hosts()))


def optional_hosts(named: Names, places: list[Places], observed: Observed) -> list[str]:
    """Other spellings of the bootstrap Service, and the names that clients still have."""
    long = named.host(named.bootstrap)
    spellings = [named.bootstrap, long.removesuffix(".svc"), long, f"{long}.cluster.local"]
    running = {door.name for each in observed.everyone for door in each.layout.doors if door.tls}
    with_tls = running | {each.door.name for each in places if each.door.tls}
    told = (nodes for name, nodes in observed.recorded_addresses.items() if name in with_tls)
    return [*spellings, *(host for nodes in told for host, _ in nodes.values() if host.isascii())]


def directions(places: list[Places], observed: Observed, certificate: str) -> Directions:
    """A broker keeps its address until it can have the new one. `certificate` is the newest."""
    addresses: Addresses = {}
    awaited = list(_bootstrap_waits(places, observed, certificate))
    wanted = {each.door.name: each for each in places}

    def keep(broker: Broker, listener: str) -> bool:
        nodes = observed.recorded_addresses.get(listener, {})
        own = {node: each for node, each in nodes.items() if node % MAX_BROKERS == broker.id}
        if own:
            addresses.setdefault(listener, {}).update(own)
        return bool(own)

    for broker in observed.everyone:
        outdated = set()
        for door in broker.layout.doors:
            new = wanted.get(door.name)
            if not new or broker.id not in new.brokers or not _is_reached_alike(door, new.door):
                outdated.add(door.name)
                if door.directed:
                    keep(broker, door.name)
        for listener, door, _, by_broker in places:
            if not door.directed or door.name in outdated or broker.id not in by_broker:
                continue
            place = by_broker[broker.id]
            if isinstance(place, str):
                if not keep(broker, door.name):
                    awaited.append(Awaited(listener.name, broker.id, _NO_ADDRESS, place))
            elif door.tls and (lack := _lack(broker, place.host, observed, door, certificate)):
                keep(broker, door.name)
                awaited.append(Awaited(listener.name, broker.id, "NameNotCertified", lack))
            else:
                for shard, port in enumerate(place.ports):
                    node = broker.id + MAX_BROKERS * shard
                    addresses.setdefault(door.name, {})[node] = place.host, port
    return Directions(addresses, tuple(awaited))


def _is_reached_alike(old: Door, new: Door) -> bool:
    same_way = old.external == new.external and (new.external or old.port == new.port)
    return same_way and new.directed


def _lack(broker: Broker, host: str, observed: Observed, door: Door, newest: str) -> str:
    """Why the broker cannot be given this name. A pod with no TLS yet will start with `newest`."""
    told = observed.recorded_addresses.get(door.name, {}).get(broker.id)
    shown = broker.certificate if broker.layout.tls else newest
    if not shown:
        return "" if told and told[0] == host else f"{broker.name} has not shown its certificate"
    if not pem.lacking(shown, [host]):
        return ""
    if pem.lacking(newest, [host]):
        return f"the certificate lacks {host}"
    return f"{broker.name} waits for its kubelet to bring the certificate for {host}"


def _bootstrap_waits(places: list[Places], observed: Observed, newest: str) -> Iterator[Awaited]:
    shown = {newest, *(each.certificate for each in observed.brokers)} - {""}
    for listener, door, place, _ in places:
        if isinstance(place, str):
            yield Awaited(listener.name, None, _NO_ADDRESS, place)
        elif door.tls and place.host and any(pem.lacking(each, [place.host]) for each in shown):
            lack = f"a broker's certificate does not hold {place.host} yet"
            yield Awaited(listener.name, None, "NameNotCertified", lack)
