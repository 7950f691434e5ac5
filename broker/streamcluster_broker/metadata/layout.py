"""Where replicas will be once every move has ended, and the moves that would improve on that.

Each move that evens out lowers, in this order of rank, the crowding of racks, the unevenness of one
topic, or that of the whole cluster, and raises none of higher rank. So the moves come to an end.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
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
    """By place, which is a broker or a node. A topic is counted when it is first asked about."""

    def __init__(self, goals: dict[str, list[Nodes]], places_of: Callable[[Nodes], Nodes]) -> None:
        self._goals = goals
        self._places_of = cache(places_of)
        self._by_topic: dict[str, Counter[int]] = {}
        self._total = self._count(chain.from_iterable(goals.values()))

    def shift(self, topic: str, before: Nodes, after: Nodes) -> None:
        for counts in (self._of(topic), self._total):
            counts.subtract(self._places_of(before))
            counts.update(self._places_of(after))

    def load(self, topic: str, place: int) -> tuple[int, int]:
        return self._of(topic)[place], self._total[place]

    def is_even(self, places: Sequence[int]) -> bool:
        totals = [self._total[place] for place in places]
        return max(totals) - min(totals) <= 1

    def gaps(self, topic: str, places: Sequence[int], least: int) -> list[tuple[int, int]]:
        """Givers and takers that differ by `least` or more in this topic, the widest gap first."""
        if len(self._goals[topic]) < least:
            return []
        own, total = self._of(topic), self._total
        fewest = min(own.get(place, 0) for place in places)
        found = [
            (own[taker] - own[giver], total[taker] - total[giver], giver, taker)
            for giver in places
            if own.get(giver, 0) - fewest >= least
            for taker in places
            if (least > 1 or total[giver] - total[taker] > 1) and own[giver] - own[taker] >= least
        ]
        return [(giver, taker) for *_, giver, taker in sorted(found)]

    def _of(self, topic: str) -> Counter[int]:
        if topic not in self._by_topic:
            self._by_topic[topic] = self._count(self._goals[topic])
        return self._by_topic[topic]

    def _count(self, goals: Iterable[Nodes]) -> Counter[int]:
        return Counter(chain.from_iterable(map(self._places_of, goals)))


class Layout:
    """A move counts as made once it has been yielded."""

    def __init__(self, state: ClusterState) -> None:
        self._state = state
        self._wanted = [broker.id for broker in state.wanted()]
        self._racks = {broker: state.rack_of(broker) for broker in state.brokers}
        goals = {name: [p.goal for p in topic.partitions] for name, topic in state.topics.items()}
        self._replicas = _Counts(goals, lambda nodes: tuple(map(broker_of, nodes)))
        self._leaders = _Counts(goals, lambda nodes: (broker_of(nodes[0]),))
        self._shard_replicas = _Counts(goals, lambda nodes: nodes)
        self._shard_leaders = _Counts(goals, lambda nodes: nodes[:1])
        # By topic and index, those partitions that are free to move.
        self._resting = {
            name: {index: p.replicas for index, p in enumerate(topic.partitions) if not p.target}
            for name, topic in state.topics.items()
        }
        # Thousands of partitions share a few sets of nodes.
        self._may_copy = cache(self._keeps_racks)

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
        for counts in (self._replicas, self._leaders, self._shard_replicas, self._shard_leaders):
            counts.shift(topic, self._state.topics[topic].partitions[index].goal, target)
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
        mends = cache(self._rack_mends)
        for topic, resting in self._resting.items():
            for index, nodes in list(resting.items()):
                if pairs := mends(nodes):
                    load = partial(self._replicas.load, topic)
                    giver = max((giver for giver, _ in pairs), key=load)
                    taker = min((taker for source, taker in pairs if source == giver), key=load)
                    if target := self._copied(topic, nodes, giver, taker):
                        yield self.make(topic, index, target)

    def _rack_mends(self, nodes: Nodes) -> list[tuple[int, int]]:
        holders = [broker_of(node) for node in nodes]
        return [
            (giver, taker)
            for giver in holders
            if self._crowding(nodes, giver) > 1
            for taker in self._wanted
            if taker not in holders and self._added_crowding(nodes, giver, taker) < 0
        ]

    def _even(
        self, counts: _Counts, places: Sequence[int], shift_in: Callable[[str], Shift]
    ) -> Iterator[Move]:
        for least in (2, 1):
            for topic, resting in self._resting.items():
                if least == 1 and counts.is_even(places):
                    return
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

    def _keeps_racks(self, nodes: Nodes, giver: int, taker: int) -> bool:
        holders = [broker_of(node) for node in nodes]
        is_possible = giver in holders and taker not in holders
        return is_possible and self._added_crowding(nodes, giver, taker) <= 0

    def _copied(self, topic: str, nodes: Nodes, giver: int, taker: int) -> Nodes | None:
        if not self._may_copy(nodes, giver, taker):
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
