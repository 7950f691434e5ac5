"""Asks partitions' leaders where their logs start and end."""

import asyncio
from collections.abc import Iterable

from streamcluster_client.cluster import Cluster
from streamcluster_client.errors import KafkaError, refusal
from streamcluster_client.metadata import NO_NODE
from streamcluster_client.partition import Partition, by_topic
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.offsets import (
    ListOffsetsPartition,
    ListOffsetsRequest,
    ListOffsetsTopic,
)

# In place of a timestamp.
EARLIEST = -2
LATEST = -1


async def try_offsets(
    cluster: Cluster, partitions: Iterable[Partition], timestamp: int, isolation_level: int
) -> dict[Partition, int | KafkaError]:
    """One attempt, with an offset or an error for every partition."""
    found: dict[Partition, int | KafkaError] = {}
    led: dict[int, list[Partition]] = {}
    metadata = cluster.metadata
    for partition in partitions:
        code: int = ErrorCode.LEADER_NOT_AVAILABLE
        if not 0 <= partition.number < metadata.partition_counts.get(partition.topic, 0):
            code = metadata.topic_errors.get(partition.topic, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
        found[partition] = refusal(code, f"cannot find an offset in {partition}")
        led.setdefault(metadata.leader(partition), []).append(partition)
    led.pop(NO_NODE, None)

    async def ask(node: int, asked: list[Partition]) -> None:
        parts = by_topic(
            (each, ListOffsetsPartition(partition_index=each.number, timestamp=timestamp))
            for each in asked
        )
        request = ListOffsetsRequest(
            replica_id=-1,
            isolation_level=isolation_level,
            topics=[ListOffsetsTopic(name=name, partitions=items) for name, items in parts],
            timeout_ms=int(cluster.request_timeout * 1000),
        )
        try:
            response = await cluster.call(request, node)
        except KafkaError as error:
            found.update(dict.fromkeys(asked, error))
            return
        for topic in response.topics:
            for result in topic.partitions:
                partition = Partition(topic.name, result.partition_index)
                subject = f"cannot find an offset in {partition}"
                code = result.error_code
                found[partition] = refusal(code, subject) if code else result.offset

    await asyncio.gather(*(ask(node, asked) for node, asked in led.items()))
    return found


async def list_offsets(
    cluster: Cluster, partitions: Iterable[Partition], timestamp: int, isolation_level: int = 0
) -> dict[Partition, int]:
    """Tries until every partition has answered, for up to the request timeout."""
    wanted = [Partition(*partition) for partition in partitions]
    offsets: dict[Partition, int] = {}
    for topic, number in wanted:
        if await cluster.partitions(topic) <= number:
            await cluster.refresh([topic])
        if not 0 <= number < await cluster.partitions(topic):
            raise refusal(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, f"there is no {topic}-{number}")

    async def attempt() -> None:
        found = await try_offsets(cluster, set(wanted) - offsets.keys(), timestamp, isolation_level)
        offsets.update({key: each for key, each in found.items() if isinstance(each, int)})
        for error in found.values():
            if isinstance(error, KafkaError):
                raise error

    await cluster.retrying(attempt)
    return {partition: offsets[partition] for partition in wanted}
