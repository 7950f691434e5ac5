"""What a decision is made from, and what it comes to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from typing import NamedTuple

from streamcluster_broker.status import ClusterView, Intent, Obstacles
from streamcluster_operator.cluster.broker import Broker
from streamcluster_operator.cluster.layout import Door
from streamcluster_operator.resources.model import Manifest

# By listener and node id.
Addresses = dict[str, dict[int, tuple[str, int]]]


class Awaited(NamedTuple):
    """An address that clients cannot be given yet."""

    listener: str
    # None for the one to bootstrap from.
    broker: int | None
    reason: str
    message: str


@dataclass(frozen=True)
class Directions:
    """What the brokers are to tell clients."""

    addresses: Addresses = field(default_factory=dict)
    awaited: tuple[Awaited, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Observed:
    now: datetime
    # Those that the StatefulSet runs, by id. While scaling in, they are more than the spec's.
    brokers: tuple[Broker, ...]
    # Those with higher ids, of which something is left.
    departed: tuple[Broker, ...] = ()
    view: ClusterView | None = None
    # Why there is none.
    no_view: str = "no broker is running"
    # Some broker has been seen with a cluster id.
    founded: bool = True
    # Of the wanted pod template; None until the StatefulSet's controller has seen that.
    # The StatefulSet's currentRevision is no use here: under OnDelete it may never advance.
    revision: str | None = None
    # The size in the StatefulSet's claim template.
    claimed_size: str | None = None
    may_expand: bool = False
    # Steps that were refused in this pass, by their message, and why.
    refusals: Mapping[str, str] = field(default_factory=dict)
    # Of the listeners that leave Kubernetes, by name.
    external_services: Mapping[str, Manifest] = field(default_factory=dict)
    directions: Directions = field(default_factory=Directions)

    @property
    def everyone(self) -> tuple[Broker, ...]:
        return (*self.brokers, *self.departed)

    @property
    def running_doors(self) -> list[Door]:
        """Those that some pod has."""
        return list(dict.fromkeys(door for each in self.everyone for door in each.layout.doors))

    @property
    def recorded_addresses(self) -> Addresses:
        return (self.view.intent.addresses if self.view else None) or {}

    def most_shards(self, cpus: int) -> int:
        """When `cpus` is lowered, pods that have not yet restarted still need all their ports."""
        return max(cpus, *(broker.shards for broker in self.brokers))


class Action(Enum):
    NONE = auto()
    WAIT = auto()
    # For a pod whose broker holds up no partition.
    DELETE_POD = auto()
    # Through the disruption budget, so that a restart and a drain never overlap.
    EVICT_POD = auto()
    # For a pod whose kubelet will never confirm its end.
    FORCE_DELETE_POD = auto()
    SET_INTENT = auto()
    # Lowers the StatefulSet by one.
    SHRINK = auto()
    FORGET = auto()
    DELETE_SERVICE = auto()
    DELETE_CLAIM = auto()
    MARK_CLAIM_EMPTIED = auto()
    GROW_CLAIM = auto()
    # Deletes the StatefulSet and leaves its pods, which the next one adopts.
    RENEW_STATEFUL_SET = auto()


class Step(NamedTuple):
    action: Action
    reason: str
    message: str
    broker: Broker | None = None
    intent: Intent | None = None
    # What the step costs, although it is taken.
    warning: str = ""

    @property
    def acts(self) -> bool:
        return self.action not in (Action.NONE, Action.WAIT)


def wait(reason: str, message: str) -> Step:
    return Step(Action.WAIT, reason, message)


def first_of(obstacles: Obstacles, predicate: str) -> str:
    """Like "partition orders-0 (and 2 more) is moving: broker 3 is copying it"."""
    if not obstacles.first:
        return f"{obstacles.count} partition(s) {predicate}"
    first = obstacles.first[0]
    more = f" (and {obstacles.count - 1} more)" if obstacles.count > 1 else ""
    return f"partition {first.topic}-{first.partition}{more} {predicate}: {first.reason}"
