"""The columnar client against Apache Kafka."""

import pytest

pytest.register_assert_rewrite("tests.client.scenarios")

import confluent_kafka  # noqa: E402

from streamcluster_client import Consumer, Partition  # noqa: E402
from tests.client.helpers import create, read, rows_of  # noqa: E402
from tests.client.scenarios import Scenarios  # noqa: E402
from tests.compat.target import apache_kafka  # noqa: E402


@pytest.fixture(scope="module")
def bootstrap():
    with apache_kafka() as cluster:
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
