"""What to do about each StreamTopic. A conflict changes nothing about its topic."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from streamcluster_operator.resources.conditions import Finding
from streamcluster_operator.resources.topic import TopicSpec
from streamcluster_operator.topic.facts import Declared, Observed, Topic
from streamcluster_operator.topic.replicas import Placer

_INTERNAL_TOPICS = ("__consumer_offsets", "__transaction_state")

DUPLICATE = "Duplicate"
# These pass by themselves, so they are looked at again soon.
APPLYING = "Applying"
CHANGING_REPLICATION = "ChangingReplication"
WAITING_FOR_BROKERS = "WaitingForBrokers"


@dataclass(frozen=True)
class Plan:
    """`finding` is the Ready condition before any of the changes."""

    finding: Finding
    # The resource has no conflict with the topic, and so takes charge of it.
    manages: bool = False
    create: TopicSpec | None = None
    # None resets one.
    settings: dict[str, str | None] = field(default_factory=dict)
    partitions: int | None = None
    moves: dict[int, tuple[int, ...]] = field(default_factory=dict)

    @property
    def has_changes(self) -> bool:
        return bool(self.create or self.settings or self.partitions or self.moves)


def objections(declared: Iterable[Declared]) -> dict[str, Finding]:
    """By resource name: what is wrong whatever the brokers have."""
    found: dict[str, Finding] = {}
    holders: dict[str, str] = {}
    for each in sorted(declared, key=_seniority):
        holder = holders.setdefault(each.topic, each.name)
        if holder != each.name:
            message = f"the older StreamTopic {holder} manages the topic {each.topic}"
            found[each.name] = Finding(False, DUPLICATE, message)
        elif each.topic in _INTERNAL_TOPICS:
            message = f"the brokers manage {each.topic} themselves"
            found[each.name] = Finding(False, "InternalTopic", message)
        elif each.spec is None:
            found[each.name] = Finding(False, "InvalidSpec", each.fault)
    return found


def _seniority(declared: Declared) -> tuple[str, bool, str]:
    """Creation times are whole seconds, so of two as old the one that is in charge stays so."""
    created = declared.resource["metadata"]["creationTimestamp"]
    return created, declared.previous.topic_id is None, declared.name


def plans(declared: Iterable[Declared], observed: Observed, brokers: int) -> dict[str, Plan]:
    """By topic, for resources that met no objection. `brokers` is the cluster's spec.brokers."""
    placer = Placer(observed)
    found = {}
    for each in declared:
        assert each.spec is not None
        topic = observed.topics.get(each.topic)
        if conflict := _conflict(each.spec, topic, brokers, len(observed.brokers)):
            found[each.topic] = Plan(conflict)
        elif topic is None:
            creating = Finding(False, APPLYING, "creating the topic")
            found[each.topic] = Plan(creating, create=each.spec)
        else:
            ours = each.previous.managed_config if each.previous.topic_id == topic.id else []
            found[each.topic] = _alteration(each.spec, ours, topic, placer)
    return found


def _conflict(spec: TopicSpec, topic: Topic | None, wanted: int, joined: int) -> Finding | None:
    if topic and spec.partitions and spec.partitions < len(topic.partitions):
        count = len(topic.partitions)
        message = f"the topic has {count} partitions, and cannot shrink to {spec.partitions}"
        return Finding(False, "FewerPartitions", message)
    factor = spec.replication_factor or 0
    if factor > wanted:
        message = f"replicationFactor is {factor}, but the cluster's spec.brokers is {wanted}"
        return Finding(False, "TooFewBrokers", message)
    if factor > joined:
        message = f"replicationFactor is {factor}, but only {joined} of the brokers have joined"
        return Finding(False, WAITING_FOR_BROKERS, message)
    return None


def _alteration(spec: TopicSpec, set_before: list[str], topic: Topic, placer: Placer) -> Plan:
    settings: dict[str, str | None] = {
        name: spec.config.get(name)
        for name in sorted({*spec.config, *set_before})
        if spec.config.get(name) != topic.config.get(name)
    }
    partitions = spec.partitions if spec.partitions != len(topic.partitions) else None
    factor = spec.replication_factor
    # Growth goes first, so that one round of moves covers the new partitions too.
    moves = placer.moves(topic, factor) if factor and not partitions else {}
    if settings or partitions or moves:
        finding = Finding(False, APPLYING, "changing the topic")
    else:
        finding = _unfinished_moves(topic, factor) or _as_declared(spec, topic)
    return Plan(finding, manages=True, settings=settings, partitions=partitions, moves=moves)


def _unfinished_moves(topic: Topic, factor: int | None) -> Finding | None:
    """A rebalance, which swaps one replica for another, leaves the topic as declared."""
    waiting = [
        (index, each)
        for index, each in enumerate(topic.partitions)
        if {len(each.replicas) - len(each.adding), len(each.replicas) - len(each.removing)}
        != {factor}
    ]
    if factor is None or not waiting:
        return None
    index, first = waiting[0]
    behind = [node for node in first.replicas if node not in (*first.in_sync, *first.removing)]
    cause = f"; partition {index} waits for node {behind[0]} to catch up" if behind else ""
    message = (
        f"{len(waiting)} of {len(topic.partitions)} partitions do not have "
        f"replication factor {factor} yet{cause}"
    )
    return Finding(False, CHANGING_REPLICATION, message)


def _as_declared(spec: TopicSpec, topic: Topic) -> Finding:
    others = ", ".join(sorted(topic.config.keys() - spec.config.keys()))
    aside = f"; it also sets {others}, which the spec does not name" if others else ""
    return Finding(True, "AsDeclared", f"the topic is as declared{aside}")
