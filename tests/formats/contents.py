"""What a fixture holds, and the requests that read it from a running cluster."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct

from streamcluster_broker.metadata.state import FORMAT
from streamcluster_broker.storage.folder import FORMAT_VERSION
from streamcluster_wire.batch import read_header
from streamcluster_wire.messages.cluster import FindCoordinatorRequest
from streamcluster_wire.messages.commits import OffsetFetchRequest
from streamcluster_wire.messages.configs import DescribeConfigsRequest, DescribeConfigsResource
from streamcluster_wire.messages.producers import InitProducerIdRequest
from streamcluster_wire.records import read_records
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.requests import fetch_request, list_offsets_request, produce_request

FIXTURES = Path(__file__).parent / "fixtures"
CURRENT = FIXTURES / f"data-{FORMAT_VERSION}-metadata-{FORMAT}.tar.xz"
MANIFEST = "contents.json"

EARLIEST, LATEST = -2, -1
_TOPIC_RESOURCE = 2
_SET_ON_TOPIC = 1


class Record(Struct, array_like=True):
    offset: int
    leader_epoch: int
    timestamp: int
    key: bytes | None
    value: bytes | None


class Partition(Struct):
    replicas: list[int]
    start_offset: int
    end_offset: int
    records: list[Record]


class Topic(Struct):
    id: bytes
    config: dict[str, str]
    partitions: list[Partition]


class Sent(Struct):
    """A batch of an idempotent producer, and the offset that it was given."""

    topic: str
    partition: int
    batch: bytes
    offset: int


class Commit(Struct, order=True):
    topic: str
    partition: int
    offset: int
    metadata: str | None


class Contents(Struct):
    cluster_id: str
    shards: int
    topics: dict[str, Topic]
    groups: dict[str, list[Commit]]
    # Each producer's last two batches in each partition.
    sent: list[Sent]


def settled(ask: Callable[[], Any], what: str) -> Any:
    """The first answer that is no error: a leader that is new refuses for a moment."""
    return wait_until(lambda: None if (answer := ask()).error_code else answer, what)


def produce(cluster: LocalCluster, topic: str, index: int, batch: bytes) -> int:
    topic_id = cluster.metadata(topic).topics[0].topic_id
    request = produce_request(topic, topic_id, {index: batch})

    def ask() -> Any:
        response = cluster.call(request, node=cluster.leader(topic, index))
        return response.responses[0].partition_responses[0]

    return settled(ask, f"{topic}-{index} to take a batch").base_offset


def list_offset(cluster: LocalCluster, topic: str, index: int, timestamp: int) -> int:
    request = list_offsets_request(topic, index, timestamp)

    def ask() -> Any:
        return cluster.call(request, node=cluster.leader(topic, index)).topics[0].partitions[0]

    return settled(ask, f"an offset of {topic}-{index}").offset


def new_producer_id(cluster: LocalCluster) -> int:
    request = InitProducerIdRequest(transactional_id=None)
    return settled(lambda: cluster.call(request), "a producer id").producer_id


def coordinator(cluster: LocalCluster, group: str) -> int:
    request = FindCoordinatorRequest(key=group)
    return settled(lambda: cluster.call(request, 3), f"the coordinator of {group}").node_id


def read_commits(cluster: LocalCluster, group: str) -> list[Commit]:
    request = OffsetFetchRequest(group_id=group, topics=None)
    response = settled(
        lambda: cluster.call(request, 7, coordinator(cluster, group)), f"the offsets of {group}"
    )
    return sorted(
        Commit(topic.name, each.partition_index, each.committed_offset, each.metadata)
        for topic in response.topics
        for each in topic.partitions
    )


def read_topic(cluster: LocalCluster, name: str) -> Topic:
    [found] = cluster.metadata(name).topics
    resource = DescribeConfigsResource(
        resource_type=_TOPIC_RESOURCE, resource_name=name, configuration_keys=None
    )
    [described] = cluster.call(DescribeConfigsRequest(resources=[resource])).results
    config = {
        each.name: each.value for each in described.configs if each.config_source == _SET_ON_TOPIC
    }
    partitions = []
    for index, partition in enumerate(found.partitions):
        start, end = (list_offset(cluster, name, index, at) for at in (EARLIEST, LATEST))
        records = _read_records(cluster, name, found.topic_id, index, start, end)
        partitions.append(Partition(list(partition.replica_nodes), start, end, records))
    return Topic(found.topic_id, config, partitions)


def _read_records(
    cluster: LocalCluster, name: str, topic_id: bytes, index: int, start: int, end: int
) -> list[Record]:
    records, offset = [], start

    def ask() -> Any:
        request = fetch_request(name, topic_id, {index: offset})
        return cluster.call(request, node=cluster.leader(name, index)).responses[0].partitions[0]

    while offset < end:
        data = bytes(settled(ask, f"the records of {name}-{index}").records)
        while data:
            info = read_header(data)
            records += [
                Record(each.offset, info.leader_epoch, each.timestamp, each.key, each.value)
                for each in read_records(data[: info.size])
                if each.offset >= start
            ]
            data, offset = data[info.size :], info.last_offset + 1
    return records
