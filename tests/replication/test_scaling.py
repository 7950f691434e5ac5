"""Real brokers come and go under a real client's load."""

from collections import Counter

from confluent_kafka import Consumer, TopicPartition

from streamcluster_broker.metadata.state import OFFSETS_TOPIC, broker_of
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.replicas import (
    TOPIC,
    log_folders,
    start_load,
    wait_for_equal_logs,
    wait_for_preferred_leaders,
)


def shares(cluster, topic):
    partitions = cluster.register().topics[topic].partitions
    return Counter(broker_of(node) for partition in partitions for node in partition.replicas)


def scale(cluster, brokers):
    code, answer = cluster.intend(brokers=brokers)
    assert code == 200, answer
    wait_until(lambda: cluster.view().balanced, f"a balance over {brokers} brokers")


def test_three_brokers_become_four_and_three_again_losing_nothing(tmp_path):
    config = {"offsets.topic.num.partitions": 4}
    with (
        LocalCluster(tmp_path, shards=2, config=config) as cluster,
        start_load(cluster.start_all(), rate=1000) as load,
    ):
        load.wait_for_progress()
        group = {"bootstrap.servers": cluster.bootstrap, "group.id": "readers", "log_level": 0}
        with Consumer(group) as consumer:
            consumer.commit(offsets=[TopicPartition(TOPIC, 0, 7)], asynchronous=False)

        new = cluster.add_broker()
        cluster.start_all()
        scale(cluster, 4)
        assert sorted(shares(cluster, TOPIC).values()) == [4, 4, 5, 5]
        assert shares(cluster, OFFSETS_TOPIC) == dict.fromkeys(range(4), 3)
        wait_for_preferred_leaders(cluster)
        load.wait_for_progress()
        assert cluster.status(new).partitions.led > 0
        assert cluster.admin(0, "POST", f"/forget?broker={new}")[0] != 200

        scale(cluster, 3)
        assert shares(cluster, TOPIC) == dict.fromkeys(range(3), 6)
        topic_id = cluster.register().topics[TOPIC].id
        wait_until(lambda: not log_folders(cluster, new, topic_id), "the moved logs to go")
        assert cluster.stop(new) == 0
        assert cluster.admin(0, "POST", f"/forget?broker={new}")[0] == 200
        assert sorted(cluster.register().brokers) == [0, 1, 2]

        # Two of three are a majority again.
        cluster.kill(0)
        load.wait_for_progress()
        cluster.start(0)
        load.check()
        with Consumer(group) as consumer:
            assert consumer.committed([TopicPartition(TOPIC, 0)], 60)[0].offset == 7
        wait_for_equal_logs(cluster)
