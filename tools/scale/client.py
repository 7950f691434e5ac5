"""The few requests that the measurements need, one at a time on one connection."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from typing import Any, Self

from streamcluster_cli.local.ports import LOOPBACK
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.frames import read_response, request_bytes
from streamcluster_wire.message import Message
from streamcluster_wire.messages.cluster import MetadataRequest, MetadataResponse
from streamcluster_wire.messages.fetch import FetchPartition, FetchRequest, FetchTopic
from streamcluster_wire.messages.produce import (
    PartitionProduceData,
    ProduceRequest,
    TopicProduceData,
)
from streamcluster_wire.messages.topics import CreatableTopic, CreateTopicsRequest
from streamcluster_wire.records import build_batch, read_records
from tools.scale.report import ScaleError

TOPIC = "scale"
# What a call raises when the broker is not there.
GONE = (OSError, asyncio.IncompleteReadError)
# The last that name a topic, and so need no id.
_VERSIONS: dict[type[Message], int] = {ProduceRequest: 12, FetchRequest: 12}
_TIMEOUT_MS = 30_000


def batch_of(values: Iterable[bytes]) -> memoryview:
    return memoryview(build_batch([(None, value) for value in values], time.time_ns() // 10**6))


class Client:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    @classmethod
    async def connect(cls, port: int) -> Self:
        return cls(*await asyncio.open_connection(LOOPBACK, port))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.transport.abort()

    async def call(self, request: Message) -> Any:
        api = API_BY_REQUEST[type(request)]
        version = _VERSIONS.get(api.request, api.max_version)
        if self._writer.is_closing():
            raise ConnectionResetError("the broker closed the connection")
        self._writer.write(request_bytes(request, version, 0, "scale"))
        size = int.from_bytes(await self._reader.readexactly(4))
        return read_response(api, version, memoryview(await self._reader.readexactly(size)))[1]

    async def create_topic(self, partitions: int, replicas: int) -> None:
        topic = CreatableTopic(name=TOPIC, num_partitions=partitions, replication_factor=replicas)
        response = await self.call(CreateTopicsRequest(topics=[topic], timeout_ms=_TIMEOUT_MS))
        if response.topics[0].error_code:
            raise ScaleError(f"cannot create the topic: {response.topics[0].error_message}")

    async def metadata(self) -> MetadataResponse:
        response: MetadataResponse = await self.call(MetadataRequest(topics=None))
        return response

    async def produce(self, batches: Mapping[int, memoryview]) -> dict[int, int]:
        """At acks=all. The offset of each batch that was acknowledged, by partition."""
        data = [PartitionProduceData(index=index, records=b) for index, b in batches.items()]
        topics = [TopicProduceData(name=TOPIC, partition_data=data)]
        request = ProduceRequest(acks=-1, timeout_ms=_TIMEOUT_MS, topic_data=topics)
        results = (await self.call(request)).responses[0].partition_responses
        return {result.index: result.base_offset for result in results if not result.error_code}

    async def value_at(self, partition: int, offset: int) -> bytes | None:
        wanted = FetchPartition(partition=partition, fetch_offset=offset, partition_max_bytes=1)
        topics = [FetchTopic(topic=TOPIC, partitions=[wanted])]
        response = await self.call(FetchRequest(max_wait_ms=5000, min_bytes=1, topics=topics))
        result = response.responses[0].partitions[0]
        if result.error_code:
            raise ScaleError(f"reading partition {partition}: {ErrorCode(result.error_code).name}")
        return next((r.value for r in read_records(result.records) if r.offset == offset), None)
