"""aiokafka, through its batch API: one future for each batch instead of each record."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager

import aiokafka
import numpy as np
from aiokafka.errors import KafkaError

from streamcluster_bench.drivers.base import ClientError, Driver, Fetched, Partition
from streamcluster_bench.plan import Plan
from streamcluster_bench.spec import STAMP_SIZE

_CLIENT_ID = "streamcluster-bench"
# A broker whose machine vanishes closes no connection, and only these timeouts reveal it.
_PRODUCE_TIMEOUT_MS = 5_000
_CONSUME_TIMEOUT_MS = 10_000
_DELIVERY_TIMEOUT_SECONDS = 120  # the Java producer's delivery.timeout.ms
_METADATA_MAX_AGE_MS = 5_000
_MOST_RECORDS_PER_POLL = 2_000  # so that reading a backlog does not hold up the producers
_NO_STAMP = bytes(STAMP_SIZE)


@contextmanager
def _client_errors() -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise ClientError(type(error).__name__) from error


class _Producer:
    def __init__(self, plan: Plan, topics: list[str]) -> None:
        self._topics = topics
        self._client = aiokafka.AIOKafkaProducer(
            bootstrap_servers=plan.bootstrap,
            client_id=_CLIENT_ID,
            acks="all" if plan.acks == "all" else int(plan.acks),
            enable_idempotence=plan.is_idempotent,
            compression_type=None if plan.compression == "none" else plan.compression,
            max_batch_size=2 * (plan.batch_size + plan.record_size),  # the pacer sizes batches
            request_timeout_ms=_PRODUCE_TIMEOUT_MS,
            metadata_max_age_ms=_METADATA_MAX_AGE_MS,
        )
        # aiokafka has no setting for this. It drops a leaderless batch after one request timeout,
        # and the gap in the sequence then fails every later batch of that partition.
        self._client._message_accumulator._batch_ttl = _DELIVERY_TIMEOUT_SECONDS

    async def start(self) -> None:
        with _client_errors():
            await self._client.start()
            for topic in self._topics:
                await self._client.partitions_for(topic)

    async def stop(self) -> None:
        try:
            await self._client.stop()
        finally:
            await self._client.client.close()

    async def send(
        self, partition: Partition, keys: list[bytes] | None, values: list[bytes]
    ) -> None:
        batch = self._client.create_batch()
        timestamp = int(time.time() * 1000)
        for key, value in zip(keys or itertools.repeat(None), values, strict=False):
            batch.append(timestamp=timestamp, key=key, value=value)
        batch.close()
        with _client_errors():
            await (
                await self._client.send_batch(batch, partition.topic, partition=partition.number)
            )


class _Consumer:
    def __init__(self, plan: Plan, topics: list[str], group: str) -> None:
        self._record_size = plan.record_size
        self._client = aiokafka.AIOKafkaConsumer(
            *topics,
            bootstrap_servers=plan.bootstrap,
            client_id=_CLIENT_ID,
            group_id=group,
            auto_offset_reset="earliest",
            auto_commit_interval_ms=max(round(plan.commit_interval * 1000), 1),
            max_partition_fetch_bytes=plan.partition_fetch_size,
            heartbeat_interval_ms=1_000,
            request_timeout_ms=_CONSUME_TIMEOUT_MS,
            metadata_max_age_ms=_METADATA_MAX_AGE_MS,
        )

    async def start(self) -> None:
        with _client_errors():
            await self._client.start()

    async def stop(self) -> None:
        await self._client.stop()

    def assignment(self) -> set[Partition]:
        return {Partition(*each) for each in self._client.assignment()}

    async def poll(self) -> list[Fetched]:
        with _client_errors():
            read = await self._client.getmany(timeout_ms=1_000, max_records=_MOST_RECORDS_PER_POLL)
        return [self._fetched(Partition(*each), records) for each, records in read.items()]

    async def end_offsets(self, partitions: list[Partition]) -> dict[Partition, int]:
        with _client_errors():
            ends = await self._client.end_offsets([aiokafka.TopicPartition(*p) for p in partitions])
        return {Partition(*each): offset for each, offset in ends.items()}

    def _fetched(self, partition: Partition, records: list[aiokafka.ConsumerRecord]) -> Fetched:
        size = self._record_size
        stamps = [
            record.value[:STAMP_SIZE] if record.serialized_value_size == size else _NO_STAMP
            for record in records
        ]
        return Fetched(partition, np.array([record.offset for record in records]), b"".join(stamps))


class _Aiokafka:
    producer = _Producer
    consumer = _Consumer

    @property
    def versions(self) -> dict[str, str]:
        return {"aiokafka": aiokafka.__version__}


DRIVER: Driver = _Aiokafka()
