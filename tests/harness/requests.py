"""Short ways to write the requests that move records."""

import time

from streamcluster_wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from streamcluster_wire.messages.offsets import (
    ListOffsetsPartition,
    ListOffsetsRequest,
    ListOffsetsTopic,
)
from streamcluster_wire.messages.produce import (
    PartitionProduceData,
    ProduceRequest,
    TopicProduceData,
)
from streamcluster_wire.records import build_batch, read_records

# Neither old enough for retention, nor too far ahead of a broker's clock.
SOME_TIME_MS = int(time.time()) * 1000


def batch_of(*values: bytes, timestamp_ms: int = SOME_TIME_MS, **options) -> bytes:
    return bytes(build_batch([(None, value) for value in values], timestamp_ms, **options))


def values_in(records) -> list[bytes]:
    return [record.value for record in read_records(bytes(records))]


def produce_request(name, topic_id, batches: dict[int, bytes], acks=-1, timeout_ms=30_000):
    data = [PartitionProduceData(index=index, records=batch) for index, batch in batches.items()]
    topic = TopicProduceData(name=name, topic_id=topic_id, partition_data=data)
    return ProduceRequest(acks=acks, timeout_ms=timeout_ms, topic_data=[topic])


def fetch_request(
    name, topic_id, offsets: dict[int, int], *, epoch=-1, partition_bytes=1 << 20, **fields
):
    partitions = [
        FetchPartition(
            partition=index,
            fetch_offset=offset,
            current_leader_epoch=epoch,
            partition_max_bytes=partition_bytes,
        )
        for index, offset in offsets.items()
    ]
    topic = FetchTopic(topic=name, topic_id=topic_id, partitions=partitions)
    return FetchRequest(topics=[topic], **fields)


def list_offsets_request(name, index, timestamp):
    partition = ListOffsetsPartition(partition_index=index, timestamp=timestamp)
    return ListOffsetsRequest(topics=[ListOffsetsTopic(name=name, partitions=[partition])])
