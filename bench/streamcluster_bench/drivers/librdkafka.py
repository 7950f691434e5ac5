"""librdkafka, through confluent-kafka.

Each client has one thread for the calls that can wait. It sleeps inside librdkafka, which wakes it
the moment there is news, so no latency includes a polling interval.
"""

import asyncio
import itertools
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import confluent_kafka as kafka
import numpy as np

from streamcluster_bench.drivers import patience
from streamcluster_bench.drivers.base import CLIENT_ID, ClientError, Done, Driver, Fetched, Source
from streamcluster_bench.plan import Plan
from streamcluster_client import Column, Partition

T = TypeVar("T")

# From 0.2 s on, confluent-kafka's producer sits out the whole timeout before it returns.
_WAIT_SECONDS = 0.1
_MOST_IDEMPOTENT_IN_FLIGHT = 5


def _name(error: Exception) -> str:
    if isinstance(error, kafka.KafkaException):
        return str(error.args[0].name()).lstrip("_")
    return type(error).__name__


class _Client:
    def __init__(self, plan: Plan, topic: str, settings: dict[str, Any]) -> None:
        self._topic = topic
        self._loop = asyncio.get_running_loop()
        self._thread = ThreadPoolExecutor(1, "librdkafka")
        self._stopping = threading.Event()
        self._client: Any = None
        self._settings = settings | {
            "bootstrap.servers": plan.bootstrap,
            "client.id": CLIENT_ID,
            "allow.auto.create.topics": False,
            "message.max.bytes": patience.largest_batch(plan),
            "topic.metadata.refresh.interval.ms": patience.METADATA_MAX_AGE_MS,
            "reconnect.backoff.max.ms": 1_000,
            "socket.nagle.disable": True,
            "log_level": 0,  # it would write to the terminal; errors reach the result
            **plan.credentials.for_librdkafka(),
        }

    def _call(self, job: Callable[[], T]) -> asyncio.Future[T]:
        def named() -> T:
            try:
                return job()
            except kafka.KafkaException as error:
                raise ClientError(_name(error)) from error

        return self._loop.run_in_executor(self._thread, named)

    def _await_topic(self) -> None:
        deadline = time.monotonic() + patience.START_SECONDS
        while True:
            try:
                if error := self._client.list_topics(self._topic, 1).topics[self._topic].error:
                    raise kafka.KafkaException(error)
                return
            except kafka.KafkaException:
                if self._stopping.wait(_WAIT_SECONDS) or time.monotonic() > deadline:
                    raise

    async def stop(self) -> None:
        def close() -> None:
            if self._client is not None:
                with suppress(kafka.KafkaException):
                    self._close()
                self._client = None  # here, because destroying it waits for its threads

        if not self._stopping.is_set():
            self._stopping.set()
            closed = self._call(close)
            self._thread.shutdown(wait=False)
            await asyncio.wait([closed], timeout=patience.STOP_SECONDS)

    def _close(self) -> None:
        self._client.close()


class _Receipt:
    """Counts down the delivery reports of one send, on the client's thread."""

    __slots__ = ("_awaited", "_settled", "done", "error")

    def __init__(self, count: int, done: Done, settled: deque["_Receipt"]) -> None:
        self._awaited = count
        self._settled = settled
        self.done = done
        self.error: str | None = None

    def report(self, error: Any, _: object) -> None:
        if error is not None:
            self.error = error.name().lstrip("_")
        self._awaited -= 1
        if not self._awaited:
            self._settled.append(self)


class _Producer(_Client):
    def __init__(self, plan: Plan, topic: str) -> None:
        most_in_flight = _MOST_IDEMPOTENT_IN_FLIGHT if plan.idempotent else plan.in_flight
        settings = {
            "acks": plan.acks,
            "enable.idempotence": plan.idempotent,
            "linger.ms": plan.linger * 1000,
            "batch.size": plan.batch_size,
            "batch.num.messages": 1_000_000,
            "max.in.flight": min(plan.in_flight, most_in_flight),
            "compression.type": plan.compression,
            "queue.buffering.max.messages": (1 << 31) - 1,  # the load keeps to BUFFER_BYTES
            "request.timeout.ms": patience.PRODUCE_TIMEOUT_MS,
            "socket.timeout.ms": patience.PRODUCE_TIMEOUT_MS,
            "delivery.timeout.ms": round((patience.DELIVERY_SECONDS + plan.linger) * 1000),
            "enable.sparse.connections": False,  # connects before the first record, not for it
        }
        super().__init__(plan, topic, settings)
        self._settled: deque[_Receipt] = deque()

    async def start(self) -> None:
        def open_client() -> None:
            self._client = kafka.Producer(self._settings)
            self._await_topic()

        await self._call(open_client)
        self._thread.submit(self._serve_reports)

    def send(self, partition: int, keys: Column | None, values: Column, done: Done) -> None:
        receipt = _Receipt(len(values), done, self._settled)
        produce, topic, report = self._client.produce, self._topic, receipt.report
        each_key = itertools.repeat(None) if keys is None else keys.to_list()
        try:
            for key, value in zip(each_key, values.to_list(), strict=False):
                produce(topic, value, key, partition, report)
        except (kafka.KafkaException, BufferError) as error:
            self._loop.call_soon(done, _name(error))  # the receipt now never counts down to 0

    def _serve_reports(self) -> None:
        while not self._stopping.is_set():
            # A fatal error comes again in the report of each record that it cost.
            with suppress(kafka.KafkaException, SystemError):
                self._client.poll(_WAIT_SECONDS)
            if self._settled:
                self._loop.call_soon_threadsafe(self._answer)

    def _answer(self) -> None:
        for _ in range(len(self._settled)):
            receipt = self._settled.popleft()
            receipt.done(receipt.error)

    def _close(self) -> None:
        self._client.purge()
        self._client.flush(1)
        self._loop.call_soon_threadsafe(self._answer)


