"""Real group members, each polling on a thread of its own inside a `with` block.

A member reads one topic, in the group that is named after it.
"""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import aiokafka
import confluent_kafka

from tests.harness.cluster import wait_until


class Member:
    def __init__(self, bootstrap, topic, settings=None, pattern=None):
        self.values = []
        self.partitions = frozenset()
        self.revoked = []
        self.rebalances = 0
        self.losses = 0
        self._bootstrap = bootstrap
        self._topic = topic
        self._pattern = pattern
        self._settings = settings or {}
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(1)

    def __enter__(self):
        self._reading = self._pool.submit(self._read)
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Commit and leave, as the client does by default."""
        self._stop.set()
        self._pool.shutdown()
        self._reading.result()

    def on_partitions_assigned(self, assigned):
        self.partitions |= {place.partition for place in assigned}
        self.rebalances += 1

    def on_partitions_revoked(self, revoked):
        indexes = {place.partition for place in revoked}
        self.partitions -= indexes
        self.revoked += indexes

    def on_partitions_lost(self, lost):
        self.losses += 1
        self.on_partitions_revoked(lost)


class ConfluentMember(Member):
    def _read(self):
        settings = {
            "bootstrap.servers": self._bootstrap,
            "group.id": self._topic,
            "auto.offset.reset": "earliest",
            **self._settings,
        }
        with confluent_kafka.Consumer(settings) as consumer:
            consumer.subscribe(
                [self._pattern or self._topic],
                on_assign=lambda _, places: self.on_partitions_assigned(places),
                on_revoke=lambda _, places: self.on_partitions_revoked(places),
                on_lost=lambda _, places: self.on_partitions_lost(places),
            )
            while not self._stop.is_set():
                for message in consumer.consume(100, timeout=0.05):
                    assert message.error() is None
                    self.values.append(message.value().decode())


class AiokafkaMember(Member, aiokafka.ConsumerRebalanceListener):
    def _read(self):
        asyncio.run(self._read_async())

    async def _read_async(self):
        consumer = aiokafka.AIOKafkaConsumer(
            bootstrap_servers=self._bootstrap.split(","),
            group_id=self._topic,
            auto_offset_reset="earliest",
            **{name.replace(".", "_"): value for name, value in self._settings.items()},
        )
        consumer.subscribe([self._topic], listener=self)
        async with consumer:
            while not self._stop.is_set():
                for records in (await consumer.getmany(timeout_ms=50)).values():
                    self.values += [record.value.decode() for record in records]


def wait_for_shares(*members):
    def balanced():
        shares = [member.partitions for member in members]
        return all(len(share) == 4 // len(members) for share in shares) and (
            len(frozenset().union(*shares)) == 4
        )

    wait_until(balanced, "four partitions to be shared evenly")


def read_once(sent, *members):
    def read():
        return sorted(value for member in members for value in member.values)

    wait_until(lambda: set(read()) >= set(sent), "every record to be read")
    assert read() == sorted(sent)
