"""Chooses the nodes for new partitions.

A topic is spread evenly by itself first, since one topic often carries all the load; the cluster's
totals break ties, which spreads many small topics too. Fenced brokers get their share, so that a
topic made during a restart is balanced once the broker is back.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain

from streamcluster_broker.metadata.state import Broker, ClusterState, Partition, broker_of

# A very large topic repeats an even cycle of about this length, so as not to stall the controller.
_CYCLE_PARTITIONS = 240


class _Tally:
    """Counts by node, and by the broker that the node belongs to."""

    def __init__(self, nodes: Iterable[int]) -> None:
        self.by_node = Counter(nodes)
        self.by_broker: Counter[int] = Counter()
        for node, count in self.by_node.items():
            self.by_broker[broker_of(node)] += count

    def add(self, node: int) -> None:
        self.by_node[node] += 1
        self.by_broker[broker_of(node)] += 1


def _tallies(*scopes: Sequence[Partition]) -> tuple[list[_Tally], list[_Tally]]:
    """Preferred leaders, and replicas, in each scope."""
    replicas = [[partition.goal for partition in scope] for scope in scopes]
    return (
        [_Tally([nodes[0] for nodes in scope]) for scope in replicas],
        [_Tally(chain.from_iterable(scope)) for scope in replicas],
    )


def _broker_load(tallies: Sequence[_Tally], broker: Broker) -> list[int]:
    return [tally.by_broker[broker.id] for tally in tallies]


def _least_loaded_node(tallies: Sequence[_Tally], broker: Broker) -> int:
    return min(broker.nodes(), key=lambda node: [tally.by_node[node] for tally in tallies])


def place(
    state: ClusterState, count: int, factor: int, existing: Sequence[Partition] = ()
) -> list[tuple[int, ...]]:
    """Replicas, preferred leader first, for `count` more partitions of a topic that has `existing`.

    Needs `factor` wanted brokers, one of them live. Every partition gets a live replica.
    """
    nodes = sum(broker.shards for broker in state.wanted())
    cycle = nodes * max(1, _CYCLE_PARTITIONS // nodes)
    repeats, rest = divmod(count, cycle)
    if repeats < 2:
        return _place_each(state, count, factor, existing)
    return _place_each(state, cycle, factor, ()) * repeats + _place_each(
        state, rest, factor, existing
    )


def _place_each(
    state: ClusterState, count: int, factor: int, existing: Sequence[Partition]
) -> list[tuple[int, ...]]:
    brokers = state.wanted()
    live = [broker for broker in brokers if not broker.fenced]
    rack_of = {broker.id: state.rack_of(broker.id) for broker in brokers}
    everything = [partition for topic in state.topics.values() for partition in topic.partitions]
    leaders, replicas = _tallies(existing, everything)
    both = leaders + replicas

    # All leaders come first, so that followers can fill the gaps which they leave.
    placed = []
    for _ in range(count):
        broker = min(brokers if factor > 1 else live, key=lambda b: _broker_load(both, b))
        placed.append([_least_loaded_node(both, broker)])
        for tally in both:
            tally.add(placed[-1][0])

    # Varying who follows a leader, and who is next in line, shares out a failed broker's work.
    follows: Counter[tuple[int, int]] = Counter()
    succeeds: Counter[tuple[int, int]] = Counter()

    def next_follower(holders: list[Broker]) -> Broker:
        leader = holders[0].id
        needs_live = len(holders) == factor - 1 and all(holder.fenced for holder in holders)
        taken = {holder.id for holder in holders}
        racks = [rack for holder in holders if (rack := rack_of[holder.id])]
        chosen = min(
            (broker for broker in (live if needs_live else brokers) if broker.id not in taken),
            key=lambda broker: (
                racks.count(rack_of[broker.id] or ""),
                _broker_load(replicas, broker),
                follows[leader, broker.id],
                broker.id < leader,
            ),
        )
        follows[leader, chosen.id] += 1
        return chosen

    for nodes in placed:
        while len(nodes) < factor:
            broker = next_follower([state.brokers[broker_of(node)] for node in nodes])
            nodes.append(_least_loaded_node(replicas, broker))
            for tally in replicas:
                tally.add(nodes[-1])
        if factor > 1:
            leader = broker_of(nodes[0])
            nodes[1:] = sorted(nodes[1:], key=lambda node: succeeds[leader, broker_of(node)])
            succeeds[leader, broker_of(nodes[1])] += 1
    return [tuple(nodes) for nodes in placed]
