"""Elections that compare logs, for partitions where the metadata alone names no leader."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from streamcluster_broker.control.messages import LogEnd
from streamcluster_broker.metadata.partition_changes import ElectLongest
from streamcluster_broker.metadata.partitions import needs_recovery
from streamcluster_broker.metadata.state import NO_NODE, ClusterState, Topic, broker_of

# By broker.
Reports = Mapping[int, Sequence[LogEnd]]


class Leaderless(NamedTuple):
    topic: Topic
    index_in_topic: int
    # Replicas that are down, and may hold committed records that no other has.
    awaited: list[int]
    # None until every live replica, and at least one, has shown its log.
    election: ElectLongest | None
    end_offset: int


def leaderless_partitions(state: ClusterState, reports: Reports) -> Iterator[Leaderless]:
    ends = {
        (broker, end.topic_id, end.index, end.leader_epoch): end
        for broker, report in reports.items()
        for end in report
    }
    for topic in state.topics.values():
        for index, partition in enumerate(topic.partitions):
            if partition.leader != NO_NODE:
                continue
            awaited = [n for n in partition.eligible + partition.suspects if not state.is_live(n)]
            live = [node for node in partition.replicas if state.is_live(node)]
            keys = {n: (broker_of(n), topic.id, index, partition.leader_epoch) for n in live}
            shown = {node: ends[key] for node, key in keys.items() if key in ends}
            if not live or len(shown) < len(live):
                yield Leaderless(topic, index, awaited, None, 0)
                continue
            winner, end = max(shown.items(), key=lambda item: item[1].reach())
            compared = {node: state.brokers[broker_of(node)].incarnation for node in live}
            key = topic.name, topic.id, index, partition.version
            election = ElectLongest(*key, winner, compared, give_up=bool(awaited))
            yield Leaderless(topic, index, awaited, election, end.end_offset)


def safe_elections(state: ClusterState, reports: Reports) -> list[ElectLongest]:
    """Those that give nothing up, since every replica that could matter has been compared."""
    return [
        found.election
        for found in leaderless_partitions(state, reports)
        if found.election
        and not found.awaited
        and needs_recovery(found.topic.partitions[found.index_in_topic])
    ]
