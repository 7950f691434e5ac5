"""aiokafka and confluent-kafka in groups, on real brokers."""

from contextlib import ExitStack

import pytest

from streamcluster_broker.metadata.keys import partition_for
from streamcluster_broker.metadata.state import OFFSETS_TOPIC, broker_of
from tests.groups.admin import Admin
from tests.groups.consumers import AiokafkaMember, ConfluentMember, read_once, wait_for_shares
from tests.harness.cluster import LocalCluster, wait_until

# A member learns of a rebalance from its next heartbeat, which by default is 3 s away.
ALERT = {"heartbeat.interval.ms": 100}


@pytest.fixture
def admin(cluster):
    return Admin(cluster.bootstrap)


def test_both_clients_share_a_group_with_their_default_settings(cluster, admin):
    topic = admin.create_topic(partitions=4)
    sent = admin.produce(topic, "alone", 20)
    with AiokafkaMember(cluster.bootstrap, topic) as first:
        read_once(sent, first)
        with ConfluentMember(cluster.bootstrap, topic) as second:
            wait_for_shares(first, second)
            sent += admin.produce(topic, "together", 20)
            read_once(sent, first, second)
            first.close()
    assert (len(first.values), len(second.values)) == (30, 10)
    assert admin.committed(topic) == [10] * 4


@pytest.mark.parametrize(
    ("client", "settings", "revoked"),
    [
        (AiokafkaMember, {}, 4),
        (ConfluentMember, {}, 4),
        (ConfluentMember, {"partition.assignment.strategy": "cooperative-sticky"}, 2),
    ],
    ids=["aiokafka-eager", "confluent-eager", "confluent-cooperative"],
)
def test_partitions_move_as_members_come_and_go(cluster, admin, client, settings, revoked):
    topic = admin.create_topic(partitions=4)
    with client(cluster.bootstrap, topic, ALERT | settings) as first:
        wait_for_shares(first)
        with client(cluster.bootstrap, topic, ALERT | settings) as second:
            wait_for_shares(first, second)
            assert len(first.revoked) == revoked
            sent = admin.produce(topic, "together", 20)
            read_once(sent, first, second)
        wait_for_shares(first)
        sent += admin.produce(topic, "after", 20)
        read_once(sent, first, second)


@pytest.mark.parametrize("client", [AiokafkaMember, ConfluentMember])
def test_static_members_restart_with_no_rebalance(cluster, admin, client):
    topic = admin.create_topic(partitions=4)

    def static(name):
        settings = ALERT | {"group.instance.id": name, "session.timeout.ms": 60_000}
        return members.enter_context(client(cluster.bootstrap, topic, settings))

    with ExitStack() as members:
        leader = static("leader")
        wait_for_shares(leader)
        follower = static("follower")
        wait_for_shares(leader, follower)
        before = (leader.partitions, follower.rebalances)
        leader.close()
        restarted = static("leader")
        wait_for_shares(restarted, follower)
        read_once(admin.produce(topic, "value", 20), restarted, follower)
        assert (restarted.partitions, follower.rebalances) == before


@pytest.mark.parametrize("shards", [1, 2])
def test_offsets_and_members_survive_kills(tmp_path, shards):
    config = {"group.initial.rebalance.delay.ms": 0, "offsets.topic.num.partitions": 6}
    with LocalCluster(tmp_path, shards=shards, config=config) as cluster:
        admin = Admin(cluster.start_all().bootstrap)
        topic = admin.create_topic(partitions=4)
        eager = {"auto.commit.interval.ms": 50, "reconnect.backoff.max.ms": 200, "log_level": 0}
        with ConfluentMember(cluster.bootstrap, topic, ALERT | eager) as member:

            def advance(name):
                sent.extend(admin.produce(topic, name, 4))
                read_once(sent, member)
                each = len(sent) // 4
                wait_until(lambda: admin.committed(topic) == [each] * 4, "the member to commit")

            sent = []
            advance("before")
            cluster.kill(broker_of(cluster.leader(OFFSETS_TOPIC, partition_for(topic, 6))))
            cluster.leader(OFFSETS_TOPIC, partition_for(topic, 6))
            advance("after")
            assert member.rebalances == 1
        # With no member left to commit them again, the offsets can only come from the log.
        cluster.start_all().wait_in_sync()
        cluster.kill(broker_of(cluster.leader(OFFSETS_TOPIC, partition_for(topic, 6))))
        cluster.leader(OFFSETS_TOPIC, partition_for(topic, 6))
        assert admin.committed(topic) == [2] * 4

        for broker in cluster.running():
            cluster.kill(broker)
        cluster.start_all()
        latest = admin.produce(topic, "latest", 4)
        with AiokafkaMember(cluster.bootstrap, topic) as successor:
            read_once(latest, successor)
