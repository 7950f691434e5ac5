import os
import time

import pytest

from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import MetadataRequest
from streamcluster_wire.messages.producers import InitProducerIdRequest
from streamcluster_wire.records import build_batch, read_records
from tests.harness.cluster import wait_until
from tests.harness.requests import SOME_TIME_MS, batch_of, produce_request, values_in
from tests.wire.batches import their_batch

DAY_MS = 24 * 60 * 60 * 1000


def test_every_version_from_3_appends_and_older_ones_are_refused(partition):
    for version in range(3):
        assert (
            partition.produce(batch_of(b"x"), version).error_code == ErrorCode.UNSUPPORTED_VERSION
        )
    results = [partition.produce(batch_of(b"x", b"y"), version) for version in range(3, 14)]
    assert [(r.error_code, r.base_offset) for r in results] == [(0, 2 * n) for n in range(11)]


@pytest.mark.parametrize("codec", range(5))
def test_a_batch_comes_back_as_it_was_sent(partition, codec):
    batch = batch_of(b"a" * 1000, b"b" * 1000, compression=codec)
    assert partition.produce(batch).error_code == 0
    assert bytes(partition.fetch(0).records)[16:] == batch[16:]


def flipped(batch):
    return batch[:-2] + bytes([batch[-2] ^ 1]) + batch[-1:]


@pytest.mark.parametrize(
    ("batch", "options", "error"),
    [
        (flipped(batch_of(b"value")), {}, ErrorCode.CORRUPT_MESSAGE),
        (batch_of(b"value")[:-1], {}, ErrorCode.INVALID_RECORD),
        (batch_of(b"a") + batch_of(b"b"), {}, ErrorCode.INVALID_RECORD),
        (b"", {}, ErrorCode.INVALID_RECORD),
        (b"", {"version": 3}, ErrorCode.INVALID_RECORD),
        (b"\1" + batch_of(b"a")[1:], {}, ErrorCode.INVALID_RECORD),
        (None, {}, ErrorCode.INVALID_RECORD),
        (batch_of(os.urandom(1_100_000)), {}, ErrorCode.MESSAGE_TOO_LARGE),
        (batch_of(b"a"), {"acks": 2}, ErrorCode.INVALID_REQUIRED_ACKS),
        (batch_of(b"a", compression=4), {"version": 6}, ErrorCode.UNSUPPORTED_COMPRESSION_TYPE),
    ],
    ids=[
        "bad crc",
        "cut",
        "two batches",
        "empty",
        "empty and old",
        "offset",
        "null",
        "too large",
        "acks",
        "early zstd",
    ],
)
def test_a_bad_batch_costs_only_itself(partition, batch, options, error):
    refused = partition.produce(batch, **options)
    assert (refused.error_code, refused.base_offset) == (error, -1)
    assert partition.produce(batch_of(b"good")).base_offset == 0


def test_one_partitions_error_leaves_the_others_alone(partition):
    batches = {7: batch_of(b"a"), 0: batch_of(b"b")}
    response = partition.client.call(produce_request(partition.name, partition.topic_id, batches))
    results = [(r.error_code, r.base_offset) for r in response.responses[0].partition_responses]
    assert results == [(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, -1), (0, 0)]


def test_a_follower_names_the_leader(cluster, partition):
    with cluster.connect((partition.node + 1) % 1000 % 3) as other:
        response = other.call(partition.produce_request(batch_of(b"a")))
    result = response.responses[0].partition_responses[0]
    assert result.error_code == ErrorCode.NOT_LEADER_OR_FOLLOWER
    assert result.current_leader.leader_id == partition.node
    (endpoint,) = response.node_endpoints
    assert f"{endpoint.host}:{endpoint.port}" == cluster.address(partition.node)


def test_acks_0_has_no_reply_and_its_failure_closes_the_connection(partition):
    client = partition.client
    client.send(partition.produce_request(batch_of(b"a"), acks=0), answered=False)
    assert client.call(MetadataRequest()).brokers
    assert values_in(partition.fetch(0, min_bytes=1, max_wait_ms=30_000).records) == [b"a"]
    client.send(partition.produce_request(flipped(batch_of(b"bb")), acks=0), answered=False)
    assert client.is_hung_up_on()


