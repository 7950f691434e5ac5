"""Whatever a peer sends, a decoder gives a message or `MalformedError`."""

import contextlib
import struct
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.codec import decoder
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.frames import read_request_header, read_response
from streamcluster_wire.messages.cluster import MetadataRequest
from streamcluster_wire.messages.commits import OffsetFetchRequest, OffsetFetchRequestTopic
from streamcluster_wire.messages.fetch import FetchRequest
from streamcluster_wire.messages.groups import DeleteGroupsRequest, HeartbeatRequest
from streamcluster_wire.messages.produce import ProduceRequest, ProduceResponse
from streamcluster_wire.primitives import MAX_REQUEST_ITEMS, varint
from tests.wire.fuzzing import damaged, fuzz
from tests.wire.samples import KINDS, decode, each_message, encode, sample

FETCH_WITHOUT_TAGS = encode(FetchRequest(), 15)[:-1]
MALFORMED = {
    "four billion topics": (ProduceRequest, 3, b"\xff\xff\0\1\0\0\0\0\xff\xff\xff\xf0", "length"),
    "two billion topics": (ProduceRequest, 3, b"\xff\xff\0\1\0\0\0\0\x7f\xff\xff\xff", "count"),
    "compact count": (DeleteGroupsRequest, 2, b"\xff\xff\xff\xff\x0f", "count"),
    "null array": (MetadataRequest, 0, b"\xff\xff\xff\xff", "length -1"),
    "negative nullable array": (MetadataRequest, 1, b"\xff\xff\xff\xfe", "length -2"),
    "null string": (HeartbeatRequest, 0, b"\xff\xff" + bytes(6), "length -1"),
    "null compact string": (HeartbeatRequest, 4, bytes(8), "length -1"),
    "negative nullable string": (ProduceRequest, 3, b"\xff\xfe" + bytes(10), "length -2"),
    "long string": (HeartbeatRequest, 4, varint(32769) + b"x" * 40000, "length 32768"),
    "not UTF-8": (HeartbeatRequest, 0, b"\0\1\xff" + bytes(6), "UTF-8"),
    "six-byte varint": (DeleteGroupsRequest, 2, b"\x81\x80\x80\x80\x80\0\0", "varint"),
    "33-bit varint": (DeleteGroupsRequest, 2, b"\x81\x80\x80\x80\x10\0", "varint"),
    "many tags": (DeleteGroupsRequest, 2, b"\1\xff\xff\xff\x7f", "count"),
    "long tag": (DeleteGroupsRequest, 2, b"\1\1\0\x09abc", "length 9"),
    "value past its tag": (FetchRequest, 15, FETCH_WITHOUT_TAGS + b"\1\0\2\4abc", "cut off"),
}


@pytest.mark.parametrize(("cls", "version", "data", "reason"), MALFORMED.values(), ids=MALFORMED)
def test_refused_with_a_reason(cls, version, data, reason):
    with pytest.raises(MalformedError, match=reason):
        decode(cls, version, data)


def test_an_unsupported_version_is_the_peers_fault():
    with pytest.raises(MalformedError, match="Fetch has versions 4 to 18, not 3"):
        decoder(FetchRequest, 3)


@each_message
def test_every_truncation_is_refused(cls, versions):
    for version in (versions[0], versions[-1]):
        data = memoryview(encode(sample(cls, version, nulls=True), version))
        for size in range(len(data)):
            with pytest.raises(MalformedError, match=r"cut off|count|length|UTF-8"):
                decode(cls, version, data[:size])


def test_too_many_items_are_refused_before_any_is_built():
    count = MAX_REQUEST_ITEMS + 1
    data = varint(count + 1) + b"\1" * count + b"\0"
    read = decoder(DeleteGroupsRequest, 2)
    tracemalloc.start()
    try:
        with pytest.raises(MalformedError, match=f"at most {MAX_REQUEST_ITEMS} items"):
            read(memoryview(data), 0)
        assert tracemalloc.get_traced_memory()[1] < count // 10
    finally:
        tracemalloc.stop()


def test_the_item_limit_is_for_the_whole_message():
    def request(partitions):
        topic = OffsetFetchRequestTopic(partition_indexes=[0] * partitions)
        return OffsetFetchRequest(topics=[topic, topic])

    largest = request(MAX_REQUEST_ITEMS // 2 - 1)
    assert decode(OffsetFetchRequest, 5, encode(largest, 5)) == largest
    with pytest.raises(MalformedError, match="items in all"):
        decode(OffsetFetchRequest, 5, encode(request(MAX_REQUEST_ITEMS // 2), 5))


def read_or_refuse(cls, version, data):
    try:
        message = decode(cls, version, data)
    except MalformedError:
        return
    assert decode(cls, version, encode(message, version)) == message


@fuzz
@given(st.sampled_from(KINDS), st.integers(0, 9), st.data())
def test_damaged_messages(kind, seed, data):
    whole = encode(sample(*kind, seed, nulls=bool(seed % 2)), kind[1])
    read_or_refuse(*kind, data.draw(damaged(whole)))


@fuzz
@given(st.sampled_from(KINDS), st.binary(max_size=80))
def test_random_bodies(kind, data):
    read_or_refuse(*kind, data)


@fuzz
@given(st.integers(-1, 20), st.integers(-1, 20), st.integers(-3, 8), st.binary(max_size=20))
def test_random_headers(key, version, length, rest):
    frame = memoryview(struct.pack(">hhih", key, version, 1, length) + rest)
    with contextlib.suppress(MalformedError):
        assert 10 <= read_request_header(frame)[4] <= len(frame)
    with contextlib.suppress(MalformedError):
        response = read_response(API_BY_REQUEST[ProduceRequest], 9, memoryview(rest))[1]
        assert isinstance(response, ProduceResponse)