class _Consumer(_Client):
    """Reads only when asked, so that nothing queues but librdkafka's own bounded prefetch."""

    def __init__(self, plan: Plan, source: Source) -> None:
        settings = {
            "group.id": source.group or CLIENT_ID,  # required, even where it is never joined
            "auto.offset.reset": "earliest",
            "enable.auto.commit": bool(source.group and plan.commit_interval),
            "auto.commit.interval.ms": max(round(plan.commit_interval * 1000), 1),
            "max.partition.fetch.bytes": plan.partition_fetch_size,
            "fetch.max.bytes": patience.largest_fetch(plan),
            "fetch.min.bytes": max(plan.fetch_min_size, 1),
            "fetch.wait.max.ms": round(plan.fetch_wait * 1000),
            "fetch.queue.backoff.ms": 10,  # by default it rests for a second once its queue is full
            "fetch.error.backoff.ms": 100,
            "check.crcs": True,  # as every other driver does
            "isolation.level": "read_uncommitted",
            "heartbeat.interval.ms": patience.HEARTBEAT_MS,
            "session.timeout.ms": patience.SESSION_TIMEOUT_MS,
            "socket.timeout.ms": patience.fetch_timeout_ms(plan),
        }
        super().__init__(plan, source.topic, settings)
        self._offsets = source.offsets
        self._per_read = max(patience.records_per_read(plan), min(plan.poll_records, 1_000_000))
        self._per_poll = plan.poll_records or self._per_read
        self._assigned: list[Any] = []
        self._is_paused = False
        self._reading: asyncio.Future[list[Any]] | None = None
        self._unread: deque[Fetched] = deque()
        self._fault: Any = None

    async def start(self) -> None:
        def open_client() -> None:
            self._client = kafka.Consumer(self._settings)
            self._await_topic()
            if self._offsets is None:
                self._client.subscribe([self._topic], on_assign=self._take, on_revoke=self._give_up)
            else:
                starts = [kafka.TopicPartition(self._topic, *at) for at in self._offsets.items()]
                self._take(self._client, starts)

        await self._call(open_client)

    def _take(self, client: Any, partitions: list[Any]) -> None:
        client.assign(partitions)
        self._assigned = partitions
        self._apply_pause()

    def _give_up(self, client: Any, partitions: list[Any]) -> None:
        self._assigned = []

    def assignment(self) -> set[int]:
        return {each.partition for each in self._assigned}

    async def poll(self) -> list[Fetched]:
        if self._is_paused or not self._unread:
            # Kept, so that a poll that is cancelled or gives up loses no records.
            reading = self._reading = self._reading or self._call(self._read)
            await asyncio.wait([reading], timeout=1)
            if reading.done():
                self._reading = None
                self._unread += self._by_partition(reading.result())
        fetched: list[Fetched] = []
        room = 0 if self._is_paused else self._per_poll
        while room > 0 and self._unread:
            partition, offsets, values = each = self._unread.popleft()
            if len(offsets) > room:
                self._unread.appendleft(Fetched(partition, offsets[room:], values[room:]))
                each = Fetched(partition, offsets[:room], values[:room])
            fetched.append(each)
            room -= len(offsets)
        return fetched

    def _read(self) -> list[Any]:
        if fault := self._fault:
            self._fault = None
            raise kafka.KafkaException(fault)
        # `consume` alone would wait until it had its full count.
        first = self._client.poll(_WAIT_SECONDS)
        if first is None:
            return []
        messages = [first, *self._client.consume(self._per_read - 1, 0)]
        if faults := list(filter(None, map(kafka.Message.error, messages))):
            self._fault = faults[0]
            messages = [each for each in messages if not each.error()]
        return messages

    def _by_partition(self, messages: list[Any]) -> list[Fetched]:
        # On the loop: NumPy lets go of the GIL, and the thread would wait for it each time.
        numbers = np.fromiter(map(kafka.Message.partition, messages), np.int64, len(messages))
        offsets = np.fromiter(map(kafka.Message.offset, messages), np.int64, len(messages))
        values = Column.of(list(map(kafka.Message.value, messages)))
        chosen = ((number, numbers == number) for number in np.unique(numbers).tolist())
        return [
            Fetched(Partition(self._topic, number), offsets[rows], values.take(rows))
            for number, rows in chosen
        ]

    def pause(self) -> None:
        self._is_paused = True
        self._thread.submit(self._apply_pause)

    def resume(self) -> None:
        self._is_paused = False
        self._thread.submit(self._apply_pause)

    def _apply_pause(self) -> None:
        if self._assigned:
            (self._client.pause if self._is_paused else self._client.resume)(self._assigned)


class _Librdkafka:
    lingers = True
    producer = _Producer
    consumer = _Consumer

    @property
    def versions(self) -> dict[str, str]:
        return {"confluent-kafka": str(kafka.__version__), "librdkafka": str(kafka.libversion()[0])}

    def unused(self, plan: Plan) -> list[str]:
        too_many = plan.idempotent and plan.in_flight > _MOST_IDEMPOTENT_IN_FLIGHT
        return ["inFlight"] if too_many else []


DRIVER: Driver = _Librdkafka()
