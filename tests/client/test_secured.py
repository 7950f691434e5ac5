"""The client against our listeners."""

import asyncio

import numpy as np
import pytest
import uvloop

from streamcluster_broker.status import AclRule
from streamcluster_client import Consumer, KafkaError, Producer
from tests.client.helpers import numbers_in, read
from tests.client.secured import SESSION_MS, Secured
from tests.client.secured_site import change_users, secured_site


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    config = {"connections.max.reauth.ms": SESSION_MS}
    with secured_site(tmp_path_factory.mktemp("secured"), config) as both:
        yield both


@pytest.fixture
def site(running):
    return running[1]


class TestOurBroker(Secured):
    pass


async def test_running_clients_report_that_their_user_was_deleted(running, site):
    cluster, topic = running[0], await site.topic()
    rule = AclRule(resource_type="Topic", name=topic, operation="All")
    change_users(cluster, ["brief"], rules=[rule])
    bootstrap, security = site.bootstraps["sha512"], site.security("sha512", username="brief")
    async with (
        Producer(bootstrap, security=security, delivery_timeout=999) as producer,
        Consumer(bootstrap, [topic], security=security) as consumer,
    ):
        await (await producer.send(topic, [b"before"]))
        await read(consumer, 1)
        change_users(cluster, delete=["brief"])
        with pytest.raises(KafkaError, match="SASL_AUTHENTICATION_FAILED"):
            await consumer.poll(None)
        with pytest.raises(KafkaError, match="SASL_AUTHENTICATION_FAILED"):
            await (await producer.send(topic, [b"after"]))


@pytest.mark.parametrize(
    ("listener", "run", "acks", "unix_socket"),
    [
        ("tls", asyncio.run, 0, False),
        ("mutual", uvloop.run, 1, True),
        ("sha256", uvloop.run, "all", False),
        ("sha512", asyncio.run, "all", True),
    ],
)
def test_records_go_both_ways_natively(site, listener, run, acks, unix_socket):
    bootstrap, numbers = site.bootstraps[listener], np.arange(200_000)
    way = {"protocol": "native", "unix_socket": unix_socket, "security": site.security(listener)}

    async def main():
        topic = await site.topic()
        async with Producer(bootstrap, acks=acks, batch_size=500_000, **way) as producer:
            await (await producer.send(topic, numbers))
            used = producer.cluster.native_connection(*producer.cluster.metadata.nodes)
            await used.wait_open()
            assert bool(used.socket_path) == unix_socket
        async with Consumer(bootstrap, [topic], partition_fetch_size=1, fetch_size=1, **way) as c:
            return numbers_in(await read(c, len(numbers)))

    assert run(main()) == numbers.tolist()


async def test_a_native_connection_makes_way_before_its_session_expires(site):
    topic, bootstrap = await site.topic(), site.bootstraps["sha256"]
    way = {"protocol": "native", "security": site.security("sha256")}
    async with (
        Producer(bootstrap, linger=0, **way) as producer,
        Consumer(bootstrap, [topic], **way) as consumer,
    ):
        await producer.connect(topic)
        first = producer.cluster.native_connection(*producer.cluster.metadata.nodes)
        count = 0
        while not first.error:
            await producer.send(topic, np.array([count]))
            count += 1
            await asyncio.sleep(0.005)
        await producer.send(topic, np.array([count]))
        assert first.is_retiring
        assert numbers_in(await read(consumer, count + 1)) == list(range(count + 1))
