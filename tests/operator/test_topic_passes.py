"""The topic reconciler against real brokers."""

import asyncio
import base64
import socket
from collections import Counter

import pytest

from streamcluster_wire.messages.configs import (
    AlterableConfig,
    AlterConfigsRequest,
    AlterConfigsResource,
)
from streamcluster_wire.messages.topics import DeleteTopicsRequest, DeleteTopicState
from tests.harness.cluster import LocalCluster
from tests.harness.requests import batch_of, fetch_request, produce_request, values_in
from tests.operator.topic_rig import CRD, Rig

ENDING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
PAUSED = {"streamcluster.io/paused": "true"}


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    config = {"broker.session.timeout.ms": 20_000, "num.partitions": 2}
    with LocalCluster(tmp_path_factory.mktemp("topics"), shards=2, config=config) as made:
        yield made.start_all()


@pytest.fixture
def rig(brokers):
    return Rig(brokers)


def stored(rig, name):
    return rig.brokers.register().topics.get(name)


def delete_by_hand(rig, name):
    request = DeleteTopicsRequest(topics=[DeleteTopicState(name=name)], timeout_ms=30_000)
    assert not rig.brokers.call(request).responses[0].error_code


async def settle(rig):
    async with asyncio.timeout(90):
        while await rig.run():  # noqa: ASYNC110
            await asyncio.sleep(0.1)


async def test_a_topic_is_created_grown_and_configured(rig, topic):
    config = {"retention.ms": "6.048e+08", "retention.bytes": 45097156608, "preallocate": True}
    rig.declare("a", topicName=topic, partitions=3, replicationFactor=2, config=config)
    assert await rig.run() is None
    made = stored(rig, topic)
    assert [len(each.replicas) for each in made.partitions] == [2, 2, 2]
    assert made.config == {
        "retention.ms": "604800000",
        "retention.bytes": "45097156608",
        "preallocate": "true",
    }
    assert rig.status("a")["topicId"] == base64.urlsafe_b64encode(made.id).decode()[:22]

    rig.declare("a", topicName=topic, partitions=5, config={"retention.ms": -1})
    await rig.run()
    assert stored(rig, topic).config == {"retention.ms": "-1"}
    assert (rig.status("a")["partitions"], rig.status("a")["replicationFactor"]) == (5, 2)
    assert rig.status("a")["managedConfig"] == ["retention.ms"]
    assert rig.ready("a")["status"] == "True"
    assert rig.reasons("a") == ["Created", "Changed"]


async def test_adoption_keeps_what_is_not_named_and_drift_is_put_right(rig, topic):
    topic_id = rig.brokers.create_topic(topic, 4, 1, {"retention.ms": -1})
    rig.declare(topic, config={"segment.ms": 60000})
    await rig.run()
    adopted = stored(rig, topic)
    assert (adopted.id, len(adopted.partitions)) == (topic_id, 4)
    assert adopted.config == {"retention.ms": "-1", "segment.ms": "60000"}
    assert "also sets retention.ms" in rig.ready(topic)["message"]

    by_hand = AlterConfigsResource(
        resource_type=2, resource_name=topic, configs=[AlterableConfig("segment.ms", "5000")]
    )
    rig.brokers.call(AlterConfigsRequest(resources=[by_hand]))
    await rig.run()
    assert stored(rig, topic).config == {"segment.ms": "60000"}

    delete_by_hand(rig, topic)
    await rig.run()
    assert len(stored(rig, topic).partitions) == 2
    assert rig.reasons(topic) == ["Adopted", "Changed", "Changed", "Recreated"]


async def test_replication_rises_and_falls_with_the_records_kept(rig, topic):
    topic_id = rig.brokers.create_topic(topic, 3, 1)
    leader = rig.brokers.leader(topic)
    rig.brokers.call(produce_request(topic, topic_id, {0: batch_of(b"kept")}), node=leader)
    for factor, each_holds in ((3, 6), (2, 4)):
        rig.declare(topic, partitions=6, replicationFactor=factor)
        await settle(rig)
        assert rig.ready(topic)["status"] == "True", rig.ready(topic)
        assert rig.status(topic)["replicationFactor"] == factor
        partitions = stored(rig, topic).partitions
        assert all(len({node % 1000 for node in each.replicas}) == factor for each in partitions)
        held = Counter(node % 1000 for each in partitions for node in each.replicas)
        assert all(abs(held[broker] - each_holds) <= 1 for broker in range(3))
    request = fetch_request(topic, topic_id, {0: 0})
    answer = rig.brokers.call(request, node=rig.brokers.leader(topic))
    assert values_in(answer.responses[0].partitions[0].records) == [b"kept"]


@pytest.mark.parametrize(
    ("spec", "reason", "saying"),
    [
        ({"partitions": 2}, "FewerPartitions", "has 3 partitions, and cannot shrink to 2"),
        ({"replicationFactor": 4}, "TooFewBrokers", "spec.brokers is 3"),
        ({"partitions": 10_000}, "Refused", "its limit is"),
        ({"config": {"remote.storage.enable": True}}, "InvalidSpec", "no tiered storage"),
        ({"config": {"segment.ms": "0.5"}}, "InvalidSpec", "must be a whole number"),
        ({"topicName": "__consumer_offsets"}, "InternalTopic", "themselves"),
    ],
)
async def test_a_conflict_changes_and_deletes_nothing(rig, topic, spec, reason, saying):
    rig.brokers.create_topic(topic, 3, 3)
    before = stored(rig, topic)
    rig.declare(topic, **{"config": {"retention.ms": 1000}, "deletionPolicy": "Delete"} | spec)
    assert [await rig.run(), await rig.run()] == [None, None]
    assert (rig.ready(topic)["status"], rig.ready(topic)["reason"]) == ("False", reason)
    assert saying in rig.ready(topic)["message"]
    assert rig.reasons(topic) == [reason]
    rig.remove(topic)
    await rig.run()
    assert stored(rig, topic) == before