def test_pipelined_requests_are_answered_in_order(partition):
    client = partition.client
    for number in range(3000):
        client.send(partition.produce_request(batch_of(b"x"), acks=1 if number % 3 else -1))
    client.send(MetadataRequest())
    offsets = [
        client.receive().responses[0].partition_responses[0].base_offset for _ in range(3000)
    ]
    assert offsets == list(range(3000))
    assert client.receive().brokers


def test_an_idempotent_batch_is_stored_once(partition):
    producer = partition.client.call(InitProducerIdRequest(transactional_id=None)).producer_id

    def send(sequence, epoch=0):
        batch = batch_of(b"x", producer_id=producer, producer_epoch=epoch, base_sequence=sequence)
        result = partition.produce(batch)
        return result.error_code or result.base_offset

    assert [send(sequence) for sequence in range(6)] == list(range(6))
    assert [send(sequence) for sequence in range(1, 6)] == list(range(1, 6))
    assert send(8) == ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER
    assert send(0, epoch=1) == 6
    assert send(6) == ErrorCode.INVALID_PRODUCER_EPOCH
    assert partition.offset_at(-1).offset == 7


def test_no_two_producers_get_one_id(cluster):
    request = InitProducerIdRequest(transactional_id=None)
    nodes = [node.node_id for node in cluster.metadata().brokers] * 2
    assert len({cluster.call(request, node=node).producer_id for node in nodes}) == len(nodes)


def test_log_append_time_replaces_the_clients(make_partition):
    partition = make_partition(message_timestamp_type="LogAppendTime")
    stamped = partition.produce(batch_of(b"a")).log_append_time_ms
    assert stamped > SOME_TIME_MS
    assert read_records(bytes(partition.fetch(0).records))[0].timestamp == stamped


@pytest.mark.parametrize("acks", [1, -1])
def test_flushed_writes_are_acknowledged(make_partition, acks):
    partition = make_partition(flush_messages=1)
    assert [partition.produce(batch_of(b"a"), acks=acks).base_offset for _ in range(3)] == [0, 1, 2]
    wait_until(lambda: partition.offset_at(-1).offset == 3, "the high watermark")


def test_a_retry_is_told_the_append_time_of_its_first_copy(make_partition):
    partition = make_partition(message_timestamp_type="LogAppendTime")
    batch = batch_of(b"a", timestamp_ms=2**62, producer_id=1, producer_epoch=0, base_sequence=0)
    first = partition.produce(batch)
    wait_until(lambda: time.time() * 1000 > first.log_append_time_ms + 1, "the clock to move")
    retry = partition.produce(batch)
    assert (retry.base_offset, retry.log_append_time_ms) == (0, first.log_append_time_ms)


@pytest.mark.parametrize("codec", [0, 1])
def test_timestamps_far_from_the_clock_are_refused_by_record(make_partition, codec):
    partition = make_partition(message_timestamp_before_max_ms=DAY_MS)
    times = [SOME_TIME_MS, SOME_TIME_MS - 2 * DAY_MS, SOME_TIME_MS, SOME_TIME_MS + DAY_MS]

    def refused(times):
        result = partition.produce(bytes(their_batch([(ms, None, b"v") for ms in times], codec)))
        return result.error_code, [each.batch_index for each in result.record_errors]

    assert refused(times[:1]) == (0, [])
    assert refused(times[:3]) == (ErrorCode.INVALID_TIMESTAMP, [1])
    assert refused(times) == (ErrorCode.INVALID_TIMESTAMP, [1, 3])
    assert partition.produce(batch_of(b"no time", timestamp_ms=-1)).base_offset == 1


def test_by_default_a_timestamp_may_be_of_any_age_but_not_far_ahead(partition):
    times = [SOME_TIME_MS, SOME_TIME_MS + DAY_MS, 1, 2**63 - 1]
    errors = [partition.produce(batch_of(b"v", timestamp_ms=ms)).error_code for ms in times]
    assert errors == [0, ErrorCode.INVALID_TIMESTAMP] * 2


def test_a_compacted_topic_names_the_first_records_that_have_no_key(make_partition):
    partition = make_partition(cleanup_policy="compact")
    records = [(b"key", b"v")] + [(None, b"v")] * 500
    result = partition.produce(bytes(build_batch(records, SOME_TIME_MS)))
    assert result.error_code == ErrorCode.INVALID_RECORD
    assert [each.batch_index for each in result.record_errors] == list(range(1, 101))
