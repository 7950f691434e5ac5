"""What the status says of the listeners."""

from collections.abc import Iterable

from streamcluster_operator.cluster.addresses import Places
from streamcluster_operator.cluster.observed import Observed
from streamcluster_operator.resources.conditions import Finding
from streamcluster_operator.resources.listeners import ListenerStatus

_MOST_NODES = 3


def listener_statuses(
    places: list[Places], observed: Observed, previous: Iterable[ListenerStatus]
) -> list[ListenerStatus]:
    before = {(each.name, each.type): each.bootstrap_servers for each in previous}
    return [
        ListenerStatus(
            name=each.door.name,
            type=each.listener.type,
            port=each.door.port,
            tls=each.door.tls,
            authentication=each.door.authentication,
            bootstrap_servers=_bootstrap(each, observed)
            or before.get((each.door.name, each.listener.type)),
            ready=_obstacle(each, observed) is None,
        )
        for each in places
    ]


def listeners_ready(places: list[Places], observed: Observed) -> Finding:
    obstacles = (
        found._replace(message=f"listener {each.door.name}: {found.message}")
        for each in places
        if (found := _obstacle(each, observed))
    )
    names = ", ".join(each.door.name for each in places)
    return next(obstacles, Finding(True, "Listening", f"every broker has an address on {names}"))


def _bootstrap(places: Places, observed: Observed) -> str | None:
    if isinstance(places.bootstrap, str):
        return None
    host, (port, *_) = places.bootstrap
    told = observed.recorded_addresses.get(places.door.name, {})
    hosts = [host] if host else list(dict.fromkeys(told[node][0] for node in sorted(told)))
    spelt = (f"[{each}]" if ":" in each else each for each in hosts[:_MOST_NODES])
    return ",".join(f"{each}:{port}" for each in spelt) or None


def _obstacle(places: Places, observed: Observed) -> Finding | None:
    door, directions = places.door, observed.directions
    if not (with_pods := [each for each in observed.brokers if each.pod]):
        return Finding(False, "NotListening", "no broker has a pod")
    if without := [each.name for each in with_pods if door not in each.layout.doors]:
        return Finding(False, "NotListening", f"{without[0]} gets it when it restarts")
    if door.directed and observed.view is None:
        return Finding(None, "NoView", observed.no_view)
    if awaited := next((each for each in directions.awaited if each.listener == door.name), None):
        return Finding(False, awaited.reason, awaited.message)
    if directions.addresses.get(door.name) != observed.recorded_addresses.get(door.name):
        return Finding(False, "AddressPending", "the brokers are being told their addresses")
    return None
