"""Where replicas will be once every move has ended, and the moves that would improve on that.

Each move that evens out lowers, in this order of rank, the crowding of racks, the unevenness of one
topic, or that of the whole cluster, and raises none of higher rank. So the moves come to an end.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from streamcluster_broker.metadata.state import ClusterState, broker_of

Nodes = tuple[int, ...]
# Given a partition's nodes, a giver and a taker: the nodes afterwards, or None if it cannot be.
Shift = Callable[[Nodes, int, int], Nodes | None]


class Move(NamedTuple):
    topic: str
    partition: int
    target: Nodes


class _Counts:
    def __init__(self) -> None:
        self.total: Counter[int] = Counter()
        self.by_topic: dict[str, Counter[int]] = defaultdict(Counter)

    def add(self, topic: str, place: int, amount: int) -> None:
        self.total[place] += amount
        self.by_topic[topic][place] += amount

    def load(self, topic: str, place: int) -> tuple[int, int]:
        return self.by_topic[topic][place], self.total[place]

    def gaps(self, topic: str, places: Sequence[int], least: int) -> list[tuple[int, int]]:
        """Givers and takers that differ by `least` or more in this topic, the widest gap first."""
        own, total = self.by_topic[topic], self.total
        found = [
            (own[taker] - own[giver], total[taker] - total[giver], giver, taker)
            for giver in places
            if own[giver] >= least
            for taker in places
            if own[giver] - own[taker] >= least and (least > 1 or total[giver] - total[taker] > 1)
        ]
        return [(giver, taker) for *_, giver, taker in sorted(found)]


class Layout:
    """A move counts as made once it has been yielded."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._wanted = [broker.id for broker in state.wanted()]
        self._racks = {broker: state.rack_of(broker) for broker in state.brokers}
        self._replicas, self._leaders = _Counts(), _Counts()
        self._shard_replicas, self._shard_leaders = _Counts(), _Counts()
        # By topic and index, those partitions that are free to move.
        self._resting: dict[str, dict[int, Nodes]] = {}
        for name, topic in state.topics.items():
            self._resting[name] = {}
            for index, partition in enumerate(topic.partitions):
                self._count(name, partition.goal, 1)
                if not partition.target:
                    self._resting[name][index] = partition.replicas

    def without_unwanted(self, topic: str, index: int) -> Nodes:
        """The best target on wanted brokers alone, of which there must be enough."""
        partition = self._state.topics[topic].partitions[index]
        holders = {broker_of(node): node for node in partition.replicas}
        nodes = [node for node in partition.goal if self._state.is_wanted(node)]

        def cost(broker: int) -> tuple[object, ...]:
            return (
                self._crowding(nodes, broker),
                broker not in holders,
                not self._state.is_live(broker),
                self._replicas.load(topic, broker),
            )

        while len(nodes) < len(partition.goal):
            taken = set(map(broker_of, nodes))
            broker = min((broker for broker in self._wanted if broker not in taken), key=cost)
            nodes.append(holders.get(broker, self._idlest_node(topic, broker)))
        if nodes[0] == partition.goal[0]:
            return tuple(nodes)
        first = min(nodes, key=lambda node: self._leaders.load(topic, broker_of(node)))
        return _led_by(nodes, first)

    def make(self, topic: str, index: int, target: Nodes) -> Move:
        self._count(topic, self._state.topics[topic].partitions[index].goal, -1)
        self._count(topic, target, 1)
        self._resting[topic].pop(index, None)
        return Move(topic, index, target)

    def copies(self) -> Iterator[Move]:
        """Moves that copy data, to spread replicas over racks and brokers."""
        yield from self._across_racks()
        yield from self._even(self._replicas, self._wanted, lambda t: partial(self._copied, t))

    def rearrangements(self) -> Iterator[Iterator[Move]]:
        """Stages of moves that copy nothing. Each is for when those before it have none left."""
        yield self._even(self._leaders, self._wanted, lambda _: _preferring)
        for counts, of_leader in ((self._shard_leaders, True), (self._shard_replicas, False)):
            yield self._across_shards(counts, partial(_on_other_shard, of_leader))

    def _across_shards(self, counts: _Counts, shift: Shift) -> Iterator[Move]:
        for broker in self._state.wanted():
            if broker.shards > 1:
                yield from self._even(counts, broker.nodes(), lambda _: shift)

    def _across_racks(self) -> Iterator[Move]:
        racks = len({self._racks[broker] for broker in self._wanted})
        for topic, resting in self._resting.items() if racks > 1 else ():
            for index, nodes in list(resting.items()):
                if len({self._racks[broker_of(node)] for node in nodes}) == len(nodes):
                    continue
                holders = [broker_of(node) for node in nodes]
                load = partial(self._replicas.load, topic)
                pairs = (
                    (giver, taker)
                    for giver in sorted(holders, key=load, reverse=True)
                    for taker in sorted(set(self._wanted) - set(holders), key=load)
                    if self._added_crowding(nodes, giver, taker) < 0
                )
                if (pair := next(pairs, None)) and (target := self._copied(topic, nodes, *pair)):
                    yield self.make(topic, index, target)

    def _even(
        self, counts: _Counts, places: Sequence[int], shift_in: Callable[[str], Shift]
    ) -> Iterator[Move]:
        for least in (2, 1):
            for topic, resting in self._resting.items():
                shift = shift_in(topic)
                while move := next(
                    (
                        (index, target)
                        for giver, taker in counts.gaps(topic, places, least)
                        for index, nodes in resting.items()
                        if (target := shift(nodes, giver, taker))
                    ),
                    None,
                ):
                    yield self.make(topic, *move)

    def _copied(self, topic: str, nodes: Nodes, giver: int, taker: int) -> Nodes | None:
        holders = [broker_of(node) for node in nodes]
        if giver not in holders or taker in holders:
            return None
        if self._added_crowding(nodes, giver, taker) > 0:
            return None
        new = self._idlest_node(topic, taker)
        return tuple(new if broker_of(node) == giver else node for node in nodes)

    def _added_crowding(self, nodes: Nodes, giver: int, taker: int) -> int:
        others = [node for node in nodes if broker_of(node) != giver]
        return self._crowding(others, taker) - self._crowding(others, giver)

    def _crowding(self, nodes: Sequence[int], broker: int) -> int:
        rack = self._racks[broker]
        return sum(self._racks[broker_of(node)] == rack for node in nodes) if rack else 0

    def _idlest_node(self, topic: str, broker: int) -> int:
        nodes = self._state.brokers[broker].nodes()
        return min(nodes, key=partial(self._shard_replicas.load, topic))

    def _count(self, topic: str, nodes: Nodes, amount: int) -> None:
        self._leaders.add(topic, broker_of(nodes[0]), amount)
        self._shard_leaders.add(topic, nodes[0], amount)
        for node in nodes:
            self._replicas.add(topic, broker_of(node), amount)
            self._shard_replicas.add(topic, node, amount)


def _led_by(nodes: Sequence[int], first: int) -> Nodes:
    return (first, *(node for node in nodes if node != first))


def _preferring(nodes: Nodes, giver: int, taker: int) -> Nodes | None:
    if broker_of(nodes[0]) != giver:
        return None
    return next((_led_by(nodes, node) for node in nodes if broker_of(node) == taker), None)


def _on_other_shard(of_leader: bool, nodes: Nodes, giver: int, taker: int) -> Nodes | None:
    if giver not in nodes or (nodes[0] == giver) != of_leader:
        return None
    return tuple(taker if node == giver else node for node in nodes)