async def test_the_older_resource_wins_and_a_named_topic_is_never_deleted(rig, topic):
    rig.declare("old", topicName=topic, partitions=1, deletionPolicy="Delete")
    rig.declare("loser", topicName=topic, partitions=4, deletionPolicy="Delete")
    await rig.run()
    made = stored(rig, topic)
    assert len(made.partitions) == 1
    assert rig.ready("loser")["reason"] == "Duplicate"
    assert rig.status("loser")["deletionPolicy"] == "Retain"
    rig.remove("loser")
    await rig.run()
    rig.declare("heir", topicName=topic)
    rig.remove("old")
    await rig.run()
    assert rig.reasons("heir") == ["Adopted"]
    rig.remove("heir")
    await rig.run()
    assert stored(rig, topic) == made


async def test_delete_waits_out_a_pause_and_an_outage(rig, topic):
    rig.declare(topic, deletionPolicy="Delete")
    rig.declare(f"{topic}-other")
    await rig.run()
    assert rig.status(topic)["deletionPolicy"] == "Delete"
    rig.remove(topic)
    rig.cluster["metadata"]["annotations"] = PAUSED
    await rig.run()
    assert rig.ready(f"{topic}-other")["reason"] == "ClusterPaused"
    rig.cluster["metadata"]["annotations"] = {}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        rig.address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert await rig.run()
    assert rig.ready(f"{topic}-other")["reason"] == "ClusterUnavailable"
    assert stored(rig, topic)

    rig.address = rig.brokers.address(0)
    await rig.run()
    assert not stored(rig, topic)
    assert stored(rig, f"{topic}-other")
    assert rig.reasons("demo") == ["TopicDeleted"]
    assert topic not in rig.objects["ConfigMap", "demo-topics"]["data"].values()


async def retained_while_paused(rig, topic):
    rig.cluster["metadata"]["annotations"] = PAUSED
    rig.declare(topic, deletionPolicy="Retain")
    await rig.run()
    assert rig.status(topic)["deletionPolicy"] == "Retain"
    rig.cluster["metadata"]["annotations"] = {}


async def another_topic_took_the_name(rig, topic):
    delete_by_hand(rig, topic)
    rig.brokers.create_topic(topic)


async def the_namespace_ends(rig, _):
    rig.objects["Namespace", "shop"]["metadata"] |= ENDING


async def the_crd_is_being_deleted(rig, _):
    rig.objects["CustomResourceDefinition", CRD]["metadata"] |= ENDING


async def the_crd_was_installed_again(rig, _):
    rig.put("CustomResourceDefinition", CRD)


async def the_cluster_was_deleted_and_applied_again(rig, topic):
    del rig.objects["StreamCluster", "demo"]
    await rig.run()
    assert rig.ready(topic)["reason"] == "ClusterNotFound"
    assert rig.status(topic)["deletionPolicy"] == "Retain"
    rig.add_cluster()


@pytest.mark.parametrize(
    "meanwhile",
    [
        retained_while_paused,
        another_topic_took_the_name,
        the_namespace_ends,
        the_crd_is_being_deleted,
        the_crd_was_installed_again,
        the_cluster_was_deleted_and_applied_again,
    ],
)
async def test_delete_spares_the_topic(rig, topic, meanwhile):
    rig.declare(topic, deletionPolicy="Delete")
    await rig.run()
    assert rig.status(topic)["deletionPolicy"] == "Delete"
    await meanwhile(rig, topic)
    rig.remove(topic)
    await rig.run()
    await rig.run()
    assert stored(rig, topic)
    assert rig.reasons("demo") == []


async def test_a_policy_that_cannot_be_recorded_is_not_claimed(rig, topic):
    rig.has_quota = False
    rig.declare(topic, deletionPolicy="Delete")
    await rig.run()
    assert rig.ready(topic)["reason"] == "NotRecorded"
    assert rig.status(topic)["deletionPolicy"] == "Retain"


async def test_many_topics_cost_a_few_requests_and_no_writes_when_idle(rig, topic):
    names = [f"{topic}-{number}" for number in range(200)]
    config = {"min.cleanable.dirty.ratio": 0.5, "min.insync.replicas": "1"}
    for name in names:
        rig.declare(name, partitions=1, replicationFactor=1, config=config, deletionPolicy="Delete")
    await settle(rig)
    assert {rig.ready(name)["status"] for name in names} == {"True"}
    rig.writes = 0
    rig.requests.clear()
    await rig.run()
    assert rig.writes == 0
    assert len(rig.requests) == 5
    assert all(each.startswith(("Describe", "List", "Metadata")) for each in rig.requests)
    for name in names:
        rig.remove(name)
    await settle(rig)
    assert not rig.brokers.register().topics.keys() & names
