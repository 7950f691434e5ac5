"""Real admin clients against real brokers."""

import shutil
import urllib.request

import pytest
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin import NewPartitions as AioPartitions
from aiokafka.admin import NewTopic as AioTopic
from aiokafka.admin.config_resource import ConfigResource as AioResource
from aiokafka.admin.config_resource import ConfigResourceType
from confluent_kafka import KafkaError, KafkaException, Producer, TopicCollection
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewPartitions,
    NewTopic,
)

from streamcluster_broker.metadata.state import broker_of, node_id
from streamcluster_wire.messages.log_dirs import DescribableLogDirTopic, DescribeLogDirsRequest
from tests.harness.cluster import wait_until


@pytest.fixture(scope="module")
def admin(cluster):
    return AdminClient({"bootstrap.servers": cluster.bootstrap})


def result(futures):
    (future,) = futures.values()
    return future.result(30)


def refusal(futures):
    with pytest.raises(KafkaException) as caught:
        result(futures)
    return caught.value.args[0]


def nodes_of(cluster):
    return sorted(node_id(b, s) for b in range(cluster.brokers) for s in range(cluster.shards))


def wait_for_partitions(cluster, topic, count):
    """Every node answers from its own copy of the metadata, which may be a moment behind."""
    wait_until(
        lambda: all(
            len(cluster.metadata(topic, node=node).topics[0].partitions) == count
            for node in nodes_of(cluster)
        ),
        f"{count} partitions",
    )


def set_config(admin, resource, name, value, operation=AlterConfigOpType.SET, **options):
    entry = ConfigEntry(name, value, incremental_operation=operation)
    altered = ConfigResource(*resource, incremental_configs=[entry])
    return admin.incremental_alter_configs([altered], **options)


def test_a_topic_is_created_grown_deleted_and_made_anew(cluster, admin, topic):
    result(admin.create_topics([NewTopic(topic, 6, 3)], validate_only=True))
    result(admin.create_topics([NewTopic(topic, 6, 3)]))
    assert refusal(admin.create_topics([NewTopic(topic, 1)])) == KafkaError.TOPIC_ALREADY_EXISTS
    result(admin.create_partitions([NewPartitions(topic, 12)]))
    wait_for_partitions(cluster, topic, 12)

    described = result(admin.describe_topics(TopicCollection([topic])))
    preferred = sorted(partition.replicas[0].id for partition in described.partitions)
    assert preferred == sorted(nodes_of(cluster) * (4 // cluster.shards))
    for partition in described.partitions:
        assert sorted(broker_of(node.id) for node in partition.replicas) == [0, 1, 2]

    first_id = cluster.metadata(topic).topics[0].topic_id
    result(admin.delete_topics([topic]))
    wait_for_partitions(cluster, topic, 0)
    assert refusal(admin.delete_topics([topic])) == KafkaError.UNKNOWN_TOPIC_OR_PART
    assert cluster.create_topic(topic) != first_id


def test_a_refusal_reaches_the_client_with_its_reason(admin, topic):
    for new, code, reason in [
        (NewTopic(topic, 1, 4), KafkaError.INVALID_REPLICATION_FACTOR, "3 registered broker(s)"),
        (NewTopic(topic, 50_000), KafkaError.POLICY_VIOLATION, "its limit is 10000"),
        (NewTopic(topic, config={"retention": "1"}), KafkaError.INVALID_CONFIG, "retention.ms?"),
    ]:
        error = refusal(admin.create_topics([new]))
        assert error.code() == code
        assert reason in error.str()


def test_a_changed_setting_is_described_and_obeyed(cluster, admin, topic):
    cluster.create_topic(topic, config={"retention.ms": 60_000})
    result(set_config(admin, ("topic", topic), "max.message.bytes", "500"))

    def changed():
        found = result(admin.describe_configs([ConfigResource("topic", topic)]))
        return found if found["max.message.bytes"].value == "500" else None

    settings = wait_until(changed, "the new value")
    assert settings["retention.ms"].source == ConfigSource.DYNAMIC_TOPIC_CONFIG.value
    assert "log.retention.hours" in settings["retention.ms"].synonyms
    assert (settings["cleanup.policy"].value, settings["cleanup.policy"].is_default) == (
        "delete",
        1,
    )

    producer = Producer({"bootstrap.servers": cluster.bootstrap, "linger.ms": 0})

    def too_large():
        errors = []
        producer.produce(topic, b"x" * 1000, on_delivery=lambda error, _: errors.append(error))
        producer.flush(30)
        return errors == [KafkaError.MSG_SIZE_TOO_LARGE]

    wait_until(too_large, "the leader to refuse a large record")


def test_broker_settings_can_be_read_but_not_changed(cluster, admin):
    resource = ("broker", str(nodes_of(cluster)[-1]))
    settings = result(admin.describe_configs([ConfigResource(*resource)]))
    given = settings["group.initial.rebalance.delay.ms"]
    assert (given.value, given.source) == ("0", ConfigSource.STATIC_BROKER_CONFIG.value)
    assert given.is_read_only

    url = settings["streamcluster.metrics.url"].value
    assert url == f"http://127.0.0.1:{cluster.settings[2].metrics_port}/metrics"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as metrics:
        assert b"streamcluster_ready 1" in metrics.read()
    assert "spec.config" in refusal(set_config(admin, resource, "num.partitions", "2")).str()


def test_the_cluster_is_described(cluster, admin):
    described = admin.describe_cluster().result(30)
    assert described.cluster_id == cluster.status(0).cluster_id
    assert {node.id: f"{node.host}:{node.port}" for node in described.nodes} == {
        node: cluster.address(node) for node in nodes_of(cluster)
    }


async def test_aiokafka_manages_a_topic(cluster, topic):
    admin = AIOKafkaAdminClient(bootstrap_servers=cluster.bootstrap)
    await admin.start()
    try:
        await admin.create_topics([AioTopic(topic, 2, 2, topic_configs={"segment.ms": "5000"})])
        replaced = AioResource(ConfigResourceType.TOPIC, topic, {"retention.ms": "1000"})
        await admin.alter_configs([replaced])
        await admin.create_partitions({topic: AioPartitions(3)})
        wait_for_partitions(cluster, topic, 3)

        (response,) = await admin.describe_configs([AioResource(ConfigResourceType.TOPIC, topic)])
        values = {entry[0]: entry[1] for entry in response.resources[0][-1]}
        assert (values["retention.ms"], values["segment.ms"]) == ("1000", "604800000")

        await admin.delete_topics([topic])
        wait_for_partitions(cluster, topic, 0)
        assert topic not in await admin.list_topics()
    finally:
        await admin.close()


def test_log_dirs_give_sizes_and_room(cluster, topic):
    cluster.create_topic(topic)
    node = cluster.leader(topic)
    producer = Producer({"bootstrap.servers": cluster.bootstrap})
    producer.produce(topic, bytes(5000))
    assert producer.flush(60) == 0
    asked = [DescribableLogDirTopic(topic=topic, partitions=[0, 9])]
    (folder,) = cluster.call(DescribeLogDirsRequest(topics=asked), node=node).results
    ((partition,),) = [each.partitions for each in folder.topics]
    assert 5000 < partition.partition_size < 5100
    assert 0 < folder.usable_bytes < folder.total_bytes == shutil.disk_usage(folder.log_dir).total
    assert not cluster.call(DescribeLogDirsRequest(topics=[]), node=node).results[0].topics
