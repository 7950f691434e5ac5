"""The client against our listeners."""

import pytest

from streamcluster_broker.status import AclRule
from streamcluster_client import Consumer, KafkaError, Producer
from tests.client.helpers import read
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
