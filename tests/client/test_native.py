"""The client on the native protocol, against running brokers."""

from functools import partial

import numpy as np
import pytest

from streamcluster_broker.metadata.state import broker_of
from streamcluster_client import Consumer, Partition, Producer
from tests.client import scenarios
from tests.client.helpers import create, numbers_in, read
from tests.client.scenarios import Scenarios
from tests.harness.cluster import LocalCluster
from tests.harness.replicas import TOPIC, start_native_load

WAYS = {
    "kafka": {},
    "native": {"protocol": "native"},
    "unix": {"protocol": "native", "unix_socket": True},
}


@pytest.mark.parametrize("cluster", [2], indirect=True)
class TestNative(Scenarios):
    """`create` still fills topics over Kafka's protocol, and the other clients speak only that."""

    @pytest.fixture(autouse=True)
    def natively(self, monkeypatch):
        monkeypatch.setattr(scenarios, "Producer", partial(Producer, protocol="native"))
        monkeypatch.setattr(scenarios, "Consumer", partial(Consumer, protocol="native"))


@pytest.mark.parametrize("cluster", [2], indirect=True)
async def test_what_each_way_writes_every_way_reads(cluster, topic):
    await create(cluster.bootstrap, topic)
    numbers = np.arange(300_000)
    for (name, way), part in zip(WAYS.items(), np.split(numbers, 3), strict=True):
        async with Producer(cluster.bootstrap, batch_size=200_000, **way) as producer:
            assert (await (await producer.send(topic, part))).offsets.tolist() == part.tolist()
            if way:
                leader = producer.cluster.metadata.leader(Partition(topic, 0))
                path = producer.cluster.native_connection(leader).socket_path
                assert bool(path) == (name == "unix")
    for way in WAYS.values():
        async with Consumer(cluster.bootstrap, [topic], fetch_size=1, **way) as consumer:
            assert numbers_in(await read(consumer, len(numbers))) == numbers.tolist()


def test_killing_a_leader_loses_and_repeats_nothing(tmp_path):
    with (
        LocalCluster(tmp_path, config={"broker.session.timeout.ms": 1500}) as cluster,
        start_native_load(cluster.start_all()) as load,
    ):
        load.wait_for_progress()
        cluster.kill(broker_of(cluster.leader(TOPIC)))
        load.wait_for_progress()
        load.check()
