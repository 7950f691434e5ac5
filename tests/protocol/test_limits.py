"""Past each limit the offender is slowed or refused, and everyone else is served."""

import os
import select
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil
import pytest

from streamcluster_broker.api.cluster import MAX_CREATIONS
from streamcluster_broker.api.configs import MAX_DETAILED, Resource
from streamcluster_broker.api.connection import MAX_PLAIN_REQUEST
from streamcluster_broker.api.reading import CROWDED_BYTES, MAX_COPIED_BYTES, MAX_FILES, MAX_READS
from streamcluster_wire.compression import Compression
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.frames import request_bytes
from streamcluster_wire.messages.cluster import (
    ApiVersionsRequest,
    MetadataRequest,
    MetadataRequestTopic,
)
from streamcluster_wire.messages.configs import DescribeConfigsRequest, DescribeConfigsResource
from streamcluster_wire.messages.fetch import FetchTopic
from streamcluster_wire.primitives import MAX_REQUEST_ITEMS
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.requests import batch_of, list_offsets_request, produce_request

MIB = 1 << 20
LARGEST_REQUEST = 16 * MIB
BUDGET = 24 * MIB
BOMB = batch_of(bytes(32 * MIB), compression=Compression.ZSTD)


def one_broker(folder, **config):
    config = {key.replace("_", "."): value for key, value in config.items()}
    return LocalCluster(folder, brokers=1, config={"broker.session.timeout.ms": 20_000, **config})


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with one_broker(
        folder, socket_request_max_bytes=LARGEST_REQUEST, queued_max_request_bytes=BUDGET
    ) as broker:
        yield broker.start_all()


@pytest.fixture
def connect(cluster):
    with ExitStack() as clients:
        yield lambda: clients.enter_context(cluster.connect(0))


def memory_of(cluster):
    return psutil.Process(cluster.pid(0)).memory_info().rss


def wait_for_log(cluster, text):
    wait_until(lambda: text in cluster.log(0), f"{text!r} in the log")


def opening(size, key=0):
    return struct.pack(">ih", size, key)


def send_what_fits(client, data):
    client.socket.settimeout(0.02)
    with suppress(TimeoutError, ConnectionError):
        client.send_bytes(data)
    client.socket.settimeout(30)


def repeated_produce(partition, batch, times, **options):
    request = partition.produce_request(batch, **options)
    request.topic_data[0].partition_data *= times
    return request


def repeated_fetch(partition, times, offset=0, **options):
    request = partition.fetch_request(offset, **options)
    request.topics[0].partitions *= times
    return request


def watch(partition):
    """A fetch that the first write wakes: its answer shows how far the writes had got by then."""
    partition.client.send(partition.fetch_request(0, min_bytes=1, max_wait_ms=500_000))
    return lambda: partition.client.receive().responses[0].partitions[0].high_watermark


def test_unfinished_requests_share_a_budget_and_give_way(cluster, connect, partition):
    before = memory_of(cluster)
    for _ in range(20):
        send_what_fits(connect(), opening(LARGEST_REQUEST) + bytes(LARGEST_REQUEST - 100))
    assert partition.produce(batch_of(bytes(20_000))).error_code == 0
    assert memory_of(cluster) - before < 2 * BUDGET
    # This one fits only once a hoarder has been closed.
    with cluster.connect(0) as client:
        response = client.call(repeated_produce(partition, batch_of(bytes(MIB - 100)), 10))
    assert [r.error_code for r in response.responses[0].partition_responses] == [0] * 10


def test_large_requests_that_exceed_the_budget_together_all_finish(connect, partition):
    request = repeated_produce(partition, batch_of(bytes(MIB - 100)), 14)
    with ThreadPoolExecutor(4) as pool:
        clients = [connect() for _ in range(4)]
        responses = list(pool.map(lambda client: client.call(request), clients))
    assert not any(
        r.error_code for each in responses for r in each.responses[0].partition_responses
    )
    assert partition.offset_at(-1).offset == 4 * 14


