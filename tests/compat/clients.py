"""Each client library behind the same orders, so that one test fits all.

produce TOPIC PARTITIONS CODEC VALUE...   deal the values over the partitions in turn
join NAME TOPIC PROTOCOL                  start a member of the group that is named after the topic
poll NAME                                 the committed values that have come since the last poll
leave NAME                                commit and leave, as the client does by default
join_to_copy NAME TOPIC PROTOCOL          start a member that has a transactional producer
copy NAME TARGET COUNT commit|abort       read COUNT values, and in one transaction write each as
                                          ENDING-VALUE and commit the offsets; an abort goes back

Settings are the defaults, but for short heartbeats and fetch waits.
"""

import asyncio
import threading
from collections import deque
from contextlib import AbstractContextManager

import aiokafka
import confluent_kafka
import kafka

from tests.compat import builds
from tests.compat.programs import Servant
from tests.harness.cluster import PATIENCE_SECONDS

_POLL_MS = 20
# As kafka-python and aiokafka spell them.
_CONSUMER_OPTIONS = {
    "auto_offset_reset": "earliest",
    "isolation_level": "read_committed",
    "fetch_max_wait_ms": 100,
    "heartbeat_interval_ms": 100,
}


def _dealt(partitions, values):
    return [(number % partitions, value.encode()) for number, value in enumerate(values)]


def _copies(records, ending):
    return [(record.partition, f"{ending}-".encode() + record.value) for record in records]


def _flat(by_partition):
    return [record for records in by_partition.values() for record in records]


class _Library(AbstractContextManager):
    def __init__(self, bootstrap):
        self._bootstrap = bootstrap
        self._consumers = {}
        self._producers = {}

    def __exit__(self, *_):
        for name in list(self._consumers):
            self.ask("leave", name)

    def ask(self, order, *words):
        return getattr(self, order)(*words)


class Confluent(_Library):
    def produce(self, topic, partitions, codec, *values):
        self._send(self._producer({"compression.type": codec}), topic, _dealt(partitions, values))

    def join(self, name, topic, protocol, commits=True):
        settings = {
            "bootstrap.servers": self._bootstrap,
            "group.id": topic,
            "group.protocol": protocol,
            "auto.offset.reset": "earliest",
            "enable.auto.commit": commits,
            "fetch.wait.max.ms": 100,
        }
        if protocol == "classic":
            settings["heartbeat.interval.ms"] = 100
        self._consumers[name] = confluent_kafka.Consumer(settings)
        self._consumers[name].subscribe([topic])

    def join_to_copy(self, name, topic, protocol):
        self.join(name, topic, protocol, commits=False)
        self._producers[name] = self._producer({"transactional.id": topic})
        self._producers[name].init_transactions(PATIENCE_SECONDS)

    def poll(self, name):
        return [message.value().decode() for message in self._read(name, 100, _POLL_MS / 1000)]

    def copy(self, name, target, count, ending):
        consumer, producer = self._consumers[name], self._producers[name]
        read = self._read(name, count, PATIENCE_SECONDS)
        producer.begin_transaction()
        self._send(
            producer, target, [(m.partition(), f"{ending}-".encode() + m.value()) for m in read]
        )
        producer.send_offsets_to_transaction(
            consumer.position(consumer.assignment()), consumer.consumer_group_metadata()
        )
        if ending == "commit":
            producer.commit_transaction(PATIENCE_SECONDS)
            return
        producer.abort_transaction(PATIENCE_SECONDS)
        starts = {(m.topic(), m.partition()): m.offset() for m in reversed(read)}
        for place, offset in starts.items():
            consumer.seek(confluent_kafka.TopicPartition(*place, offset))

    def leave(self, name):
        self._consumers.pop(name).close()
        self._producers.pop(name, None)

    def _read(self, name, most, seconds):
        messages = self._consumers[name].consume(most, seconds)
        assert [message.error() for message in messages if message.error()] == []
        return messages

    def _producer(self, settings):
        return confluent_kafka.Producer({"bootstrap.servers": self._bootstrap, **settings})

    def _send(self, producer, topic, records):
        errors = []
        for partition, value in records:
            producer.produce(
                topic, value, partition=partition, on_delivery=lambda error, _: errors.append(error)
            )
        producer.flush(PATIENCE_SECONDS)
        assert errors == [None] * len(records)


