"""The next revision while it is being made, and the shape of a change to it."""

from typing import Any, Protocol

from msgspec import Struct, structs

from streamcluster_broker.metadata.state import Acls, ClusterState, Partition, Topic


class Outcome(Struct, frozen=True):
    """A change's answer: a Kafka error code (0 is success), its cause, and a number it yields."""

    error: int = 0
    message: str | None = None
    value: int = 0
    deleted_acls: Acls = {}


DONE = Outcome()


class Draft:
    """A working copy. `state.brokers` and `state.topics` are its own and may be edited in place."""

    def __init__(self, base: ClusterState) -> None:
        self.base = base
        self.state = structs.replace(
            base, brokers=dict(base.brokers), topics=dict(base.topics), notices=dict(base.notices)
        )

    def set(self, **fields: Any) -> None:
        self.state = structs.replace(self.state, **fields)

    def set_partition(self, topic: Topic, index: int, partition: Partition) -> None:
        partitions = (*topic.partitions[:index], partition, *topic.partitions[index + 1 :])
        self.state.topics[topic.name] = structs.replace(topic, partitions=partitions)

    @property
    def changed(self) -> bool:
        return self.state != self.base


class Change(Protocol):
    def apply(self, draft: Draft) -> Outcome:
        """Check against the draft and edit it, or refuse and leave it alone.

        This runs again on a newer draft whenever a swap loses a race, so it must be pure.
        """
