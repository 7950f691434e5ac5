"""aiokafka as an application uses it: `send` for each record, with its own linger and batching."""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import aiokafka
import numpy as np
from aiokafka.errors import KafkaError, KafkaTimeoutError, ProducerClosed
from aiokafka.protocol.metadata import MetadataRequest

from streamcluster_bench.drivers import patience
from streamcluster_bench.drivers.base import CLIENT_ID, ClientError, Done, Driver, Fetched, Source
from streamcluster_bench.plan import Plan
from streamcluster_client import Column, Partition

_Receipt = asyncio.Future[Any]

_never_created: set[str] = set()


def _metadata_request(topics: list[str] | None = None) -> MetadataRequest:
    may_create = _never_created.isdisjoint(topics or ())
    return MetadataRequest(topics, allow_auto_topic_creation=may_create)


# aiokafka has no setting for this, and would bring back a topic that the run has just removed.
aiokafka.client.MetadataRequest = _metadata_request


@contextmanager
def _client_errors() -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise ClientError(type(error).__name__) from error


class Send(NamedTuple):
    keys: list[bytes | None] | None
    values: list[bytes | None]
    done: Done

    def records(self) -> Iterator[tuple[bytes | None, bytes | None]]:
        return zip(self.keys or itertools.repeat(None), self.values, strict=False)


class RecordProducer:
    """One task feeds each partition, so that a full or leaderless one holds up no other."""

    def __init__(self, plan: Plan, topic: str) -> None:
        _never_created.add(topic)
        self._plan = plan
        self._topic = topic
        self._lanes: dict[int, tuple[deque[Send], asyncio.Event]] = {}
        self._feeders: list[asyncio.Task[None]] = []
        self._awaited: set[_Receipt] = set()
        self._client = aiokafka.AIOKafkaProducer(
            bootstrap_servers=plan.bootstrap,
            client_id=CLIENT_ID,
            acks="all" if plan.acks == "all" else int(plan.acks),
            enable_idempotence=plan.idempotent,
            compression_type=None if plan.compression == "none" else plan.compression,
            max_request_size=patience.largest_batch(plan),
            request_timeout_ms=patience.PRODUCE_TIMEOUT_MS,
            metadata_max_age_ms=patience.METADATA_MAX_AGE_MS,
            **plan.credentials.for_aiokafka(),
            **self._batching(),
        )
        # aiokafka has no setting for this. It drops a leaderless batch after one request timeout,
        # and the gap in the sequence then fails every later batch of that partition.
        self._client._message_accumulator._batch_ttl = patience.DELIVERY_SECONDS

    def _batching(self) -> dict[str, float]:
        return {"max_batch_size": self._plan.batch_size, "linger_ms": self._plan.linger * 1000}

    async def start(self) -> None:
        with _client_errors():
            await self._client.start()
            await self._client.partitions_for(self._topic)

    async def stop(self) -> None:
        for feeder in self._feeders:
            feeder.cancel()
        await asyncio.gather(*self._feeders, return_exceptions=True)
        for waiting, _ in self._lanes.values():
            while waiting:
                waiting.popleft().done(ProducerClosed.__name__)
        for receipt in self._awaited:
            receipt.cancel()
        # aiokafka's own `stop` would go on retrying for as long as the cluster is away.
        self._client._closed = True
        try:
            if sender := self._client._sender.sender_task:
                sender.cancel()  # it still waits for the requests that are on their way
                await asyncio.wait([sender], timeout=patience.STOP_SECONDS)
        finally:
            await self._client.client.close()

    def send(self, partition: int, keys: Column | None, values: Column, done: Done) -> None:
        if partition not in self._lanes:
            self._lanes[partition] = deque(), asyncio.Event()
            self._feeders.append(asyncio.create_task(self._feed(partition)))
        waiting, arrived = self._lanes[partition]
        waiting.append(Send(None if keys is None else keys.to_list(), values.to_list(), done))
        arrived.set()

    async def _feed(self, partition: int) -> None:
        waiting, arrived = self._lanes[partition]
        while True:
            await arrived.wait()
            while waiting:
                await self._hand_over(partition, waiting)
            arrived.clear()

    async def _hand_over(self, partition: int, waiting: deque[Send]) -> None:
        """Takes one send or more from `waiting`, and sees to it that each gets its answer."""
        send, topic = self._client.send, self._topic
        receipts: list[_Receipt] = []
        refusal = None
        try:
            for key, value in waiting[0].records():
                try:
                    receipts.append(await send(topic, value, key, partition))
                except KafkaTimeoutError:
                    receipts.append(await _persist(partial(send, topic, value, key, partition)))
        except (KafkaError, AssertionError) as error:
            refusal = error_name(error)
        done = waiting.popleft().done
        if receipts:  # a partition's batches end in order
            self._awaited.add(receipts[-1])
            receipts[-1].add_done_callback(partial(self._answer, done, receipts, refusal))
        else:
            done(refusal)

    def _answer(
        self, done: Done, receipts: list[_Receipt], refusal: str | None, last: _Receipt
    ) -> None:
        self._awaited.remove(last)
        if last.cancelled():
            done(ProducerClosed.__name__)
        else:
            errors = list(filter(None, map(asyncio.Future.exception, receipts)))
            done(error_name(errors[0]) if errors else refusal)


