"""StreamTopics, as the brokers themselves show them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
)

from e2e.kube import CommandError, Manifest, Namespace, eventually, example, named
from e2e.nodes import ON_PLAIN_NODE, PLAIN_NODE, new_disk, offer

CRD = "crd/streamtopics.streamcluster.io"


@pytest.fixture(scope="module")
def demo(shared: Namespace) -> Namespace:
    shared.apply(topic("early"))
    shared.await_condition("streamtopic/early", "Ready", "False", "ClusterNotFound")
    storage = offer(shared, [new_disk(PLAIN_NODE) for _ in range(3)])
    shared.apply(example("laptop", storage=storage, **ON_PLAIN_NODE))
    shared.await_condition("stc/demo", "Ready")
    shared.await_condition("streamtopic/early", "Ready")
    return shared


@pytest.fixture
def kafka(demo: Namespace) -> AdminClient:
    return AdminClient({"bootstrap.servers": demo.get("stc/demo")["status"]["bootstrapServers"]})


def topic(name: str, **spec: object) -> Manifest:
    return named(example("topic"), name) | {"spec": {"cluster": "demo", **spec}}


def topics(kafka: AdminClient) -> dict:
    return kafka.list_topics(timeout=30).topics


def settings(kafka: AdminClient, name: str) -> dict[str, str]:
    (answer,) = kafka.describe_configs([ConfigResource("topic", name)]).values()
    return {key: entry.value for key, entry in answer.result(30).items() if entry.source == 1}


def events(namespace: Namespace, name: str) -> list[str]:
    found = namespace.get("events", f"--field-selector=involvedObject.name={name}")["items"]
    return [event["reason"] for event in found]


@contextmanager
def stopped(operator: Namespace) -> Iterator[None]:
    (deployment,) = operator.names("deployments")
    operator.kubectl("scale", deployment, "--replicas=0")
    try:
        eventually(lambda: operator.names("pods") == [])
        yield
    finally:
        operator.kubectl("scale", deployment, "--replicas=1")


def test_the_example_is_kept_as_declared(demo: Namespace, kafka: AdminClient) -> None:
    demo.apply(example("topic"))
    demo.await_condition("streamtopic/orders", "Ready")
    assert settings(kafka, "orders") == {"retention.ms": "604800000", "min.insync.replicas": "2"}
    row = demo.kubectl("get", "streamtopic/orders", "--no-headers").split()
    assert row[:-1] == ["orders", "demo", "True", "AsDeclared", "6", "3", "Retain"]

    config = {
        "retention.bytes": 45097156608,
        "min.cleanable.dirty.ratio": 0.5,
        "preallocate": "true",
    }
    wanted = {name: str(value) for name, value in config.items()}
    for factor in (2, 3):
        demo.apply(topic("orders", partitions=9, replicationFactor=factor, config=config))
        demo.await_condition("streamtopic/orders", "Ready")
        partitions = topics(kafka)["orders"].partitions.values()
        assert [len(each.replicas) for each in partitions] == [factor] * 9
    assert settings(kafka, "orders") == wanted

    less = ConfigEntry("retention.bytes", "1000000", incremental_operation=AlterConfigOpType.SET)
    by_hand = ConfigResource("topic", "orders", incremental_configs=[less])
    kafka.incremental_alter_configs([by_hand])[by_hand].result(30)
    eventually(lambda: settings(kafka, "orders") == wanted)
    assert {"Created", "Changed"} == set(events(demo, "orders"))


def test_mistakes_are_refused_at_apply(demo: Namespace) -> None:
    for manifest, saying in (
        (topic("a", config={"retention.mss": 1}), "retention.mss"),
        (topic("a", config={"retention.ms": "1 week"}), "retention.ms"),
        (topic("a", config={"compression.type": "brotli"}), "producer"),
        (topic("a", topicName="a b"), "topicName"),
        (topic("a", topicName=".."), "cannot be . or .."),
        (topic("a" * 250), "at most 249"),
        (topic("early", topicName="late"), "cannot be renamed"),
        (topic("early", cluster="other"), "cannot be changed"),
    ):
        with pytest.raises(CommandError, match=saying):
            demo.apply(manifest, dry_run=True)
    demo.apply(topic("early", topicName="early"), topic("1.a" + "a" * 246), dry_run=True)


def test_an_existing_topic_is_adopted_and_conflicts_are_told(
    demo: Namespace, kafka: AdminClient
) -> None:
    kafka.create_topics([NewTopic("Old_1", 4, config={"retention.ms": "-1"})])["Old_1"].result(30)
    demo.apply(topic("first", topicName="Old_1", partitions=2))
    demo.await_condition("streamtopic/first", "Ready", "False", "FewerPartitions")
    demo.apply(topic("first", topicName="Old_1"))
    demo.await_condition("streamtopic/first", "Ready", saying="retention.ms")
    demo.apply(topic("second", topicName="Old_1", deletionPolicy="Delete"))
    demo.await_condition("streamtopic/second", "Ready", "False", "Duplicate")
    assert set(events(demo, "first")) == {"FewerPartitions", "Adopted"}
    demo.kubectl("delete", "streamtopic", "first", "second")
    demo.apply(topic("later"))
    demo.await_condition("streamtopic/later", "Ready")
    assert settings(kafka, "Old_1") == {"retention.ms": "-1"}


def test_deletions_while_the_operator_is_down(
    demo: Namespace, kafka: AdminClient, operator: Namespace
) -> None:
    demo.apply(*(topic(name, deletionPolicy="Delete") for name in ("doomed", "spared")))
    for name in ("doomed", "spared"):
        demo.await_condition(f"streamtopic/{name}", "Ready")
    with stopped(operator):
        demo.kubectl("delete", "--timeout=30s", "streamtopic/doomed")
        demo.patch("streamtopic/spared", deletionPolicy="Retain")
        with pytest.raises(CommandError, match="has not yet seen"):
            demo.kubectl("delete", "streamtopic/spared")
        assert "doomed" in topics(kafka)
    eventually(lambda: "doomed" not in topics(kafka))
    eventually(lambda: demo.kubectl("delete", "streamtopic/spared"))
    demo.apply(topic("afterwards"))
    demo.await_condition("streamtopic/afterwards", "Ready")
    assert "spared" in topics(kafka)


def test_deleting_the_crd_deletes_no_topic(demo: Namespace, kafka: AdminClient) -> None:
    demo.apply(topic("survivor", deletionPolicy="Delete"))
    demo.await_condition("streamtopic/survivor", "Ready")
    crd = demo.get(CRD)
    kept = {field: crd["metadata"][field] for field in ("name", "labels", "annotations")}
    demo.kubectl("delete", CRD)
    demo.kubectl("create", "-f", "-", stdin=json.dumps(crd | {"metadata": kept}))
    eventually(lambda: demo.apply(topic("anew")))
    demo.await_condition("streamtopic/anew", "Ready")
    assert "survivor" in topics(kafka)
    assert "survivor" not in demo.get("configmap/demo-topics")["data"].values()


def test_a_namespace_ends_unaided(namespace: Namespace, operator: Namespace) -> None:
    namespace.apply(topic("held"))
    namespace.await_condition("streamtopic/held", "Ready", "False")
    with stopped(operator):
        unseen = json.dumps({"status": {"deletionPolicy": "Delete"}})
        namespace.kubectl(
            "patch", "streamtopic/held", "--subresource=status", "--type=merge", "--patch", unseen
        )
        namespace.kubectl("delete", "--timeout=120s", "namespace", namespace.name)
