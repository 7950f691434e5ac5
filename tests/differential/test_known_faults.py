"""Where real clients have broken other Kafka-compatible brokers. Each test also runs on Kafka."""

import os
import struct

import pytest

from streamcluster_wire.errors import ErrorCode
from tests.differential.batches import SOME_TIME_MS, ZSTD, batch, read_batches
from tests.differential.run import Run
from tests.differential.schemas import read_reply, request_frame
from tests.differential.sequences.partitions import bounds, fetched, produce
from tests.differential.sides import TOPIC_RESOURCE, TRANSACTION, eventually
from tests.wire.batches import patched, resealed

PRODUCE_KEY, FETCH_KEY, API_VERSIONS_KEY = 0, 1, 18


@pytest.fixture(params=[0, 1], ids=["kafka", "ours"])
def run(request, sides, topic):
    side = sides[request.param]
    with Run(side, side.offers, 0, f"{topic}-") as run:
        yield run


@pytest.fixture
def log(run):
    """A topic of one partition, which node 0 leads."""
    return run.create_topic("t", 1)


def of_values(*values, **options):
    return batch([(SOME_TIME_MS, b"key", value) for value in values], **options)


def read(run, log, **body):
    reply = run.side.ask("Fetch", topics=[fetched(log, 0, 0)], **body)
    return reply.responses[0].partitions[0]


def values_in(partition):
    return [
        record["data"][1] for each in read_batches(partition.records) for record in each["contents"]
    ]


def produce_body(log, records, acks):
    data = log.named() | {"partition_data": [{"index": 0, "records": records}]}
    return {"acks": acks, "timeout_ms": 60_000, "topic_data": [data]}


def framed(data):
    return len(data).to_bytes(4) + data


def test_a_too_new_api_versions_gets_the_range_and_may_try_again(run):
    with run.side.connect(0) as client:
        client.send_bytes(framed(struct.pack(">hhih", API_VERSIONS_KEY, 99, 1, -1) + b"\0\1\1\0"))
        _, refusal = read_reply("ApiVersions", 0, client.receive_frame())
        assert refusal.error_code == ErrorCode.UNSUPPORTED_VERSION
        assert refusal.api_keys == [{"api_key": 18, "min_version": 0, "max_version": 5}]
        client.request(
            "ApiVersions", 5, {"client_software_name": "a", "client_software_version": "1"}
        )
        assert client.reply().error_code == 0


def test_produce_is_advertised_from_0_and_refused_before_3(run, log):
    assert run.side.offers[PRODUCE_KEY][0] == 0
    for version in range(3):
        result = produce(run, log, 0, of_values(b"a"), version)
        assert result is None or result.error_code == ErrorCode.UNSUPPORTED_VERSION
    assert bounds(run, log, 0) == (0, 0)


@pytest.mark.parametrize("ending", [b"\0more bytes", b"\1\x63\3abc"], ids=["bytes", "tag"])
def test_metadata_may_end_with_what_the_broker_does_not_know(run, ending):
    with run.side.connect(0) as client:
        for version in range(9, 14):
            client.send_bytes(framed(request_frame("Metadata", version, 1, {})[4:-1] + ending))
            assert read_reply("Metadata", version, client.receive_frame())[1].brokers


def test_every_fetch_version_reads_two_partitions_and_no_records_are_null(run, log):
    empty = run.create_topic("empty", 1)
    produce(run, log, 0, of_values(b"a", b"b"))
    topics = [fetched(log, 0, 0), fetched(empty, 0, 0), fetched(run.nowhere, 0, 0)]
    for version in run.side.offers[FETCH_KEY]:
        answers = [
            t.partitions[0] for t in run.side.ask("Fetch", 0, version, topics=topics).responses
        ]
        assert values_in(answers[0]) == [b"a", b"b"]
        assert [(bool(each.error_code), each.records) for each in answers[1:]] == [
            (False, b""),
            (True, b""),
        ]
        assert {each.get("preferred_read_replica", -1) for each in answers} == {-1}


def test_the_first_batch_comes_whole_however_small_the_limit(run, log):
    large = os.urandom(100_000)
    for value in (large, b"next"):
        produce(run, log, 0, of_values(value))
    assert values_in(read(run, log, max_bytes=1)) == [large]


def test_acks_0_has_no_reply_and_its_failure_closes_the_connection(run, log):
    with run.side.connect(0) as client:
        client.request("Produce", 9, produce_body(log, of_values(b"a"), acks=0))
        client.request("Metadata", 9, {})
        assert client.reply().brokers
        client.request("Produce", 9, produce_body(run.nowhere, of_values(b"a"), acks=0))
        assert client.is_hung_up_on()


def test_a_quick_request_does_not_overtake_a_slow_one(run, log):
    slow = produce_body(log, of_values(os.urandom(900_000)), acks=-1)
    with run.side.connect(0) as client:
        client.send_bytes(
            request_frame("Produce", 9, 1, slow) + request_frame("Metadata", 9, 2, {})
        )
        order = [read_reply(api, 9, client.receive_frame())[0] for api in ("Produce", "Metadata")]
    assert order == [1, 2]


@pytest.mark.parametrize("codec", [0, 1], ids=["plain", "gzip"])
def test_a_missing_max_timestamp_is_filled_in(run, log, codec):
    sent = batch([(SOME_TIME_MS + delta, b"k", b"v") for delta in (1, 9, 5)], codec)
    produce(run, log, 0, resealed(patched(sent, 35, b"\xff" * 8)))
    (stored,) = read_batches(read(run, log).records)
    assert (stored["max_timestamp"], stored["has_valid_crc"]) == (SOME_TIME_MS + 9, True)


