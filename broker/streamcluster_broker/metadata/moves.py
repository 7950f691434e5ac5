"""Moving a partition to other replicas.

While it moves, `replicas` holds the old ones and then those in `adding`. The minimum ISR goes by
the old ones alone, so it never changes under an eligible replica. `settled` runs after every edit.

Safety: a replica is dropped only when those that stay are a full in-sync set, or when it counts for
nothing. Dropping starts a leader epoch, which voids all that the replica has acknowledged.
"""

from msgspec.structs import replace

from streamcluster_broker.metadata.state import NO_NODE, Partition, broker_of


def renamed(partition: Partition, old: int, new: int) -> Partition:
    """Shards share the data folder, so giving a replica to another shard moves no data."""

    def rename(nodes: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(new if node == old else node for node in nodes)

    return replace(
        partition,
        replicas=rename(partition.replicas),
        leader=new if partition.leader == old else partition.leader,
        isr=rename(partition.isr),
        eligible=rename(partition.eligible),
        suspects=rename(partition.suspects),
        target=rename(partition.target),
        adding=rename(partition.adding),
    )


def aimed_at(partition: Partition, target: tuple[int, ...], *, automatic: bool) -> Partition:
    """Starts a move, or redirects the one under way."""
    holders = {broker_of(node): node for node in partition.replicas}
    for node in target:
        if (old := holders.get(broker_of(node), node)) != node:
            partition = _in_new_epoch(renamed(partition, old, node))
    new = tuple(node for node in target if node not in partition.replicas)
    return replace(
        partition,
        replicas=partition.replicas + new,
        adding=partition.adding + new,
        target=target,
        automatic=automatic,
    )


def may_end(partition: Partition, required: int) -> bool:
    """The target can do without the other replicas, once one of it leads."""
    in_sync = sum(node in partition.isr for node in partition.target)
    is_cancelled = set(partition.target) == set(partition.origin)
    return in_sync >= (required if is_cancelled else len(partition.target))


def heir_of(partition: Partition, required: int) -> int:
    """Whom the leader should hand over to without delay, if anyone."""
    if partition.target and partition.leader not in partition.target:
        ready = (node for node in partition.target if node in partition.isr)
        if may_end(partition, required):
            return next(ready)
    return partition.replicas[0] if partition.handing_back else NO_NODE


def settled(partition: Partition, required: int) -> Partition:
    """Drops the replicas that a move no longer needs, and ends it if it can."""
    target = partition.target
    if not target:
        return partition
    if partition.leader in target and may_end(partition, required):
        return _ended(partition)
    needed = target + partition.isr + partition.eligible + partition.suspects
    if idle := [node for node in partition.adding if node not in needed]:
        partition = replace(
            _in_new_epoch(partition),
            replicas=tuple(node for node in partition.replicas if node not in idle),
            adding=tuple(node for node in partition.adding if node not in idle),
        )
    only_reordered = not partition.adding and len(target) == len(partition.replicas)
    return _ended(partition) if only_reordered else partition


def _ended(partition: Partition) -> Partition:
    target = partition.target
    if len(target) < len(partition.replicas):
        partition = _in_new_epoch(partition)
    isr = tuple(node for node in target if node in partition.isr)
    is_whole = isr == target
    return replace(
        partition,
        replicas=target,
        isr=isr,
        eligible=() if is_whole else partition.eligible,
        suspects=() if is_whole else partition.suspects,
        target=(),
        adding=(),
        automatic=False,
    )


def _in_new_epoch(partition: Partition) -> Partition:
    return replace(partition, leader_epoch=partition.leader_epoch + 1)
