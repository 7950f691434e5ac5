"""Kafka's command-line tools, unchanged."""

import json
import re
import time
from functools import partial

import pytest
from confluent_kafka import KafkaException, Producer

from tests.compat.inspection import values_in
from tests.groups.consumers import ConfluentMember
from tests.harness.cluster import PATIENCE_SECONDS, wait_until


def table(output):
    """The rows of a table with one word in each cell, by the names of its columns."""
    names, *rows = [line.split() for line in output.splitlines() if line.strip()]
    return [dict(zip(names, row, strict=True)) for row in rows]


def labelled(output):
    """Each line of `kafka-topics --describe`, by its labels."""
    lines = [line.strip("\t").split("\t") for line in output.splitlines()]
    return [dict(cell.split(": ", 1) for cell in line) for line in lines]


def test_kafka_topics(programs, admin):
    topics = partial(programs.tool, "kafka-topics")
    orders = partial(topics, "--topic", "orders")
    created = orders("--create", "--partitions", "3", "--config", "retention.ms=3600000")
    assert created == "Created topic orders.\n"
    assert "already exists" in orders("--create", succeeds=False)
    assert "orders" in topics("--list").splitlines()

    orders("--alter", "--partitions", "6")
    admin.wait_for_leaders("orders", 6)
    summary, *partitions = labelled(orders("--describe"))
    assert (summary["PartitionCount"], summary["ReplicationFactor"]) == ("6", "3")
    assert "retention.ms=3600000" in summary["Configs"].split(",")
    assert [partition["Partition"] for partition in partitions] == list("012345")
    for partition in partitions:
        replicas = partition["Replicas"].split(",")
        assert len(set(replicas)) == 3
        assert sorted(partition["Isr"].split(",")) == sorted(replicas)
        assert partition["Leader"] == replicas[0]
    assert "6" in orders("--alter", "--partitions", "2", succeeds=False)

    orders("--delete")
    assert "orders" not in topics("--list").splitlines()
    assert "does not exist" in orders("--describe", succeeds=False)


def test_kafka_configs(programs, admin):
    topic = admin.create_topic(partitions=1)
    configs = partial(programs.tool, "kafka-configs", "--topic", topic)

    def described(*options):
        return dict(re.findall(r"^  ([\w.]+)=(\S*) sensitive", configs(*options), re.MULTILINE))

    changes = "retention.ms=60000,cleanup.policy=[compact,delete]"
    assert configs("--alter", "--add-config", changes).startswith("Completed updating config")
    assert described("--describe") == {"retention.ms": "60000", "cleanup.policy": "compact,delete"}
    refusal = configs("--alter", "--add-config", "retention.ms=soon", succeeds=False)
    assert re.search("InvalidConfigurationException: .*retention.ms", refusal)
    configs("--alter", "--delete-config", "retention.ms")
    everything = described("--describe", "--all")
    assert everything["retention.ms"] == "604800000"
    assert everything["cleanup.policy"] == "compact,delete"


def test_kafka_consumer_groups(programs, admin, bootstrap):
    group = topic = admin.create_topic(partitions=2)
    tool = partial(programs.tool, "kafka-consumer-groups")
    of_group = partial(tool, "--group", group)

    def positions():
        rows = sorted(table(of_group("--describe")), key=lambda row: row["PARTITION"])
        return [(row["CURRENT-OFFSET"], row["LOG-END-OFFSET"], row["LAG"]) for row in rows]

    admin.produce(topic, "old", 20)
    with ConfluentMember(bootstrap, topic) as member:
        wait_until(lambda: len(member.values) == 20, "the member to read everything")
        assert group in tool("--list", "--state", "stable").split()
        (row,) = table(of_group("--describe", "--members"))
        assert (row["CLIENT-ID"], row["#PARTITIONS"]) == ("rdkafka", "2")
        assert row["HOST"].endswith("127.0.0.1")
        assert of_group("--describe", "--state").split()[-3:] == ["range", "Stable", "1"]
        assert "GroupNotEmptyException" in of_group("--delete")

    admin.produce(topic, "new", 10)
    assert positions() == [("10", "15", "5")] * 2
    reset = table(of_group("--reset-offsets", "--topic", topic, "--shift-by", "-7", "--execute"))
    assert [row["NEW-OFFSET"] for row in reset] == ["3", "3"]
    assert positions() == [("3", "15", "12")] * 2
    assert "Successful" in of_group("--delete-offsets", "--topic", f"{topic}:0")
    assert positions() == [("3", "15", "12")]
    assert "was successful" in of_group("--delete")
    assert group not in tool("--list").split()


