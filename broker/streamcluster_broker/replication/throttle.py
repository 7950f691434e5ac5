"""Limits how fast followers that are out of sync are sent their backlog.

Leaders push, so they keep the receiver's limit too. The metadata shows which nodes send under each
limit, and each of them takes an equal part. What is written meanwhile is not counted, so a
follower gains on its leader however fast the partition grows.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from streamcluster_broker.config.setting import split_list
from streamcluster_broker.metadata.state import NO_NODE, ClusterState, Topic, broker_of

# The most that an idle limit saves up. Feeds that wait try again at every tick.
BURST_TICKS = 2

# The kind of limit, and the node or broker that it belongs to.
_Key = tuple[str, int]


class Bucket:
    def __init__(self) -> None:
        self.rate = 0.0
        # A batch is sent whole, so this may fall below zero.
        self.bytes = 0.0


class Allowance:
    """What one feed may send."""

    def __init__(self, buckets: list[Bucket]) -> None:
        self.buckets = buckets
        # Written to the partition since the limit began, and not yet made up for.
        self.live_bytes = 0

    def available(self) -> int:
        return max(self.live_bytes, 0) + max(self._shared(), 0)

    def spend(self, size: int) -> None:
        live = min(max(self.live_bytes, 0), size) if self._shared() > 0 else size
        self.live_bytes -= live
        for bucket in self.buckets:
            bucket.bytes -= size - live

    def _shared(self) -> int:
        return int(min(bucket.bytes for bucket in self.buckets))


class Throttles:
    def __init__(self, node: int, now: float) -> None:
        self._node = node
        self._refilled_at = now
        self._buckets: dict[_Key, Bucket] = {}
        # By topic id, partition and follower.
        self.allowances: dict[tuple[bytes, int, int], Allowance] = {}

    def track(self, state: ClusterState, rebalance_rate: int) -> None:
        senders: dict[_Key, set[int]] = defaultdict(set)
        rates: dict[_Key, int] = {}
        mine: dict[tuple[bytes, int, int], list[_Key]] = defaultdict(list)
        for topic, index, follower in _out_of_sync(state):
            leader = topic.partitions[index].leader
            for key, rate in _limits(state, topic, index, follower, rebalance_rate):
                senders[key].add(leader)
                rates[key] = rate
                if leader == self._node:
                    mine[topic.id, index, follower].append(key)
        self._buckets = {key: self._buckets.get(key) or Bucket() for key in rates}
        for key, bucket in self._buckets.items():
            bucket.rate = rates[key] / len(senders[key])
        self.allowances = {flow: self.allowances.get(flow) or Allowance([]) for flow in mine}
        for flow, allowance in self.allowances.items():
            allowance.buckets = [self._buckets[key] for key in mine[flow]]

    def refill(self, now: float, tick_seconds: float) -> None:
        elapsed, self._refilled_at = now - self._refilled_at, now
        for bucket in self._buckets.values():
            most = max(bucket.rate * tick_seconds * BURST_TICKS, 1)
            bucket.bytes = min(bucket.bytes + bucket.rate * elapsed, most)


def _out_of_sync(state: ClusterState) -> Iterator[tuple[Topic, int, int]]:
    for topic in state.topics.values():
        for index, partition in enumerate(topic.partitions):
            if len(partition.isr) < len(partition.replicas) and partition.leader != NO_NODE:
                for node in partition.replicas:
                    if node not in partition.isr and state.is_live(node):
                        yield topic, index, node


def _limits(
    state: ClusterState, topic: Topic, index: int, follower: int, rebalance_rate: int
) -> Iterator[tuple[_Key, int]]:
    partition = topic.partitions[index]
    if partition.automatic and follower in partition.adding:
        yield ("rebalance out", broker_of(partition.leader)), rebalance_rate
        yield ("rebalance in", broker_of(follower)), rebalance_rate
    for side, node in (("leader", partition.leader), ("follower", follower)):
        listed = _listed(topic.config.get(f"{side}.replication.throttled.replicas", ""))
        if "*" in listed or f"{index}:{node}" in listed:
            rate = _rate(state, node, f"{side}.replication.throttled.rate")
            if rate is not None:
                yield (side, node), rate


@lru_cache(maxsize=16)
def _listed(replicas: str) -> frozenset[str]:
    return frozenset(split_list(replicas))


def _rate(state: ClusterState, node: int, name: str) -> int | None:
    for owner in (node, NO_NODE):
        with suppress(KeyError, ValueError):
            return int(state.dynamic_config[owner][name])
    return None
