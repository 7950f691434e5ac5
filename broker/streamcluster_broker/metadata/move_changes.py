"""What an admin client may ask of one partition: other replicas, or its preferred leader."""

from abc import abstractmethod

from msgspec import Struct
from msgspec.structs import replace

from streamcluster_broker.config.setting import quoted
from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.moves import aimed_at
from streamcluster_broker.metadata.partitions import revise
from streamcluster_broker.metadata.state import ClusterState, Partition
from streamcluster_broker.metadata.topic_rules import MAX_REPLICAS, assignment_fault
from streamcluster_wire.errors import ErrorCode

# A moving partition takes more room in the register. This counts the nodes in all targets.
MAX_MOVING_REPLICAS = 6000


def absence(state: ClusterState, name: str, index: int) -> Outcome | None:
    topic = state.topics.get(name)
    if topic and 0 <= index < len(topic.partitions):
        return None
    fault = f"has no partition {index}" if topic else "does not exist"
    return Outcome(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"Topic {quoted(name)} {fault}.")


class _MoveChange(Struct, frozen=True, tag=True):
    topic: str
    index: int

    def apply(self, draft: Draft) -> Outcome:
        if refusal := absence(draft.state, self.topic, self.index):
            return refusal
        topic = draft.state.topics[self.topic]
        edited = self.edit(topic.partitions[self.index], draft.state)
        if isinstance(edited, Outcome):
            return edited
        revise(draft, topic, self.index, edited)
        return DONE

    @abstractmethod
    def edit(self, partition: Partition, state: ClusterState) -> Partition | Outcome:
        """The partition after the change, or a refusal."""


class MovePartition(_MoveChange, frozen=True):
    target: tuple[int, ...]
    may_change_factor: bool = True

    def edit(self, partition: Partition, state: ClusterState) -> Partition | Outcome:
        target, factor = self.target, len(partition.goal)
        if fault := assignment_fault(state, target, partition.replicas):
            message = f"The assignment {list(target[:20])} {fault}."
            return Outcome(ErrorCode.INVALID_REPLICA_ASSIGNMENT, message)
        if len(target) != factor and not self.may_change_factor:
            message = f"The replication factor would change from {factor} to {len(target)}."
            return Outcome(ErrorCode.INVALID_REPLICATION_FACTOR, message)
        everything = [each for topic in state.topics.values() for each in topic.partitions]
        for what, used, given_up, limit in (
            ("replicas", sum(len(p.goal) for p in everything), factor, MAX_REPLICAS),
            (
                "replicas in moves",
                sum(len(p.target) for p in everything),
                len(partition.target),
                MAX_MOVING_REPLICAS,
            ),
        ):
            if (total := used - given_up + len(target)) > max(limit, used):
                message = f"The cluster would have {total} {what}; its limit is {limit}."
                return Outcome(ErrorCode.POLICY_VIOLATION, message)
        return aimed_at(partition, target, automatic=False)


class CancelMove(_MoveChange, frozen=True):
    """A move back, which ends at once unless a new replica leads or the minimum ISR needs it."""

    def edit(self, partition: Partition, state: ClusterState) -> Partition | Outcome:
        if not partition.target:
            return Outcome(ErrorCode.NO_REASSIGNMENT_IN_PROGRESS, "The partition is not moving.")
        return aimed_at(partition, partition.origin, automatic=False)


class PreferLeader(_MoveChange, frozen=True):
    """Only asks: the leader hands over itself, so that nothing is lost even at acks=1."""

    def edit(self, partition: Partition, state: ClusterState) -> Partition | Outcome:
        return why_not_preferred(partition) or replace(partition, handing_back=True)


def why_not_preferred(partition: Partition) -> Outcome | None:
    preferred = partition.replicas[0]
    if partition.leader == preferred:
        return Outcome(ErrorCode.ELECTION_NOT_NEEDED, "The preferred replica leads already.")
    if preferred not in partition.isr:
        message = f"The preferred replica, on node {preferred}, is not in sync."
        return Outcome(ErrorCode.PREFERRED_LEADER_NOT_AVAILABLE, message)
    return None


MoveChange = MovePartition | CancelMove | PreferLeader
