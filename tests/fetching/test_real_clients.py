"""Other people's clients read from followers, and delete records."""

import asyncio
from itertools import islice

import confluent_kafka
import kafka
import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from confluent_kafka.admin import AdminClient

from tests.fetching.racks import VALUE, Copied, racked_cluster

PATIENCE = 60


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with racked_cluster(tmp_path_factory.mktemp("racks")) as cluster:
        yield cluster


def librdkafka_reads(bootstrap, topic, rack, count=3):
    settings = {"bootstrap.servers": bootstrap, "group.id": topic, "enable.auto.commit": False}
    consumer = confluent_kafka.Consumer(settings | {"client.rack": rack, "fetch.wait.max.ms": 50})
    consumer.assign([confluent_kafka.TopicPartition(topic, 0, confluent_kafka.OFFSET_BEGINNING)])
    try:
        return [(each.offset(), each.value()) for each in consumer.consume(count, PATIENCE)]
    finally:
        consumer.close()


def kafka_python_reads(bootstrap, topic, rack):
    consumer = kafka.KafkaConsumer(
        topic,
        bootstrap_servers=bootstrap,
        client_rack=rack,
        auto_offset_reset="earliest",
        consumer_timeout_ms=PATIENCE * 1000,
    )
    try:
        return [(each.offset, each.value) for each in islice(consumer, 3)]
    finally:
        consumer.close()


def aiokafka_reads(bootstrap, topic, rack):
    async def read():
        options = {"client_rack": rack, "auto_offset_reset": "earliest"}
        async with AIOKafkaConsumer(bootstrap_servers=bootstrap, **options) as consumer:
            consumer.assign([TopicPartition(topic, 0)])
            return [await asyncio.wait_for(consumer.getone(), PATIENCE) for _ in range(3)]

    return [(each.offset, each.value) for each in asyncio.run(read())]


@pytest.mark.parametrize("reads", [librdkafka_reads, kafka_python_reads, aiokafka_reads])
def test_a_client_reads_in_its_rack(cluster, topic, reads):
    copied = Copied(cluster, topic)
    assert reads(cluster.bootstrap, topic, copied.rack) == list(enumerate([VALUE] * 3))
    copied.assert_read_from_the_follower()


def test_deleted_records_are_gone_from_the_follower_too(cluster, topic):
    copied = Copied(cluster, topic)
    admin = AdminClient({"bootstrap.servers": cluster.bootstrap})
    (deletion,) = admin.delete_records([confluent_kafka.TopicPartition(topic, 0, 2)]).values()
    assert deletion.result(PATIENCE).low_watermark == 2
    assert librdkafka_reads(cluster.bootstrap, topic, copied.rack, 1) == [(2, VALUE)]
