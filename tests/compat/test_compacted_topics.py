"""A compacted topic under a real client's transactions, while brokers get SIGKILL."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from threading import Event

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer
from confluent_kafka import TopicPartition as Partition

from tests.harness.cluster import PATIENCE_SECONDS, LocalCluster, wait_until
from tests.harness.replicas import stored_log
from tests.harness.tables import Table, batches_in, differences

TOPIC, PARTITIONS, KEYS = "table", 3, 3000
# Room for 250 keys, so that a segment takes several passes and a kill often meets one.
BROKER = {"log.cleaner.backoff.ms": 50, "log.cleaner.dedupe.buffer.size": 48_000}
COMPACTED = {
    "cleanup.policy": "compact",
    "max.compaction.lag.ms": 300,
    "delete.retention.ms": 500,
    "compression.type": "zstd",
}


class Writer:
    """Learns the outcome of every transaction, and so knows what the table must hold."""

    def __init__(self, client: dict) -> None:
        self.table: dict[bytes, bytes] = {}
        self.committed = self.aborted = 0
        self.stop = Event()
        self._chance = random.Random(1)
        self._producer = Producer({**client, "transactional.id": "writer"})

    def run(self) -> None:
        self._insist(self._producer.init_transactions)
        for number in count():
            if self.stop.is_set():
                return
            keys = (b"%d" % key for key in self._chance.sample(range(KEYS), 100))
            changes = {
                k: self._chance.choice([None, b"%d" % number, b"%d." % number]) for k in keys
            }
            if self._transact(changes, commit=self._chance.random() < 0.7):
                self.table = {k: v for k, v in (self.table | changes).items() if v is not None}
                self.committed += 1
            else:
                self._insist(self._producer.abort_transaction)
                self.aborted += 1

    def wait_for_commits(self, more: int) -> None:
        wanted = self.committed + more
        wait_until(lambda: self.committed >= wanted, "transactions to commit")

    def _transact(self, changes: dict, commit: bool) -> bool:
        self._producer.begin_transaction()
        for key, value in changes.items():
            self._producer.produce(TOPIC, value, key)
        self._producer.flush(PATIENCE_SECONDS)
        return commit and self._insist(self._producer.commit_transaction)

    def _insist(self, call) -> bool:
        while True:
            try:
                call(PATIENCE_SECONDS)
                return True
            except KafkaException as error:
                if error.args[0].txn_requires_abort():
                    return False
                if not error.args[0].retriable() or self.stop.is_set():
                    raise


def read_table(client: dict) -> dict[bytes, bytes]:
    settings = {"group.id": "g", "isolation.level": "read_committed", "enable.partition.eof": True}
    consumer, table, unread = Consumer(client | settings), {}, set(range(PARTITIONS))
    consumer.assign([Partition(TOPIC, index, OFFSET_BEGINNING) for index in unread])
    while unread:
        message = consumer.poll(PATIENCE_SECONDS)
        if not message.error():
            table[message.key()] = message.value()
        elif message.error().code() == KafkaError._PARTITION_EOF:
            unread.discard(message.partition())
    consumer.close()
    return {key: value for key, value in table.items() if value is not None}


@pytest.mark.long
def test_every_replica_and_reader_ends_with_the_committed_table(tmp_path):
    with LocalCluster(tmp_path, config=BROKER) as cluster, ThreadPoolExecutor(1) as threads:
        topic_id = cluster.start_all().create_topic(TOPIC, PARTITIONS, config=COMPACTED)
        client = {
            "bootstrap.servers": cluster.bootstrap,
            "reconnect.backoff.max.ms": 500,
            "log_level": 0,
        }
        writer = Writer(client)
        writing = threads.submit(writer.run)
        try:
            for victims in ([0], [1], [2], [0, 1, 2]):
                writer.wait_for_commits(20)
                for broker in victims:
                    cluster.kill(broker)
                if len(victims) == 1:
                    writer.wait_for_commits(20)
                    time.sleep(1.5)  # so that it misses tombstones and markers for good
                cluster.start_all().wait_in_sync()
            writer.wait_for_commits(20)
        finally:
            writer.stop.set()
            writing.result()
        assert writer.aborted and len(writer.table) > KEYS / 4

        def logs_on(broker):
            return [stored_log(cluster, broker, topic_id, index) for index in range(PARTITIONS)]

        def is_compacted(broker):
            infos = [info for log in logs_on(broker) for info, _ in batches_in(log)]
            return sum(i.record_count for i in infos if not i.is_control) == len(writer.table)

        for broker in range(3):
            wait_until(lambda b=broker: is_compacted(b), "one record for each key that is left")
            tables = [Table.of(log) for log in logs_on(broker)]
            assert not any(table.unended for table in tables)
            found = {key: value for table in tables for key, value in table.values().items()}
            assert differences(found, writer.table) == []
        assert differences(read_table(client), writer.table) == []
