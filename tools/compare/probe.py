"""A client with no timeout and no back-off, so that the waits which it sees are the brokers'."""

import asyncio
import time
from contextlib import suppress

from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import MetadataRequest, MetadataRequestTopic
from streamcluster_wire.messages.produce import (
    PartitionProduceData,
    ProduceRequest,
    TopicProduceData,
)
from streamcluster_wire.messages.quorum import (
    AskedQuorumPartition,
    AskedQuorumTopic,
    DescribeQuorumRequest,
)
from streamcluster_wire.messages.topics import (
    CreatableTopic,
    CreatableTopicConfig,
    CreateTopicsRequest,
)
from tools.compare.errors import CompareError
from tools.compare.sides import BROKERS, Side
from tools.scale.client import GONE, Client, batch_of

PAUSE_SECONDS = 0.02
_TIMEOUT_MS = 30_000


def ports_of(side: Side) -> list[int]:
    """By broker."""
    return [int(address.rpartition(":")[2]) for address in side.bootstrap.split(",")]


async def controller(side: Side) -> int:
    """Apache Kafka's Metadata names a broker at random, so this asks for the quorum's leader."""
    log = AskedQuorumTopic(topic_name="__cluster_metadata", partitions=[AskedQuorumPartition()])
    with await Client.connect(ports_of(side)[0]) as client:
        answer = await client.call(DescribeQuorumRequest(topics=[log]))
    if answer.error_code or not 0 <= (leader := answer.topics[0].partitions[0].leader_id) < BROKERS:
        raise CompareError(f"{side.name} names no controller: {answer}")
    return int(leader)


async def create(port: int, topic: str) -> None:
    """One partition on three replicas. It tries until the cluster can do that."""
    configs = [CreatableTopicConfig(name="min.insync.replicas", value="2")]
    wanted = CreatableTopic(
        name=topic, num_partitions=1, replication_factor=BROKERS, configs=configs
    )
    request = CreateTopicsRequest(topics=[wanted], timeout_ms=_TIMEOUT_MS)
    while True:
        with suppress(*GONE), await Client.connect(port) as client:
            code = (await client.call(request)).topics[0].error_code
            if code in (ErrorCode.NONE, ErrorCode.TOPIC_ALREADY_EXISTS):
                return
        await asyncio.sleep(PAUSE_SECONDS)


class Writer:
    """Writes to each partition at acks=all, again and again, on a connection of its own."""

    def __init__(self, topic: str, partitions: int) -> None:
        self._topic = topic
        self.acknowledged: list[list[float]] = [[] for _ in range(partitions)]
        """For each partition, when."""

    async def run(self, port: int) -> None:
        """Until it is cancelled. It keeps asking this broker who leads, and follows at once."""
        writing: dict[int, tuple[int, asyncio.Task[None]]] = {}
        asked = [MetadataRequestTopic(name=self._topic)]
        request = MetadataRequest(topics=asked, allow_auto_topic_creation=False)
        async with asyncio.TaskGroup() as tasks:
            while True:
                with suppress(*GONE), await Client.connect(port) as client:
                    while True:
                        view = await client.call(request)
                        ports = {broker.node_id: broker.port for broker in view.brokers}
                        for each in view.topics[0].partitions:
                            index, leader = each.partition_index, ports.get(each.leader_id)
                            before, task = writing.get(index, (None, None))
                            if leader and leader != before:
                                if task:
                                    task.cancel()
                                task = tasks.create_task(self._write(index, leader))
                                writing[index] = leader, task
                        await asyncio.sleep(PAUSE_SECONDS)
                await asyncio.sleep(PAUSE_SECONDS)

    async def until_all_written(self) -> None:
        """From now on. An answer may have been on its way, so each partition must have two."""
        counts = [len(times) for times in self.acknowledged]
        for times, count in zip(self.acknowledged, counts, strict=True):
            await self._until_count(times, count + 2)

    async def first_acknowledged(self) -> float:
        await self._until_count(self.acknowledged[0], 1)
        return self.acknowledged[0][0]

    async def _until_count(self, times: list[float], count: int) -> None:
        while len(times) < count:  # noqa: ASYNC110 (the writers have stamped the times already)
            await asyncio.sleep(PAUSE_SECONDS)

    async def _write(self, partition: int, port: int) -> None:
        data = [PartitionProduceData(index=partition, records=batch_of([bytes(100)]))]
        topics = [TopicProduceData(name=self._topic, partition_data=data)]
        request = ProduceRequest(acks=-1, timeout_ms=_TIMEOUT_MS, topic_data=topics)
        while True:
            with suppress(*GONE), await Client.connect(port) as client:
                while True:
                    answer = await client.call(request)
                    if not answer.responses[0].partition_responses[0].error_code:
                        self.acknowledged[partition].append(time.monotonic())
                    await asyncio.sleep(PAUSE_SECONDS)
            await asyncio.sleep(PAUSE_SECONDS)
