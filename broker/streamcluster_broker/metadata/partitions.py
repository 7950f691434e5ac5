"""Who may lead a partition, and how its in-sync set changes.

Safety: every replica in `isr` or `eligible` holds every committed record.

- A leader commits only what its whole in-sync set holds, and nothing while that set is below the
  minimum. So a replica that leaves a set which is then too small misses nothing: it is eligible.
- A replica that may have lost data is only a suspect. When no safe replica is left, the longest
  log wins, once every suspect has shown its own.
- A move changes neither rule; `moves.py` says when it may drop a replica.
"""

from collections.abc import Callable, Collection
from enum import Enum, auto

from msgspec.structs import replace

from streamcluster_broker.metadata.draft import Draft
from streamcluster_broker.metadata.moves import settled
from streamcluster_broker.metadata.state import NO_NODE, ClusterState, Partition, Topic, broker_of


class Loss(Enum):
    """What a broker that leaves may have lost."""

    NOTHING = auto()
    UNFLUSHED = auto()
    EVERYTHING = auto()


def with_isr(partition: Partition, isr: Collection[int], required: int) -> Partition:
    """The partition with this in-sync set. Those who leave it have lost nothing."""
    in_sync = tuple(node for node in partition.replicas if node in isr)
    if len(in_sync) >= required:
        return replace(partition, isr=in_sync, eligible=(), suspects=())
    safe = partition.isr + partition.eligible
    return replace(
        partition,
        isr=in_sync,
        eligible=tuple(node for node in partition.replicas if node in safe and node not in isr),
        suspects=tuple(node for node in partition.suspects if node not in isr),
    )


def with_leader(partition: Partition, leader: int, required: int) -> Partition:
    if leader != NO_NODE and leader not in partition.isr:
        partition = with_isr(partition, (leader,), required)
    return replace(partition, leader=leader, leader_epoch=partition.leader_epoch + 1)


def without(partition: Partition, gone: Collection[int], loss: Loss, required: int) -> Partition:
    """The partition once the nodes in `gone` have stopped taking part."""
    partition = with_isr(partition, [node for node in partition.isr if node not in gone], required)
    doubtful = partition.eligible + partition.suspects
    if loss is not Loss.NOTHING and any(node in gone for node in doubtful):
        eligible = tuple(node for node in partition.eligible if node not in gone)
        # With a whole copy gone, even a replica that fell behind long ago may be the best left.
        suspects = tuple(
            node
            for node in partition.replicas
            if node not in partition.isr + eligible
            and (node in doubtful or loss is Loss.EVERYTHING)
        )
        partition = replace(partition, eligible=eligible, suspects=suspects)
    if partition.leader in gone:
        partition = with_leader(partition, NO_NODE, required)
    return partition


def needs_recovery(partition: Partition) -> bool:
    """No replica is known to hold all that was committed."""
    return not partition.isr and not partition.eligible


def elect(partition: Partition, required: int, state: ClusterState) -> Partition:
    if partition.leader == NO_NODE:
        for node in partition.isr + partition.eligible:
            if state.is_live(node):
                return with_leader(partition, node, required)
    return partition


def _revised(topic: Topic, before: Partition, after: Partition) -> Partition:
    if after.target:
        after = settled(after, topic.required_isr(after))
    if after.handing_back and after.replicas[0] not in set(after.isr) - {after.leader}:
        after = replace(after, handing_back=False)
    if after == before:
        return before
    leader_epoch = min(after.leader_epoch, before.leader_epoch + 1)
    return replace(after, leader_epoch=leader_epoch, version=before.version + 1)


def revise(draft: Draft, topic: Topic, index: int, partition: Partition) -> None:
    draft.set_partition(topic, index, _revised(topic, topic.partitions[index], partition))


def revise_all(draft: Draft, edit: Callable[[Partition, int], Partition]) -> None:
    """Edit every partition, given its minimum ISR, and elect a leader wherever one is missing."""
    for topic in list(draft.state.topics.values()):
        partitions = []
        for partition in topic.partitions:
            required = topic.required_isr(partition)
            edited = elect(edit(partition, required), required, draft.state)
            partitions.append(_revised(topic, partition, edited))
        draft.state.topics[topic.name] = replace(topic, partitions=tuple(partitions))


def remove_brokers(draft: Draft, brokers: Collection[int], loss: Loss) -> None:
    def edit(partition: Partition, required: int) -> Partition:
        gone = [node for node in partition.replicas if broker_of(node) in brokers]
        return without(partition, gone, loss, required) if gone else partition

    revise_all(draft, edit)


def set_min_isr(draft: Draft, topic_name: str, min_isr: int) -> None:
    """Eligibility was earned under the old minimum, so it no longer proves anything."""
    topic = replace(draft.state.topics[topic_name], min_isr=min_isr)
    partitions = []
    for partition in topic.partitions:
        demoted = partition
        # With no one in sync nothing can commit, whatever the minimum.
        if partition.isr:
            suspects = partition.suspects + partition.eligible
            demoted = replace(partition, eligible=(), suspects=suspects)
            demoted = with_isr(demoted, demoted.isr, topic.required_isr(partition))
        partitions.append(_revised(topic, partition, demoted))
    draft.state.topics[topic_name] = replace(topic, partitions=tuple(partitions))