def test_kafkas_formatters_read_the_offsets_topic(programs, admin, bootstrap):
    group = topic = admin.create_topic(partitions=1)
    admin.produce(topic, "value", 7)
    with ConfluentMember(bootstrap, topic) as member:
        wait_until(lambda: len(member.values) == 7, "the member to read everything")
    partition, count = admin.offsets_log(group)

    def values(formatter):
        output = programs.tool(
            "kafka-console-consumer",
            *("--topic", "__consumer_offsets", "--partition", str(partition)),
            *("--offset", "earliest", "--max-messages", str(count)),
            *("--formatter", f"org.apache.kafka.tools.consumer.{formatter}MessageFormatter"),
        )
        records = json.loads("[" + output.replace("}{", "},{") + "]")
        return [r["value"]["data"] for r in records if r["key"]["data"]["group"] == group]

    assert values("Offsets")[-1]["offset"] == 7
    *_, stable, empty = values("GroupMetadata")
    assert (stable["protocol"], stable["members"][0]["clientId"]) == ("range", "rdkafka")
    assert (empty["protocolType"], empty["members"]) == ("consumer", [])


def test_the_perf_tests(programs, admin):
    topic = admin.create_topic(partitions=6)
    amount = ["--topic", topic, "--num-records", "50000"]
    produced = programs.tool(
        "kafka-producer-perf-test", *amount, "--record-size", "256", "--throughput", "-1"
    )
    assert produced.splitlines()[-1].startswith("50000 records sent")
    consumed = programs.tool("kafka-consumer-perf-test", *amount, "--timeout", "60000")
    names, values = (line.split(", ") for line in consumed.splitlines())
    result = dict(zip(names, values, strict=True))
    assert result["data.consumed.in.nMsg"] == "50000"
    assert result["data.consumed.in.MB"] == f"{50000 * 256 / 2**20:.4f}"


def test_kafka_get_offsets_and_kafka_delete_records(programs, admin, bootstrap, tmp_path):
    topic = admin.create_topic(partitions=2)
    producer = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True})
    start = int(time.time() - 60) * 1000
    for number, delay in enumerate([0, 10, 20, 50, 30, 40]):
        producer.produce(topic, str(number), partition=0, timestamp=start + delay)
    assert producer.flush(PATIENCE_SECONDS) == 0

    def offsets(when):
        output = programs.tool("kafka-get-offsets", "--topic", topic, "--time", str(when))
        return [line.removeprefix(f"{topic}:") for line in output.split()]

    def delete_before(offset):
        place = {"topic": topic, "partition": 0, "offset": offset}
        (file := tmp_path / "offsets.json").write_text(json.dumps({"partitions": [place]}))
        return programs.tool("kafka-delete-records", "--offset-json-file", str(file))

    assert offsets("latest") == ["0:6", "1:0"]
    assert offsets("max-timestamp") == ["0:3"]
    assert offsets(start + 5) == ["0:1"]

    assert f"partition: {topic}-0\tlow_watermark: 2" in delete_before(2)
    assert offsets("earliest") == ["0:2", "1:0"]
    assert offsets(start + 5) == ["0:2"]
    assert values_in(bootstrap, topic) == list("2345")
    assert "OffsetOutOfRangeException" in delete_before(7)
    assert "low_watermark: 6" in delete_before(-1)
    assert values_in(bootstrap, topic) == []


