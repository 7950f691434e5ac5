"""The cluster under test: ours, or with COMPAT_TARGET=kafka Apache Kafka."""

import os
from contextlib import contextmanager

from tests.harness.cluster import LocalCluster
from tests.harness.tools import require
from tools.kafka import QUICK_START, KafkaCluster

ON_KAFKA = os.environ.get("COMPAT_TARGET") == "kafka"
CONFIG = {
    # Starting JVMs can starve a small machine, and a test that wants a failover kills a broker.
    "broker.session.timeout.ms": 20_000,
    "group.initial.rebalance.delay.ms": 0,
    "group.consumer.heartbeat.interval.ms": 100,
    "group.consumer.min.heartbeat.interval.ms": 100,
    "group.consumer.assignment.interval.ms": 100,
}
_FEWER_PARTITIONS = {"offsets.topic.num.partitions": 2, "transaction.state.log.num.partitions": 2}


def apache_kafka(folder=None, nodes=1, config=None):
    require("java", "mvn")
    settings = {**CONFIG, **_FEWER_PARTITIONS, **(config or {})}
    return KafkaCluster(folder, nodes=nodes, config=settings, flags=QUICK_START)


@contextmanager
def target_cluster(folder, brokers=3, shards=1, config=None):
    """Gives its bootstrap address."""
    if ON_KAFKA:
        with apache_kafka(folder, brokers, config) as cluster:
            yield cluster.bootstrap
    else:
        with LocalCluster(folder, brokers, shards, {**CONFIG, **(config or {})}) as cluster:
            yield cluster.start_all().bootstrap
