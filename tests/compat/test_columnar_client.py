"""The columnar client against Apache Kafka."""

import pytest

pytest.register_assert_rewrite("tests.client.scenarios")

import confluent_kafka  # noqa: E402

from streamcluster_client import Consumer, Partition  # noqa: E402
from tests.client.helpers import create, read, rows_of  # noqa: E402
from tests.client.scenarios import Scenarios  # noqa: E402
from tests.harness.tools import require  # noqa: E402
from tools.kafka import KafkaCluster  # noqa: E402

CONFIG = {
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
}


@pytest.fixture(scope="module")
def bootstrap():
    require("java")
    with KafkaCluster(nodes=1, config=CONFIG) as cluster:
        yield cluster.bootstrap


@pytest.mark.timeout(400)
class TestApacheKafka(Scenarios):
    async def test_transaction_markers_are_stepped_over(self, bootstrap, topic):
        await create(bootstrap, topic)
        native = confluent_kafka.Producer(
            {"bootstrap.servers": bootstrap, "transactional.id": topic}
        )
        native.init_transactions(60)
        for value in (b"a", b"b"):
            native.begin_transaction()
            native.produce(topic, value)
            native.commit_transaction(60)
        async with Consumer(bootstrap, [topic]) as consumer:
            rows = rows_of(await read(consumer, 2))
            assert [(row[1], row[4]) for row in rows] == [(0, b"a"), (2, b"b")]
            while consumer.positions() != {Partition(topic, 0): 4}:
                assert await consumer.poll(0.1) == []