def test_kafka_log_dirs(programs, admin):
    topic = admin.create_topic(partitions=1)
    admin.produce(topic, "value", 1)
    output = programs.tool("kafka-log-dirs", "--describe", "--topic-list", topic)
    folders = [
        each for node in json.loads(output.splitlines()[-1])["brokers"] for each in node["logDirs"]
    ]
    assert {folder["error"] for folder in folders} == {None}
    replicas = [(p["partition"], p["size"]) for folder in folders for p in folder["partitions"]]
    assert replicas == [(f"{topic}-0", len(admin.first_batch(topic)))] * 3


def test_kafka_transactions(programs, admin, bootstrap):
    name = topic = admin.create_topic(partitions=1)
    tool = partial(programs.tool, "kafka-transactions")
    place = "--topic", topic, "--partition", "0"
    producer = Producer({"bootstrap.servers": bootstrap, "transactional.id": name})
    producer.init_transactions(PATIENCE_SECONDS)

    def begin(value):
        producer.begin_transaction()
        producer.produce(topic, value)
        assert producer.flush(PATIENCE_SECONDS) == 0

    def state():
        (row,) = table(tool("list", "--transactional-id-pattern", name))
        return row["TransactionState"]

    begin("first")
    assert state() == "Ongoing"
    (described,) = table(tool("describe", "--transactional-id", name))
    assert described["TopicPartitions"] == f"{topic}-0"
    assert described["TransactionTimeoutMs"] == "60000"
    (writer,) = table(tool("describe-producers", *place))
    assert writer["ProducerId"] == described["ProducerId"]
    assert writer["CurrentTransactionStartOffset"] == "0"
    # Its coordinator knows of it, so however old it is, it does not hang.
    assert table(tool("find-hanging", *place, "--max-transaction-timeout", "0")) == []
    producer.commit_transaction(PATIENCE_SECONDS)
    wait_until(lambda: state() == "CompleteCommit", "the commit")

    begin("second")
    admin.produce(topic, "plain", 1)
    assert values_in(bootstrap, topic) == ["first"]
    tool("abort", *place, "--start-offset", "2")
    assert values_in(bootstrap, topic) == ["first", "plain-0"]

    assert state() == "Ongoing"
    tool("forceTerminateTransaction", "--transactionalId", name)
    assert state() != "Ongoing"
    with pytest.raises(KafkaException, match="fenced"):
        producer.commit_transaction(PATIENCE_SECONDS)
    assert "could not be found" in tool("describe", "--transactional-id", "x", succeeds=False)


def test_the_group_tools_with_the_consumer_protocol(programs, admin, bootstrap):
    group = topic = admin.create_topic(partitions=2)
    describe = partial(programs.tool, "kafka-consumer-groups", "--group", group, "--describe")
    configs = partial(programs.tool, "kafka-configs", "--group", group)
    configs("--alter", "--add-config", "consumer.session.timeout.ms=50000")
    wait_until(lambda: "consumer.session.timeout.ms=50000" in configs("--describe"), "the setting")

    with ConfluentMember(bootstrap, topic, {"group.protocol": "consumer"}) as member:
        wait_until(lambda: len(member.partitions) == 2, "the assignment")
        wait_until(lambda: describe("--state").split()[-3:] == ["uniform", "Stable", "1"], "it")
        (row,) = table(describe("--members", "--verbose"))
        assert row["CURRENT-ASSIGNMENT"] == row["TARGET-ASSIGNMENT"] == f"{topic}:0,1"
        listed = table(programs.tool("kafka-groups", "--list", "--group-type", "consumer"))
        assert {"GROUP": group, "TYPE": "Consumer", "PROTOCOL": "consumer"} in listed


def test_the_tools_that_describe_the_cluster(programs):
    features = programs.tool("kafka-features", "describe")
    levels = dict(re.findall(r"Feature: (\S+).*FinalizedVersionLevel: (\S+)", features))
    assert (levels["transaction.version"], levels["group.version"]) == ("2", "1")

    status = programs.tool("kafka-metadata-quorum", "describe", "--status")
    assert re.search(r"^LeaderId: +[012]$", status, re.MULTILINE)
    assert "Produce(0): 0 to 13 [usable: 13]" in programs.tool("kafka-broker-api-versions")
    assert "SecurityDisabledException" in programs.tool("kafka-acls", "--list", succeeds=False)
