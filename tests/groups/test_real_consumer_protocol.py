"""confluent-kafka with group.protocol=consumer, on real brokers."""

from contextlib import ExitStack

import pytest
from confluent_kafka import ConsumerGroupState, ConsumerGroupType
from confluent_kafka.admin import AdminClient

from streamcluster_wire.messages.cluster import ApiVersionsRequest
from tests.groups.admin import Admin
from tests.groups.consumers import AiokafkaMember, ConfluentMember, read_once, wait_for_shares
from tests.harness.cluster import wait_until
from tests.harness.raw import RawClient

NEW = {"group.protocol": "consumer"}
# librdkafka gives its partitions up if a timed commit meets a rebalance, so none is made.
CLASSIC = {"heartbeat.interval.ms": 100, "auto.commit.interval.ms": 600_000}
COOPERATIVE = CLASSIC | {"partition.assignment.strategy": "cooperative-sticky"}


@pytest.fixture
def admin(cluster):
    return Admin(cluster.bootstrap)


def describe(cluster, group):
    client = AdminClient({"bootstrap.servers": cluster.bootstrap})
    return client.describe_consumer_groups([group])[group].result()


def test_consumer_groups_are_advertised_but_no_share_or_streams_groups(cluster):
    with RawClient(cluster.bootstrap) as client:
        keys = {api.api_key for api in client.call(ApiVersionsRequest(), 2).api_keys}
    assert keys >= {68, 69}
    assert keys.isdisjoint([*range(76, 80), *range(83, 93)])


def test_members_share_by_name_and_by_pattern_and_a_static_one_restarts(cluster, admin):
    topic = admin.create_topic(partitions=4)
    static = NEW | {"group.instance.id": "first"}
    with ExitStack() as members:
        first = members.enter_context(ConfluentMember(cluster.bootstrap, topic, static))
        wait_for_shares(first)
        second = ConfluentMember(
            cluster.bootstrap, topic, NEW, pattern=f"^{topic[:-1]}[[:xdigit:]]"
        )
        members.enter_context(second)
        wait_for_shares(first, second)
        assert len(first.revoked) == 2
        sent = admin.produce(topic, "before", 20)
        read_once(sent, first, second)
        group = describe(cluster, topic)
        assert (group.type, group.partition_assignor) == (ConsumerGroupType.CONSUMER, "uniform")

        before = first.partitions, second.partitions
        first.close()
        restarted = members.enter_context(ConfluentMember(cluster.bootstrap, topic, static))
        sent += admin.produce(topic, "after", 20)
        read_once(sent, first, second, restarted)
        assert (restarted.partitions, second.partitions, second.revoked) == (*before, [])
    assert admin.committed(topic) == [10] * 4


@pytest.mark.parametrize(
    ("client", "settings"),
    [(AiokafkaMember, CLASSIC), (ConfluentMember, COOPERATIVE)],
    ids=["eager", "cooperative"],
)
def test_a_live_group_changes_protocol_and_back(cluster, admin, client, settings):
    topic = admin.create_topic(partitions=4)

    def is_stable(kind):
        group = describe(cluster, topic)
        return (group.type, group.state) == (kind, ConsumerGroupState.STABLE)

    with client(cluster.bootstrap, topic, settings) as old:
        wait_for_shares(old)
        with ConfluentMember(cluster.bootstrap, topic, NEW) as new:
            wait_for_shares(old, new)
            wait_until(lambda: is_stable(ConsumerGroupType.CONSUMER), "a stable consumer group")
            sent = admin.produce(topic, "mixed", 20)
            read_once(sent, old, new)
        wait_for_shares(old)
        wait_until(lambda: is_stable(ConsumerGroupType.CLASSIC), "a stable classic group")
        sent += admin.produce(topic, "classic", 20)
        read_once(sent, old, new)
        assert (old.losses, new.losses) == (0, 0)
