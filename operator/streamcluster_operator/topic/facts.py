"""What the decisions are made from: what a resource declares, and what the brokers have."""

from typing import NamedTuple

from streamcluster_operator.resources.model import Manifest, parse
from streamcluster_operator.resources.topic import TopicSpec, TopicStatus

_NODE_IDS_PER_SHARD = 1000


def broker_of(node: int) -> int:
    return node % _NODE_IDS_PER_SHARD


class Declared(NamedTuple):
    """A StreamTopic. One with a faulty spec still lays claim to its topic."""

    resource: Manifest
    name: str
    topic: str
    deletes: bool
    spec: TopicSpec | None
    fault: str
    previous: TopicStatus

    @classmethod
    def of(cls, resource: Manifest) -> "Declared":
        name, given = resource["metadata"]["name"], resource["spec"]
        try:
            spec, fault = parse(TopicSpec, given, "spec"), ""
        except ValueError as error:
            spec, fault = None, str(error)
        deletes = given.get("deletionPolicy") == "Delete"
        previous = TopicStatus.model_validate(resource.get("status", {}), extra="ignore")
        return cls(resource, name, given.get("topicName", name), deletes, spec, fault, previous)


class Partition(NamedTuple):
    """All by node id. While it moves, `replicas` has the old and the new ones."""

    replicas: tuple[int, ...]
    in_sync: tuple[int, ...]
    adding: tuple[int, ...] = ()
    removing: tuple[int, ...] = ()

    @property
    def is_moving(self) -> bool:
        return bool(self.adding or self.removing)


class Topic(NamedTuple):
    id: str
    partitions: tuple[Partition, ...]
    # Only those that are set on the topic itself.
    config: dict[str, str]

    @property
    def replication_factor(self) -> int:
        return min(len(each.replicas) - len(each.adding) for each in self.partitions)


class Broker(NamedTuple):
    id: int
    nodes: tuple[int, ...]
    rack: str | None = None
    live: bool = True


class Observed(NamedTuple):
    # Without those that the cluster is scaling away from.
    brokers: tuple[Broker, ...]
    # Every topic, by name; settings are read only for those that are declared.
    topics: dict[str, Topic]
