"""Chooses the replicas that a change of replication factor adds or drops. No others move."""

from collections import Counter

from streamcluster_operator.topic.facts import Broker, Observed, Partition, Topic, broker_of


class Placer:
    """Spreads a partition over racks first, then a topic over brokers, then the whole cluster."""

    def __init__(self, observed: Observed) -> None:
        self._brokers = {broker.id: broker for broker in observed.brokers}
        self._in_cluster = _count(*observed.topics.values())

    def moves(self, topic: Topic, factor: int) -> dict[int, tuple[int, ...]]:
        """New replicas by partition, for `factor` brokers or more. One that moves already waits."""
        wrong = {
            index: partition
            for index, partition in enumerate(topic.partitions)
            if len(partition.replicas) != factor and not partition.is_moving
        }
        loads = (_count(topic), self._in_cluster) if wrong else ()
        return {index: self._resized(each, factor, loads) for index, each in wrong.items()}

    def _resized(
        self, partition: Partition, factor: int, loads: tuple[Counter[int], ...]
    ) -> tuple[int, ...]:
        nodes = list(partition.replicas)
        while len(nodes) != factor:
            if len(nodes) < factor:
                nodes.append(node := self._newcomer(nodes, loads))
                change = 1
            else:
                nodes.remove(node := self._least_needed(nodes, partition, loads))
                change = -1
            for load in loads:
                load[node] += change
        return tuple(nodes)

    def _newcomer(self, nodes: list[int], loads: tuple[Counter[int], ...]) -> int:
        # A broker that is restarting is chosen too, or the topic would stay lopsided for good.
        holders = set(map(broker_of, nodes))
        broker = min(
            (each for each in self._brokers.values() if each.id not in holders),
            key=lambda each: (self._in_rack(each, nodes), _load(each, loads), not each.live),
        )
        return min(broker.nodes, key=lambda node: [load[node] for load in loads])

    def _least_needed(
        self, nodes: list[int], partition: Partition, loads: tuple[Counter[int], ...]
    ) -> int:
        def rank(node: int) -> tuple[bool, bool, bool, int, list[int]]:
            broker = self._brokers.get(broker_of(node))
            return (
                node not in partition.in_sync,
                broker is None,
                node != nodes[0],  # the preferred leader stays, which keeps leaders even
                self._in_rack(broker, nodes) if broker else 0,
                _load(broker, loads) if broker else [],
            )

        return max(nodes, key=rank)

    def _in_rack(self, broker: Broker, nodes: list[int]) -> int:
        holders = (self._brokers.get(broker_of(node)) for node in nodes)
        return sum(each is not None and each.rack == broker.rack for each in holders)


def _count(*topics: Topic) -> Counter[int]:
    return Counter(node for topic in topics for each in topic.partitions for node in each.replicas)


def _load(broker: Broker, loads: tuple[Counter[int], ...]) -> list[int]:
    return [sum(load[node] for node in broker.nodes) for load in loads]
