"""What is not a request costs its own connection, and strangers get nothing on the peer port."""

import asyncio
import random
import struct

import pytest

from streamcluster_broker.net.handshake import Credentials, dial
from streamcluster_broker.net.stream import Hello
from streamcluster_wire.apis import API_BY_KEY
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.frames import read_response, request_bytes
from streamcluster_wire.messages.cluster import ApiVersionsRequest, MetadataRequest
from tests.harness.cluster import wait_until
from tests.harness.raw import RawClient
from tests.harness.requests import batch_of, list_offsets_request


def frame(key, version, body=b""):
    header = struct.pack(">hhih", key, version, 1, -1)
    return struct.pack(">i", len(header) + len(body)) + header + body


@pytest.mark.parametrize(
    "garbage",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        struct.pack(">i", -1) + bytes(8),
        struct.pack(">i", 2**31 - 1) + bytes(8),
        bytes(8),
        frame(9999, 0),
        frame(3, 99),
        frame(1, 0),
        frame(0, 3, struct.pack(">hhiI", -1, 1, 0, 2**31 - 1)),
        frame(3, 1, b"\0\0\0\1\0\2\xff\xfe"),
    ],
    ids=["http", "negative", "huge", "empty", "key", "new", "old", "count", "not utf-8"],
)
def test_garbage_closes_only_its_connection(cluster, garbage):
    with cluster.connect(0) as bystander, cluster.connect(0) as culprit:
        culprit.send_bytes(garbage)
        assert culprit.is_hung_up_on()
        assert bystander.call(MetadataRequest()).brokers


def test_a_request_may_arrive_a_byte_at_a_time(cluster):
    with cluster.connect(0) as client:
        for byte in request_bytes(MetadataRequest(), 12, 7, "slow"):
            client.send_bytes(bytes([byte]))
        assert read_response(API_BY_KEY[3], 12, memoryview(client.receive_frame()))[0] == 7


def test_a_too_new_api_versions_gets_our_range_and_may_try_again(cluster):
    with cluster.connect(0) as client:
        client.send_bytes(frame(18, 99, b"\0anything"))
        _, answer = read_response(API_BY_KEY[18], 0, memoryview(client.receive_frame()))
        assert answer.error_code == ErrorCode.UNSUPPORTED_VERSION
        assert client.call(ApiVersionsRequest(), answer.api_keys[0].max_version).error_code == 0


def test_all_that_is_advertised_is_answered(cluster):
    with cluster.connect(0) as client:
        for offer in client.call(ApiVersionsRequest()).api_keys:
            api = API_BY_KEY[offer.api_key]
            for version in range(offer.min_version, offer.max_version + 1):
                request = api.request(acks=1) if api.name == "Produce" else api.request()
                assert isinstance(client.call(request, version), api.response)


def test_mutated_requests_leave_the_broker_serving(cluster, partition):
    """The cluster's own clean-up also fails on any traceback that these cause."""
    partition.produce(batch_of(b"a"))
    samples = [
        request_bytes(request, version, 1, "fuzz")
        for request, versions in (
            (partition.produce_request(batch_of(b"x" * 20, compression=2), acks=1), (3, 13)),
            (partition.fetch_request(0), (4, 18)),
            (list_offsets_request(partition.name, 0, 5), (1, 11)),
        )
        for version in versions
    ]
    chance = random.Random(1)
    for _ in range(1500):
        data = bytearray(chance.choice(samples))
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(8, len(data))] = chance.choice((0, 1, 127, 128, 255))
        with cluster.connect(partition.node) as client:
            client.send_bytes(data)
    assert partition.produce(batch_of(b"b")).error_code == 0


def test_the_peer_port_admits_only_holders_of_the_key(cluster):
    port, hello = cluster.settings[0].peer_port, Hello(source=7, target=0)
    asyncio.run(dial("127.0.0.1", port, Credentials(cluster.key), hello))[0].close()
    with pytest.raises(ConnectionError):
        asyncio.run(dial("127.0.0.1", port, Credentials(b"another cluster's key"), hello))
    wait_until(lambda: "refusing 127.0.0.1 on the peer port" in cluster.log(0), "the refusal")
    with RawClient(f"127.0.0.1:{port}") as stranger:
        stranger.send_bytes(bytes(100))
        assert stranger.is_hung_up_on()


def test_a_broker_at_another_brokers_old_address_refuses_its_calls(cluster):
    with pytest.raises(ConnectionError):
        asyncio.run(
            dial("127.0.0.1", cluster.settings[0].peer_port, Credentials(cluster.key), Hello(7, 1))
        )
