import os

import pytest

from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.offsets import (
    OffsetForLeaderEpochRequest,
    OffsetForLeaderPartition,
    OffsetForLeaderTopic,
)
from tests.harness.requests import SOME_TIME_MS, batch_of, fetch_request, values_in


def test_every_version_reads_and_an_unknown_partition_has_empty_records(partition):
    partition.produce(batch_of(b"a", b"b"))
    for version in range(4, 19):
        request = fetch_request(partition.name, partition.topic_id, {0: 1, 5: 0})
        known, unknown = partition.client.call(request, version).responses[0].partitions
        assert (values_in(known.records), known.high_watermark) == ([b"a", b"b"], 2)
        assert known.preferred_read_replica == -1
        assert (unknown.error_code, unknown.records) == (ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, b"")


def test_the_first_batch_comes_whole_however_small_the_limit(partition):
    large = os.urandom(100_000)
    for value in (large, b"next"):
        partition.produce(batch_of(value))
    assert values_in(partition.fetch(0, max_bytes=1, partition_bytes=1).records) == [large]
    assert values_in(partition.fetch(0).records) == [large, b"next"]


def test_an_append_wakes_a_waiting_fetch(cluster, partition):
    with cluster.connect(partition.node) as reader:
        reader.send(partition.fetch_request(0, min_bytes=1, max_wait_ms=500_000))
        partition.produce(batch_of(b"news"))
        assert values_in(reader.receive().responses[0].partitions[0].records) == [b"news"]


def test_a_fetch_waits_for_its_minimum(cluster, partition):
    with cluster.connect(partition.node) as reader:
        reader.send(partition.fetch_request(0, min_bytes=2500, max_wait_ms=500_000))
        for _ in range(3):
            partition.produce(batch_of(bytes(1000)))
        assert len(values_in(reader.receive().responses[0].partitions[0].records)) == 3


def test_a_fetch_that_times_out_brings_what_there_is(partition):
    assert partition.fetch(0, min_bytes=1, max_wait_ms=20).records == b""
    partition.produce(batch_of(b"a"))
    assert values_in(partition.fetch(0, min_bytes=9999, max_wait_ms=20).records) == [b"a"]


@pytest.mark.parametrize(
    ("offset", "epoch", "error"),
    [
        (1, -1, ErrorCode.OFFSET_OUT_OF_RANGE),
        (-1, -1, ErrorCode.OFFSET_OUT_OF_RANGE),
        (0, 1, ErrorCode.UNKNOWN_LEADER_EPOCH),
    ],
)
def test_an_error_is_answered_without_waiting(partition, offset, epoch, error):
    assert (
        partition.fetch(offset, epoch=epoch, min_bytes=1, max_wait_ms=500_000).error_code == error
    )


def test_a_client_that_never_reads_harms_no_other(cluster, partition):
    partition.produce(batch_of(os.urandom(900_000)))
    before = cluster.metrics(partition.node % 1000)["streamcluster_bytes_out_total"]
    with cluster.connect(partition.node) as deaf:
        for _ in range(500):
            deaf.send(partition.fetch_request(0))
        for number in range(1, 200):
            assert partition.produce(batch_of(b"x")).base_offset == number
        sent = cluster.metrics(partition.node % 1000)["streamcluster_bytes_out_total"] - before
        assert sent < 100 * 900_000
        assert all(deaf.receive().responses[0].partitions[0].records for _ in range(500))


def test_offsets_by_time(partition):
    for number in range(5):
        partition.produce(batch_of(b"x", timestamp_ms=SOME_TIME_MS + 10 * number, compression=1))
    found = partition.offset_at(SOME_TIME_MS + 15)
    assert (found.offset, found.timestamp) == (2, SOME_TIME_MS + 20)
    assert partition.offset_at(SOME_TIME_MS + 41).offset == -1
    assert [partition.offset_at(special).offset for special in (-1, -2, -3)] == [5, 0, 4]


def test_the_end_of_an_epoch(partition):
    partition.produce(batch_of(b"a", b"b"))
    asked = [OffsetForLeaderPartition(leader_epoch=epoch) for epoch in (0, 1)]
    topic = OffsetForLeaderTopic(topic=partition.name, partitions=asked)
    answers = partition.client.call(OffsetForLeaderEpochRequest(topics=[topic])).topics[0]
    assert [(a.leader_epoch, a.end_offset) for a in answers.partitions] == [(0, 2), (-1, -1)]
