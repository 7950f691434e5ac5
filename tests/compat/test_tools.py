"""Kafka's command-line tools, unchanged."""

import json
import re
from functools import partial

from tests.groups.consumers import ConfluentMember
from tests.harness.cluster import wait_until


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