def test_while_replies_lie_unread_fetches_are_small(cluster, partition):
    partition.produce(batch_of(os.urandom(30_000)))
    request = repeated_fetch(partition, 100)

    def batches_fetched():
        results = partition.client.call(request).responses[0].partitions
        return sum(bool(result.records) for result in results)

    with ExitStack() as deaf_clients:
        for _ in range(12):
            deaf = deaf_clients.enter_context(cluster.connect(0))
            # More than the kernel's buffers take.
            for _ in range(30):
                deaf.send(request)
        wait_until(lambda: batches_fetched() == CROWDED_BYTES // 30_000, "a small reply", 20)
    wait_until(lambda: batches_fetched() == 100, "a full reply")


@pytest.mark.parametrize(
    ("size", "most"),
    [(10, MAX_READS), (30_000, MAX_COPIED_BYTES // 30_000 + 1), (40_000, MAX_FILES)],
    ids=["reads", "copies", "files"],
)
def test_one_fetch_brings_only_so_much(partition, size, most):
    partition.produce(batch_of(bytes(size)))
    request = repeated_fetch(partition, 3 * MAX_READS)

    def brings_the_most():
        results = partition.client.call(request).responses[0].partitions
        filled = sum(bool(result.records) for result in results)
        assert filled <= most
        return filled >= most - 1

    wait_until(brings_the_most, "a full reply")


def test_large_waiting_fetches_are_answered_early_to_make_room(connect, partition):
    request = repeated_fetch(partition, 40_000, min_bytes=1, max_wait_ms=500_000)
    clients = [connect() for _ in range(4)]
    for client in clients:
        client.send(request)
    answered, _, _ = select.select([client.socket for client in clients], [], [], 30)
    first = next(client for client in clients if client.socket in answered)
    assert first.receive().responses[0].partitions[0].high_watermark == 0


def test_a_request_of_many_costly_batches_shares_the_loop_and_keeps_its_place(connect, partition):
    seen, writer = watch(partition), connect()
    writer.send(repeated_produce(partition, BOMB, 30))
    writer.send(partition.produce_request(batch_of(b"last")))
    assert seen() < 30
    results = writer.receive().responses[0].partition_responses
    assert [result.base_offset for result in results] == list(range(30))
    assert writer.receive().responses[0].partition_responses[0].base_offset == 30


def test_a_fast_pipeline_shares_the_loop_and_is_handled_though_the_client_left(connect, partition):
    seen, writer = watch(partition), connect()
    # A refused request, to grow the connection's buffer.
    writer.call(partition.produce_request(bytes(500_000)))
    writer.send_bytes(request_bytes(partition.produce_request(BOMB, acks=0), 12, 1, None) * 30)
    writer.close()
    assert seen() < 30
    wait_until(lambda: partition.offset_at(-1).offset == 30, "every write")


def test_many_costly_connections_share_the_loop(cluster, connect, partition):
    seen, writers = watch(partition), [connect() for _ in range(30)]
    for writer in writers:
        writer.call(ApiVersionsRequest())
    cluster.pause(0)
    for writer in writers:
        writer.send(partition.produce_request(BOMB))
    cluster.resume(0)
    assert seen() < 30
    assert not any(w.receive().responses[0].partition_responses[0].error_code for w in writers)


def test_a_batch_that_expands_too_far_is_refused(partition):
    batch = batch_of(bytes(65 * MIB), compression=Compression.ZSTD)
    assert partition.produce(batch).error_code == ErrorCode.MESSAGE_TOO_LARGE


def test_a_request_of_too_many_items_is_refused(connect, partition):
    request, client = partition.fetch_request(0), connect()
    request.topics = [FetchTopic()] * (MAX_REQUEST_ITEMS + 1)
    client.send(request)
    assert client.is_hung_up_on()


@pytest.mark.parametrize(("size", "key"), [(LARGEST_REQUEST, 0), (MAX_PLAIN_REQUEST, 3)])
def test_a_request_that_is_too_large_is_refused_at_its_first_bytes(connect, size, key):
    client = connect()
    client.send_bytes(opening(size + 1, key))
    assert client.is_hung_up_on()


def test_a_partition_that_is_named_twice_is_not_searched(partition):
    partition.produce(batch_of(b"a"))
    request = list_offsets_request(partition.name, 0, 5)
    request.topics[0].partitions *= 3
    errors = [result.error_code for result in partition.client.call(request).topics[0].partitions]
    assert errors == [ErrorCode.INVALID_REQUEST]


def test_metadata_for_very_many_topics_creates_only_some(cluster, topic):
    asked = [MetadataRequestTopic(name=f"{topic[-8:]}.{number}") for number in range(20_000)]
    topics = cluster.call(MetadataRequest(topics=asked, allow_auto_topic_creation=True)).topics
    assert {each.error_code for each in topics[MAX_CREATIONS:]} == {ErrorCode.LEADER_NOT_AVAILABLE}
    wait_until(lambda: cluster.metadata(asked[MAX_CREATIONS - 1].name).topics[0].partitions, "one")
    assert not cluster.metadata(asked[MAX_CREATIONS].name).topics[0].partitions


def test_only_so_many_resources_are_described_in_detail(cluster):
    resources = [
        DescribeConfigsResource(resource_type=Resource.TOPIC, resource_name=f"absent-{number}")
        for number in range(MAX_DETAILED + 1)
    ]
    *_, within, beyond = cluster.call(
        DescribeConfigsRequest(resources=resources, include_synonyms=True)
    ).results
    assert within.error_code == ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
    assert beyond.error_code == ErrorCode.INVALID_REQUEST


def test_deadlines_connections_and_the_disk_watermark(tmp_path):
    with one_broker(
        tmp_path,
        request_receive_timeout_ms=100,
        max_connections=8,
        log_dir_min_free_bytes=1 << 60,
    ) as cluster:
        cluster.start_all()
        with cluster.connect(0) as quiet, cluster.connect(0) as dawdler:
            dawdler.send_bytes(opening(100))
            assert dawdler.is_hung_up_on()
            wait_for_log(cluster, "request.receive.timeout.ms")

            request = produce_request("t", cluster.create_topic("t"), {0: batch_of(b"a")})

            def is_refused():
                result = quiet.call(request).responses[0].partition_responses[0]
                return result.error_code == ErrorCode.KAFKA_STORAGE_ERROR

            wait_until(is_refused, "the disk to count as full")
            with ExitStack() as clients:
                crowd = [clients.enter_context(cluster.connect(0)) for _ in range(8)]
                assert crowd[-1].is_hung_up_on()
            assert quiet.call(ApiVersionsRequest()).error_code == 0
