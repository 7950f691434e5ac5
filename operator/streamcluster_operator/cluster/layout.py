"""What a broker's pod listens on. It is fixed for the pod's life, and written on the pod."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Self

import msgspec
from msgspec import Struct

from streamcluster_broker.settings import DEFAULT_LISTENER, Authentication
from streamcluster_operator.kinds import annotation
from streamcluster_operator.resources import GROUP
from streamcluster_operator.resources.cluster import ClusterSpec
from streamcluster_operator.resources.listeners import LISTENER_PORTS, PLAIN_PORT, Listener
from streamcluster_operator.resources.model import Manifest

LAYOUT_ANNOTATION = f"{GROUP}/listeners"
# On the key's Secret, so that the ports outlive the resource as the clients' settings do.
PORTS_ANNOTATION = f"{GROUP}/ports"


class Door(Struct, frozen=True, omit_defaults=True):
    """The part of a listener that only a restart can change."""

    name: str
    port: int
    tls: bool = False
    authentication: Authentication = "none"
    external: bool = False
    # Its addresses come from the intent, and are not those of the brokers' own Services.
    directed: bool = False


class Layout(Struct, frozen=True):
    # By name, so that reordering the spec restarts nothing.
    doors: tuple[Door, ...] = (Door(DEFAULT_LISTENER, PLAIN_PORT),)
    # For peers and the operator.
    tls: bool = False

    @classmethod
    def of_spec(cls, spec: ClusterSpec, ports: Mapping[str, int]) -> Self:
        listeners = sorted(spec.listeners, key=lambda each: each.name)
        return cls(tuple(_door(each, ports[each.name]) for each in listeners), spec.has_tls)

    @classmethod
    def of_pod(cls, pod: Manifest) -> Self:
        try:
            return msgspec.json.decode(annotation(pod, LAYOUT_ANNOTATION), type=cls)
        except msgspec.DecodeError:
            return cls()

    def door(self, name: str) -> Door | None:
        return next((each for each in self.doors if each.name == name), None)

    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    def settings_file(self, pod: str) -> str:
        """Each layout has its own, so a container that restarts in mid-roll comes back the same."""
        if self == Layout():
            return f"{pod}.json"
        return f"{pod}.{hashlib.sha256(self.text().encode()).hexdigest()[:8]}.json"


def _door(listener: Listener, port: int) -> Door:
    has_hosts = bool(listener.host) or any(each.host for each in listener.brokers or ())
    external = listener.is_external
    return Door(
        listener.name, port, listener.has_tls, listener.method, external, external or has_hosts
    )


def recorded_ports(key: Manifest | None) -> dict[str, int]:
    try:
        return msgspec.json.decode(
            annotation(key, PORTS_ANNOTATION) if key else "", type=dict[str, int]
        )
    except msgspec.DecodeError:
        return {}


def assign_ports(
    spec: ClusterSpec, recorded: Mapping[str, int], running: Iterable[Door]
) -> dict[str, int]:
    """Each listener's port. Raises ValueError if one asks for the port that another has."""
    running = tuple(running)
    known = {each.name: each.port for each in running} | dict(recorded)
    known = {name: port for name, port in known.items() if port in (PLAIN_PORT, *LISTENER_PORTS)}
    asked = {each.name: each.port for each in spec.listeners if each.port}
    ports = dict(asked)
    for name in (each.name for each in spec.listeners if each.name in known and not each.port):
        if rival := next((other for other, port in ports.items() if port == known[name]), None):
            raise ValueError(
                f"spec.listeners: {rival} asks for port {known[name]}, which {name} has; "
                f"give {name} another port"
            )
        ports[name] = known[name]
    # The clients of a listener that has just gone must not meet another in its place.
    taken = {*ports.values(), *known.values(), *(each.port for each in running)}
    for name in (each.name for each in spec.listeners if each.name not in ports):
        is_plain = name == DEFAULT_LISTENER and PLAIN_PORT not in ports.values()
        ports[name] = PLAIN_PORT if is_plain else next(n for n in LISTENER_PORTS if n not in taken)
        taken.add(ports[name])
    return dict(sorted(ports.items()))