class KafkaPython(_Library):
    """A member polls without pause, since this client drops a join that ends between two polls."""

    def __init__(self, bootstrap):
        super().__init__(bootstrap)
        self._unread = {}
        self._polling = {}

    def produce(self, topic, partitions, codec, *values):
        with self._producer(compression_type=codec) as producer:
            self._send(producer, topic, _dealt(partitions, values))

    def join(self, name, topic, protocol):
        consumer = self._consumers[name] = self._consumer(topic)
        unread = self._unread[name] = deque()

        def keep_polling():
            while self._unread.get(name) is unread:
                unread.extend(_flat(consumer.poll(1000)))

        self._polling[name] = threading.Thread(target=keep_polling, daemon=True)
        self._polling[name].start()

    def join_to_copy(self, name, topic, protocol):
        self._consumers[name] = self._consumer(topic, enable_auto_commit=False)
        self._producers[name] = self._producer(transactional_id=topic)
        self._producers[name].init_transactions()

    def poll(self, name):
        unread = self._unread[name]
        return [unread.popleft().value.decode() for _ in range(len(unread))]

    def copy(self, name, target, count, ending):
        consumer, producer = self._consumers[name], self._producers[name]
        read = [next(consumer) for _ in range(count)]
        places = [(kafka.TopicPartition(r.topic, r.partition), r.offset) for r in read]
        producer.begin_transaction()
        self._send(producer, target, _copies(read, ending))
        ends = {place: kafka.OffsetAndMetadata(offset + 1, "", -1) for place, offset in places}
        producer.send_offsets_to_transaction(ends, consumer.group_metadata())
        if ending == "commit":
            producer.commit_transaction()
            return
        producer.abort_transaction()
        for place, offset in dict(reversed(places)).items():
            consumer.seek(place, offset)

    def leave(self, name):
        if name in self._producers:
            self._producers.pop(name).close()
        else:
            del self._unread[name]
            self._polling.pop(name).join()
        self._consumers.pop(name).close()

    def _consumer(self, topic, **options):
        servers = self._bootstrap.split(",")
        return kafka.KafkaConsumer(
            topic, bootstrap_servers=servers, group_id=topic, **_CONSUMER_OPTIONS, **options
        )

    def _producer(self, **options):
        return kafka.KafkaProducer(bootstrap_servers=self._bootstrap.split(","), **options)

    def _send(self, producer, topic, records):
        for sent in [producer.send(topic, value, partition=index) for index, value in records]:
            sent.get(PATIENCE_SECONDS)


class Aiokafka(_Library):
    """Its loop has a thread of its own, so that members go on between orders."""

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        super().__exit__()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def ask(self, *words):
        running = asyncio.run_coroutine_threadsafe(super().ask(*words), self._loop)
        return running.result(PATIENCE_SECONDS)

    async def produce(self, topic, partitions, codec, *values):
        async with self._producer(compression_type=codec) as producer:
            await self._send(producer, topic, _dealt(partitions, values))

    async def join(self, name, topic, protocol, commits=True):
        self._consumers[name] = aiokafka.AIOKafkaConsumer(
            topic,
            bootstrap_servers=self._bootstrap.split(","),
            group_id=topic,
            enable_auto_commit=commits,
            **_CONSUMER_OPTIONS,
        )
        await self._consumers[name].start()

    async def join_to_copy(self, name, topic, protocol):
        await self.join(name, topic, protocol, commits=False)
        self._producers[name] = self._producer(transactional_id=topic)
        await self._producers[name].start()

    async def poll(self, name):
        read = await self._consumers[name].getmany(timeout_ms=_POLL_MS)
        return [record.value.decode() for record in _flat(read)]

    async def copy(self, name, target, count, ending):
        consumer, producer = self._consumers[name], self._producers[name]
        read = [await consumer.getone() for _ in range(count)]
        await producer.begin_transaction()
        await self._send(producer, target, _copies(read, ending))
        ends = {aiokafka.TopicPartition(r.topic, r.partition): r.offset + 1 for r in read}
        await producer.send_offsets_to_transaction(ends, read[0].topic)
        if ending == "commit":
            await producer.commit_transaction()
        else:
            await producer.abort_transaction()
            await consumer.seek_to_committed()

    async def leave(self, name):
        await self._consumers.pop(name).stop()
        if name in self._producers:
            await self._producers.pop(name).stop()

    def _producer(self, **options):
        return aiokafka.AIOKafkaProducer(bootstrap_servers=self._bootstrap.split(","), **options)

    async def _send(self, producer, topic, records):
        sent = [await producer.send(topic, value, partition=index) for index, value in records]
        await asyncio.gather(*sent)


CLIENTS = {
    "java": lambda bootstrap: Servant(builds.java("JavaClient", bootstrap)),
    "java-3": lambda bootstrap: Servant(
        builds.java("JavaClient", bootstrap, bundle=builds.OLD_JAVA_CLIENT)
    ),
    "franz-go": lambda bootstrap: Servant(builds.franz(bootstrap)),
    "confluent-kafka": Confluent,
    "kafka-python": KafkaPython,
    "aiokafka": Aiokafka,
}