def test_a_lookup_by_time_looks_inside_a_compressed_batch(run, log):
    produce(run, log, 0, batch([(time, b"k", b"v") for time in range(1, 51)], codec=1))
    found = run.side.offset(log.name, 0, 0, timestamp=25)
    assert (found.offset, found.timestamp) == (24, 25)


def test_any_of_the_last_five_batches_may_be_sent_again(run, log):
    producer = run.side.ask("InitProducerId", transactional_id=None).producer_id
    batches = [of_values(b"a", b"b", producer=(producer, 0, 2 * n)) for n in range(6)]
    assert [produce(run, log, 0, each).base_offset for each in batches] == [0, 2, 4, 6, 8, 10]
    assert [produce(run, log, 0, each).base_offset for each in batches[1:]] == [2, 4, 6, 8, 10]
    assert bounds(run, log, 0) == (0, 12)


def test_a_member_that_syncs_first_waits_for_the_leaders_bytes(run):
    group = {"group_id": f"{run.prefix}g"}
    node = run.side.coordinator(group["group_id"])
    protocols = [{"name": "p", "metadata": b"\xff no subscription"}]
    join = group | {
        "session_timeout_ms": 600_000,
        "protocol_type": "connect",
        "protocols": protocols,
    }

    def described():
        return run.side.ask("DescribeGroups", node, groups=[group["group_id"]]).groups[0]

    leader = run.ask("JoinGroup", node, 0, **join).member_id
    joining = run.send("JoinGroup", node, 0, **join)
    eventually(lambda: len(described().members) == 2, "the second member")
    members = run.ask("JoinGroup", node, 0, member_id=leader, **join).members
    assert [member.metadata for member in members] == [protocols[0]["metadata"]] * 2
    follower = joining().member_id
    syncing = run.send("SyncGroup", node, 0, member_id=follower, generation_id=2, **group)
    assert described().group_state == "CompletingRebalance"
    shares = [{"member_id": follower, "assignment": b"\xff no assignment"}]
    run.ask("SyncGroup", node, 0, member_id=leader, generation_id=2, assignments=shares, **group)
    assert syncing().assignment == b"\xff no assignment"


def test_a_topic_tells_every_setting_and_its_source_and_can_be_altered_in_part(run):
    name, own = f"{run.prefix}t", [{"name": "segment.ms", "value": "3600000"}]
    asked = {"name": name, "num_partitions": 1, "replication_factor": 1, "configs": own}
    created = run.side.ask("CreateTopics", 0, 5, topics=[asked]).topics[0].configs
    resource = {"resource_type": TOPIC_RESOURCE, "resource_name": name}
    change = resource | {"configs": [{"name": "retention.ms", "value": "7200000"}]}
    run.side.ask("IncrementalAlterConfigs", resources=[change])
    run.side.settle()
    (described,) = run.side.ask("DescribeConfigs", resources=[resource]).results
    before, after = (
        {each.name: (each.value, each.config_source) for each in entries}
        for entries in (created, described.configs)
    )
    assert len(before) == 37
    assert (before["cleanup.policy"], before["segment.ms"]) == (("delete", 5), ("3600000", 1))
    assert after == before | {"retention.ms": ("7200000", 1)}


def test_an_aborted_transaction_is_read_only_by_those_who_ask_for_it(run, log):
    name = {"transactional_id": f"{run.prefix}x"}
    node = run.side.coordinator(name["transactional_id"], TRANSACTION)
    producer = run.side.ask(
        "InitProducerId", node, transaction_timeout_ms=600_000, **name
    ).producer_id
    records = of_values(b"a", b"b", b"c", producer=(producer, 0, 0), transactional=True)
    produce(run, log, 0, records, 12, **name)
    assert read(run, log, isolation_level=1).records == b""
    assert not run.side.ask("EndTxn", node, producer_id=producer, **name).error_code
    eventually(lambda: read(run, log).last_stable_offset == 4, "the marker")
    uncommitted, committed = read(run, log), read(run, log, isolation_level=1)
    assert (values_in(uncommitted)[:3], uncommitted.high_watermark) == ([b"a", b"b", b"c"], 4)
    assert committed.aborted_transactions == [{"producer_id": producer, "first_offset": 0}]


def test_no_refusal_looks_like_a_write_at_offset_0(run, log):
    good = of_values(b"a")
    results = [
        produce(run, run.nowhere, 0, good),
        produce(run, log, 9, good),
        produce(run, log, 0, good, acks=2),
        produce(run, log, 0, good[:-1]),
        produce(run, log, 0, good[:-1] + b"?"),
        produce(run, log, 0, of_values(os.urandom(1_100_000))),
        produce(run, log, 0, of_values(b"a", codec=ZSTD), 6),
        produce(run, log, 0, of_values(b"a", producer=(2**60, 0, 0), transactional=True)),
    ]
    assert {(bool(result.error_code), result.base_offset) for result in results} == {(True, -1)}


@pytest.mark.parametrize("count", [2**31 - 1, 4_000_000_000])
def test_a_produce_that_claims_billions_of_topics_costs_only_its_connection(run, count):
    with run.side.connect(0) as client:
        header = struct.pack(">hhih", PRODUCE_KEY, 3, 1, -1)
        client.send_bytes(framed(header + struct.pack(">hhiI", -1, 1, 0, count)))
        assert client.is_hung_up_on()
    assert run.side.ask("Metadata").brokers
