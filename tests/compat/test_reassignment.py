"""Kafka's tools that move partitions and leaders, unchanged."""

import json
from functools import partial

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from tests.compat.programs import Programs
from tests.harness.cluster import LocalCluster, wait_until

RECORDS = 200


class Topic:
    """One partition, with about 20 MB in it."""

    def __init__(self, bootstrap, name, replicas):
        self.name = name
        self._client = {"bootstrap.servers": bootstrap}
        self._admin = AdminClient(self._client)
        self._admin.create_topics([NewTopic(name, 1, replica_assignment=[replicas])])[name].result()
        producer = Producer({**self._client, "enable.idempotence": True})
        for number in range(RECORDS):
            producer.produce(name, b"%d" % number + bytes(100_000))
        assert producer.flush(60) == 0

    @property
    def partition(self):
        return self._admin.list_topics(self.name, 30).topics[self.name].partitions[0]

    def throttled_followers(self):
        (settings,) = self._admin.describe_configs([ConfigResource("topic", self.name)]).values()
        return settings.result()["follower.replication.throttled.replicas"].value

    def read(self):
        with Consumer({**self._client, "group.id": self.name}) as consumer:
            consumer.assign([TopicPartition(self.name, 0, 0)])
            return [int(each.value().rstrip(b"\0")) for each in consumer.consume(RECORDS, 60)]

    def plan(self, folder, replicas, **more):
        file = folder / f"{self.name}.json"
        move = {"topic": self.name, "partition": 0, "replicas": replicas, **more}
        file.write_text(json.dumps({"version": 1, "partitions": [move]}))
        return "--reassignment-json-file", str(file)


@pytest.fixture
def nodes(bootstrap):
    """One of each broker."""
    return sorted(AdminClient({"bootstrap.servers": bootstrap}).list_topics(timeout=30).brokers)[:3]


@pytest.fixture
def reassign(programs):
    return partial(programs.tool, "kafka-reassign-partitions")


def test_a_throttled_move_is_listed_cancelled_and_made_again(bootstrap, reassign, nodes, tmp_path):
    a, b, c = nodes
    topic = Topic(bootstrap, "moved", [a, b])
    plan = topic.plan(tmp_path, [c, b])

    assert "Successfully started" in reassign("--execute", *plan, "--throttle", "2000")
    assert f"moved-0: replicas: {c},{b},{a}. adding: {c}. removing: {a}." in reassign("--list")
    assert "moved-0 is still in progress" in reassign("--verify", *plan)
    assert topic.throttled_followers() == f"0:{c}"
    assert "Successfully cancelled" in reassign("--cancel", *plan)
    wait_until(lambda: sorted(topic.partition.replicas) == [a, b], "the old replicas")

    reassign("--execute", *plan, "--throttle", "20000000")
    wait_until(lambda: topic.partition.replicas == [c, b], "the move to end")
    verified = reassign("--verify", *plan)
    assert "moved-0 is completed" in verified
    assert "Clearing broker-level throttles" in verified
    wait_until(lambda: topic.throttled_followers() == "", "the throttle to go")
    assert topic.read() == list(range(RECORDS))


def test_a_generated_plan_is_carried_out(bootstrap, reassign, nodes, tmp_path):
    topic = Topic(bootstrap, "planned", nodes[:1])
    (listed := tmp_path / "topics.json").write_text('{"version":1,"topics":[{"topic":"planned"}]}')
    brokers = "--broker-list", f"{nodes[1]},{nodes[2]}"
    proposal = reassign("--generate", "--topics-to-move-json-file", str(listed), *brokers)
    (plan := tmp_path / "plan.json").write_text(proposal.split()[-1])
    reassign("--execute", "--reassignment-json-file", str(plan))
    wait_until(lambda: topic.partition.replicas in ([nodes[1]], [nodes[2]]), "the move to end")
    assert topic.read() == list(range(RECORDS))

    refusal = reassign("--execute", *topic.plan(tmp_path, [77]), succeeds=False)
    assert "Unknown broker id 77" in refusal


def test_a_move_may_name_the_one_log_folder(bootstrap, programs, reassign, nodes, tmp_path):
    a, b, _ = nodes
    topic = Topic(bootstrap, "housed", [a])

    def folder_of(node):
        options = "--describe", "--broker-list", str(node), "--topic-list", "housed"
        described = json.loads(programs.tool("kafka-log-dirs", *options).splitlines()[-1])
        return described["brokers"][0]["logDirs"][0]

    plan = topic.plan(tmp_path, [a, b], log_dirs=["any", folder_of(b)["logDir"]])
    assert "Successfully started moving log directory" in reassign("--execute", *plan)
    wait_until(lambda: len(topic.partition.isrs) == 2, "the second replica")
    (held,) = folder_of(b)["partitions"]
    assert held["size"] > RECORDS * 100_000

    elsewhere = topic.plan(tmp_path, [a, b], log_dirs=["any", "/elsewhere"])
    assert "Failed to alter dir" in reassign("--execute", *elsewhere, succeeds=False)


@pytest.mark.usefixtures("streamcluster_only")
def test_kafka_leader_election(tmp_path, tool_host):
    config = {"broker.session.timeout.ms": 20_000, "auto.leader.rebalance.enable": False}
    with LocalCluster(tmp_path, config=config) as cluster:
        programs = Programs(cluster.start_all().bootstrap, tool_host)
        elect = partial(programs.tool, "kafka-leader-election", "--election-type")
        topic = Topic(cluster.bootstrap, "led", [0, 1])
        Topic(cluster.bootstrap, "lone", [2])
        programs.tool("kafka-reassign-partitions", "--execute", *topic.plan(tmp_path, [1, 0]))
        assert cluster.leader("led") == 0

        elected = elect("preferred", "--all-topic-partitions")
        assert "Successfully completed leader election (PREFERRED) for partitions led-0" in elected
        assert cluster.leader("led") == 1
        assert "Valid replica already" in elect("preferred", "--topic", "led", "--partition", "0")

        cluster.stop(2)
        refusal = elect("unclean", "--topic", "lone", "--partition", "0", succeeds=False)
        assert "streamcluster admin" in refusal
