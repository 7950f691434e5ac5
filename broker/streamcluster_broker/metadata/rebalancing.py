"""The moves that a cluster makes by itself: off unwanted brokers, and on to those that have come.

Nothing is remembered but `unfilled`, so any controller can carry on. Shares are evened out only
while a wanted broker is in it; at other times replicas stay where a person has put them.
"""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from streamcluster_broker.metadata.draft import DONE, Draft, Outcome
from streamcluster_broker.metadata.layout import Layout, Move
from streamcluster_broker.metadata.moves import aimed_at
from streamcluster_broker.metadata.partitions import revise
from streamcluster_broker.metadata.state import NO_NODE, ClusterState, Partition, broker_of

# Of the moves that copy nothing, and so end in the revision that starts them.
REARRANGEMENTS_AT_ONCE = 64


def stranded(state: ClusterState) -> list[tuple[str, int, str]]:
    """The topic and index of each partition that cannot leave an unwanted broker, and why."""
    found, wanted = [], len(state.wanted())
    for name, index, partition in _on_unwanted(state):
        if len(partition.goal) > wanted:
            reason = f"it has {len(partition.goal)} replicas, and only {wanted} broker(s) remain"
            found.append((name, index, reason))
        elif partition.leader == NO_NODE:
            down = sorted(broker_of(node) for node in partition.replicas if not state.is_live(node))
            if down:
                reason = f"it has no leader while broker {', '.join(map(str, down))} is down"
                found.append((name, index, reason))
    return found


def is_balanced(state: ClusterState) -> bool:
    """Nothing is moving or still to move. That is never so while a partition is stranded."""
    is_moving = any(partition.target for *_, partition in _partitions(state))
    return not (is_moving or any(map(state.is_wanted, state.unfilled)) or any(_on_unwanted(state)))


def may_rebalance(state: ClusterState) -> bool:
    """Cheap, and false while no broker is coming or going."""
    return bool(state.unfilled) or not all(map(state.is_wanted, state.brokers))


class Rebalance(Struct, frozen=True):
    """Starts the next moves, or records that none is left. With nothing to do it edits nothing."""

    max_moves: int

    def apply(self, draft: Draft) -> Outcome:
        state = draft.state
        # Should one of these be wanted again, it is owed its share.
        unwanted = {broker for broker in state.brokers if not state.is_wanted(broker)}
        draft.set(unfilled=tuple(sorted(unwanted.union(state.unfilled))))
        own = [partition for *_, partition in _partitions(state) if partition.automatic]
        room = max(0, self.max_moves - sum(_can_end(state, p, p.target) for p in own))
        if _start(draft, _departures(state, room)):
            return DONE
        is_owed = any(map(state.is_wanted, state.unfilled))
        if not is_owed or not room or any(broker.fenced for broker in state.wanted()):
            return DONE
        layout = Layout(state)
        if _start(draft, islice(layout.copies(), room)) or own:
            return DONE
        stages = layout.rearrangements()
        if not any(_start(draft, islice(stage, REARRANGEMENTS_AT_ONCE)) for stage in stages):
            draft.set(unfilled=tuple(sorted(unwanted)))
        return DONE


def _partitions(state: ClusterState) -> Iterator[tuple[str, int, Partition]]:
    for name, topic in state.topics.items():
        for index, partition in enumerate(topic.partitions):
            yield name, index, partition


def _on_unwanted(state: ClusterState) -> Iterator[tuple[str, int, Partition]]:
    if len(state.wanted()) < len(state.brokers):
        for name, index, partition in _partitions(state):
            if not all(map(state.is_wanted, partition.replicas)):
                yield name, index, partition


def _can_end(state: ClusterState, partition: Partition, target: tuple[int, ...]) -> bool:
    """A move that waits for a broker copies nothing, and keeps no other from starting."""
    return partition.leader != NO_NODE and all(map(state.is_live, target))


def _departures(state: ClusterState, room: int) -> Iterator[Move]:
    layout, wanted = None, len(state.wanted())
    for name, index, partition in _on_unwanted(state):
        if len(partition.goal) > wanted or all(map(state.is_wanted, partition.goal)):
            continue
        if partition.target or room:
            layout = layout or Layout(state)
            target = layout.without_unwanted(name, index)
            # A move to an unwanted broker is turned round at once, and has its place already.
            if partition.target or _can_end(state, partition, target):
                room -= not partition.target
                yield layout.make(name, index, target)


def _start(draft: Draft, moves: Iterable[Move]) -> bool:
    planned = list(moves)
    for name, index, target in planned:
        topic = draft.state.topics[name]
        revise(draft, topic, index, aimed_at(topic.partitions[index], target, automatic=True))
    return bool(planned)
