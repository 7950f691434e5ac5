"""Changes to one partition's in-sync set or leader."""

from abc import abstractmethod

from msgspec import Struct
from msgspec.structs import replace

from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.partitions import (
    Loss,
    elect,
    revise,
    with_isr,
    with_leader,
    without,
)
from streamcluster_broker.metadata.state import ClusterState, Partition, broker_of
from streamcluster_wire.errors import ErrorCode


class _PartitionChange(Struct, frozen=True, tag=True):
    topic: str
    topic_id: bytes
    index: int
    # The version that the author saw. Any change since, of leader or ISR, voids this one.
    version: int

    def apply(self, draft: Draft) -> Outcome:
        topic = draft.state.topics.get(self.topic)
        if topic is None or topic.id != self.topic_id:
            return Outcome(ErrorCode.UNKNOWN_TOPIC_ID)
        partition = topic.partitions[self.index]
        if partition.version != self.version:
            return Outcome(ErrorCode.INVALID_UPDATE_VERSION)
        edited = self.edit(partition, topic.required_isr(partition), draft.state)
        if edited is None:
            return Outcome(ErrorCode.INELIGIBLE_REPLICA)
        revise(draft, topic, self.index, edited)
        return DONE

    @abstractmethod
    def edit(self, partition: Partition, required: int, state: ClusterState) -> Partition | None:
        """The partition after the change, or None to refuse."""


def _still_running(incarnations: dict[int, int], state: ClusterState) -> bool:
    """What was learnt of a replica's log is void once its broker has restarted."""
    return all(
        state.is_live(node) and state.brokers[broker_of(node)].incarnation == incarnation
        for node, incarnation in incarnations.items()
    )


class AlterIsr(_PartitionChange, frozen=True):
    # The incarnation in which each of these nodes caught up.
    add: dict[int, int] = {}
    remove: tuple[int, ...] = ()

    def edit(self, partition: Partition, required: int, state: ClusterState) -> Partition | None:
        if not _still_running(self.add, state):
            return None
        isr = [node for node in (*partition.isr, *self.add) if node not in self.remove]
        return with_isr(partition, isr, required)


class TransferLeader(_PartitionChange, frozen=True):
    heir: int

    def edit(self, partition: Partition, required: int, state: ClusterState) -> Partition | None:
        return with_leader(partition, self.heir, required) if self.heir in partition.isr else None


class ElectLongest(_PartitionChange, frozen=True):
    """Revives a partition with no safe replica alive."""

    winner: int
    # The incarnation of every node whose log was compared.
    compared: dict[int, int]
    # A person's choice: replicas that are down no longer count, whatever they hold.
    give_up: bool = False

    def edit(self, partition: Partition, required: int, state: ClusterState) -> Partition | None:
        if not _still_running(self.compared, state):
            return None
        if self.give_up:
            partition = replace(partition, eligible=(), suspects=())
        return with_leader(partition, self.winner, required)


class DisownReplica(_PartitionChange, frozen=True):
    """A replica has found damage in its log."""

    node: int

    def edit(self, partition: Partition, required: int, state: ClusterState) -> Partition | None:
        partition = elect(
            without(partition, [self.node], Loss.EVERYTHING, required), required, state
        )
        # A new epoch voids all that the replica has acknowledged, even under the same leader.
        return with_leader(partition, partition.leader, required)
