"""Transactions of librdkafka and aiokafka on real brokers."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import aiokafka
import confluent_kafka
import pytest

from streamcluster_broker.metadata.state import TRANSACTIONS_TOPIC, broker_of
from streamcluster_broker.transactions.directory import coordinator_of
from tests.harness.cluster import LocalCluster, wait_until

PARTITIONS = 6
PATIENCE = 60
EAGER = {"reconnect.backoff.max.ms": 200, "retry.backoff.max.ms": 200, "log_level": 0}


def librdkafka(cluster, name, **settings):
    producer = confluent_kafka.Producer(
        {"bootstrap.servers": cluster.bootstrap, "transactional.id": name, **EAGER, **settings}
    )
    producer.init_transactions(PATIENCE)
    return producer


def write(producer, topic, value):
    producer.begin_transaction()
    for partition in range(PARTITIONS):
        producer.produce(topic, value, partition=partition)
    assert producer.flush(PATIENCE) == 0


def assert_committed(cluster, topic, values):
    """Every partition holds just these, of which the last was written last."""
    settings = {"bootstrap.servers": cluster.bootstrap, "group.id": topic, "fetch.wait.max.ms": 20}
    consumer = confluent_kafka.Consumer(settings | {"isolation.level": "read_committed"} | EAGER)
    consumer.assign([confluent_kafka.TopicPartition(topic, p, 0) for p in range(PARTITIONS)])
    seen = [[] for _ in range(PARTITIONS)]

    def has_read_all():
        for message in consumer.consume(1000, 0.02):
            if not message.error():
                seen[message.partition()].append(message.value())
        return all(values[-1] in each for each in seen)

    try:
        wait_until(has_read_all, "the last transaction to be readable")
    finally:
        consumer.close()
    assert seen == [values] * PARTITIONS


def test_librdkafka_commits_aborts_and_is_fenced(cluster, topic):
    cluster.create_topic(topic, PARTITIONS)
    first = librdkafka(cluster, topic)
    write(first, topic, b"committed")
    first.commit_transaction(PATIENCE)
    write(first, topic, b"aborted")
    first.abort_transaction(PATIENCE)
    write(first, topic, b"fenced")
    second = librdkafka(cluster, topic)
    with pytest.raises(confluent_kafka.KafkaException, match="fenced"):
        first.commit_transaction(PATIENCE)
    write(second, topic, b"successor")
    second.commit_transaction(PATIENCE)
    assert_committed(cluster, topic, [b"committed", b"successor"])


async def test_aiokafka_commits_and_aborts(cluster, topic):
    cluster.create_topic(topic, PARTITIONS)
    options = {"transactional_id": topic, "retry_backoff_ms": 20}
    async with aiokafka.AIOKafkaProducer(
        bootstrap_servers=cluster.bootstrap.split(","), **options
    ) as producer:
        for value in (b"first", b"aborted", b"last"):
            await producer.begin_transaction()
            for partition in range(PARTITIONS):
                await producer.send_and_wait(topic, value, partition=partition)
            await (
                producer.abort_transaction if value == b"aborted" else producer.commit_transaction
            )()
    assert_committed(cluster, topic, [b"first", b"last"])
    (internal,) = cluster.metadata(TRANSACTIONS_TOPIC).topics
    assert internal.is_internal

    def commits():
        metrics = cluster.metrics(broker_of(coordinator_of(cluster.register(), topic)))
        series = [name for name in metrics if "transactions_total" in name and '"commit"' in name]
        return sum(metrics[name] for name in series)

    wait_until(lambda: commits() >= 2, "the commits to be counted")


def end(producer, commit):
    """Whether the transaction was committed."""
    while True:
        try:
            (producer.commit_transaction if commit else producer.abort_transaction)(PATIENCE)
        except confluent_kafka.KafkaException as failure:
            (error,) = failure.args
            assert error.retriable() or error.txn_requires_abort(), error
            commit = commit and not error.txn_requires_abort()
        else:
            return commit


def test_transactions_stay_whole_while_their_coordinator_is_killed_and_stopped(tmp_path, topic):
    config = {"transaction.state.log.num.partitions": 2}
    committed, finished = [], threading.Event()

    def keep_writing(producer):
        for number in itertools.count():
            is_last = finished.is_set()
            write(producer, topic, b"%d" % number)
            if end(producer, number % 3 != 1):
                committed.append(b"%d" % number)
                if is_last:
                    return

    def commit_more():
        wanted = len(committed) + 3
        wait_until(lambda: len(committed) >= wanted or writer.done(), "commits to go on")

    with LocalCluster(tmp_path, shards=2, config=config) as cluster, ThreadPoolExecutor(1) as pool:
        cluster.start_all().create_topic(topic, PARTITIONS)
        # Its producer never comes back, so only its timeout lets readers past it.
        abandoned = librdkafka(cluster, "abandoned", **{"transaction.timeout.ms": 1000})
        writer = pool.submit(keep_writing, librdkafka(cluster, topic))
        try:
            with suppress(confluent_kafka.KafkaException):  # On a busy machine, it is over by then.
                write(abandoned, topic, b"abandoned")
            for take_down in (cluster.kill, cluster.stop):
                cluster.start_all().wait_in_sync()
                commit_more()
                take_down(broker_of(coordinator_of(cluster.register(), topic)))
                commit_more()
        finally:
            finished.set()
        writer.result()
        assert_committed(cluster, topic, committed)