def error_name(error: BaseException) -> str:
    # aiokafka refuses a partition that it does not know with an assertion.
    return "UnknownPartition" if isinstance(error, AssertionError) else type(error).__name__


async def _persist(send: Callable[[], Any]) -> Any:
    """aiokafka waits for room in a batch for one request timeout, which a failover can outlast."""
    deadline = time.monotonic() + patience.DELIVERY_SECONDS
    while time.monotonic() < deadline:
        with suppress(KafkaTimeoutError):
            return await send()
    raise KafkaTimeoutError


class _Consumer(aiokafka.ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, plan: Plan, source: Source) -> None:
        _never_created.add(source.topic)
        self._source = source
        self._most_records = plan.poll_records or patience.records_per_read(plan)
        self._is_paused = False
        self._client = aiokafka.AIOKafkaConsumer(
            bootstrap_servers=plan.bootstrap,
            client_id=CLIENT_ID,
            group_id=source.group,
            auto_offset_reset="earliest",
            enable_auto_commit=bool(source.group and plan.commit_interval),
            auto_commit_interval_ms=max(round(plan.commit_interval * 1000), 1),
            max_partition_fetch_bytes=plan.partition_fetch_size,
            fetch_max_bytes=patience.largest_fetch(plan),
            fetch_min_bytes=plan.fetch_min_size,
            fetch_max_wait_ms=round(plan.fetch_wait * 1000),
            heartbeat_interval_ms=patience.HEARTBEAT_MS,
            session_timeout_ms=patience.SESSION_TIMEOUT_MS,
            request_timeout_ms=patience.fetch_timeout_ms(plan),
            metadata_max_age_ms=patience.METADATA_MAX_AGE_MS,
            **plan.credentials.for_aiokafka(),
        )

    async def start(self) -> None:
        topic, offsets = self._source.topic, self._source.offsets
        starts = {aiokafka.TopicPartition(topic, n): at for n, at in (offsets or {}).items()}
        with _client_errors():
            if offsets is None:
                self._client.subscribe([topic], listener=self)
            else:
                self._client.assign(list(starts))
            await self._client.start()
            for partition, offset in starts.items():
                self._client.seek(partition, offset)
        self._apply_pause()

    async def stop(self) -> None:
        # With the cluster away, aiokafka's `stop` hangs, or leaks a cancellation of its own.
        steps = [self._client.stop, self._client._client.close]
        if self._client._fetcher:
            steps.insert(1, self._client._fetcher.close)
        for step in steps:
            closing = asyncio.wait_for(step(), patience.STOP_SECONDS)
            await asyncio.gather(closing, return_exceptions=True)

    def assignment(self) -> set[int]:
        return {each.partition for each in self._client.assignment()}

    async def poll(self) -> list[Fetched]:
        read = {}
        # Its own timeout does not cover a rebalance.
        with _client_errors(), suppress(TimeoutError):
            async with asyncio.timeout(1):
                read = await self._client.getmany(timeout_ms=900, max_records=self._most_records)
        return [
            Fetched(
                Partition(*partition),
                np.array([record.offset for record in records], np.int64),
                Column.of([record.value for record in records]),
            )
            for partition, records in read.items()
        ]

    def pause(self) -> None:
        self._is_paused = True
        self._apply_pause()

    def resume(self) -> None:
        self._is_paused = False
        self._client.resume(*self._client.assignment())

    def _apply_pause(self) -> None:
        if self._is_paused:
            self._client.pause(*self._client.assignment())

    def on_partitions_assigned(self, assigned: object) -> None:
        self._apply_pause()

    def on_partitions_revoked(self, revoked: object) -> None:
        pass


class Aiokafka:
    lingers = True
    producer = RecordProducer
    consumer = _Consumer

    @property
    def versions(self) -> dict[str, str]:
        return {"aiokafka": aiokafka.__version__}

    def unused(self, plan: Plan) -> list[str]:
        # It has one request at a time on its way to each broker.
        return ["inFlight"] if plan.in_flight != 1 else []


DRIVER: Driver = Aiokafka()
