import pytest

from streamcluster_wire.codec import decoder, encoder
from streamcluster_wire.encoding import SMALL_RECORDS
from streamcluster_wire.message import Int16, Int32, Message
from streamcluster_wire.messages.cluster import MetadataRequest
from streamcluster_wire.messages.fetch import FetchableTopicResponse, FetchResponse, PartitionData
from streamcluster_wire.messages.groups import (
    HeartbeatRequest,
    JoinGroupResponse,
    SyncGroupResponse,
)
from streamcluster_wire.messages.produce import (
    LeaderIdAndEpoch,
    PartitionProduceData,
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
    TopicProduceData,
    TopicProduceResponse,
)
from streamcluster_wire.messages.topics import CreatableTopicResult, CreateTopicsResponse
from tests.wire.samples import decode, each_message, encode, sample


def produce(records):
    partition = PartitionProduceData(records=records)
    return ProduceRequest(topic_data=[TopicProduceData(name="t", partition_data=[partition])])


def fetched(*records):
    partitions = [PartitionData(records=each) for each in records]
    return FetchResponse(responses=[FetchableTopicResponse(topic="t", partitions=partitions)])


@each_message
def test_round_trip(cls, versions):
    for version in versions:
        with_nulls = [sample(cls, version, seed, nulls=True) for seed in range(5)]
        for message in [cls(), sample(cls, version), *with_nulls]:
            assert decode(cls, version, encode(message, version)) == message


@each_message
def test_bytes_before_and_after_a_message_are_ignored(cls, versions):
    message = sample(cls, versions[-1])
    data = b"head" + encode(message, versions[-1]) + b"\xfftail"
    assert decoder(cls, versions[-1])(memoryview(data), 4) == message


def test_a_field_that_a_version_lacks_is_skipped_and_read_as_its_default():
    message = HeartbeatRequest(group_id="g", generation_id=7, group_instance_id="static")
    assert encode(message, 2) == b"\0\1g\0\0\0\7\0\0"
    assert decode(HeartbeatRequest, 2, encode(message, 2)).group_instance_id is None


def test_decoded_messages_share_no_lists():
    data = encode(ProduceResponse(), 10)
    decode(ProduceResponse, 10, data).node_endpoints.append("mine")
    assert decode(ProduceResponse, 10, data).node_endpoints == []


def test_none_is_sent_as_empty_where_a_version_has_no_null():
    message = JoinGroupResponse(protocol_name=None)
    names = [decode(JoinGroupResponse, v, encode(message, v)).protocol_name for v in (5, 6, 7)]
    assert names == ["", "", None]
    assert encode(MetadataRequest(topics=None), 0) == bytes(4)
    assert encode(MetadataRequest(topics=None), 1) == b"\xff" * 4


@pytest.mark.parametrize("version", [7, 12])
@pytest.mark.parametrize("size", [0, 126, 127, 128, 16382, 16383, 16384, 2**21 - 2, 2**21 - 1])
def test_records_decode_to_a_slice_of_the_request(version, size):
    data = bytearray(encode(produce(b"r" * size), version))
    records = decode(ProduceRequest, version, data).topic_data[0].partition_data[0].records
    assert records == b"r" * size
    assert records.obj is data
    assert not records.readonly


def test_other_bytes_outlive_the_request():
    data = bytearray(encode(SyncGroupResponse(assignment=b"mine"), 5))
    message = decode(SyncGroupResponse, 5, data)
    data[:] = bytes(len(data))
    assert message.assignment == b"mine"


class FileRegion:
    def __len__(self):
        return 300


@pytest.mark.parametrize("version", [11, 18])
def test_only_small_bytes_are_copied_into_a_response(version):
    region, view, large = FileRegion(), memoryview(b"view"), bytes(SMALL_RECORDS + 1)
    chunks = encoder(FetchResponse, version)(fetched(region, b"small", view, large))
    assert [id(chunk) for chunk in chunks[1::2]] == [id(region), id(view), id(large)]
    assert all(type(chunk) is bytes and chunk for chunk in chunks[::2])
    chunks[1] = b"f" * 300
    partitions = decode(FetchResponse, version, b"".join(chunks)).responses[0].partitions
    assert [each.records for each in partitions] == [b"f" * 300, b"small", b"view", large]


def test_a_partition_with_nothing_to_fetch_has_empty_records_not_null():
    message = FetchResponse(responses=[FetchableTopicResponse(partitions=[PartitionData()])])
    assert encode(message, 11).endswith(b"\xff\xff\xff\xff" + bytes(4))


def test_a_tagged_field_is_sent_only_when_it_differs_from_its_default():
    def encoded(**fields):
        topic = TopicProduceResponse(partition_responses=[PartitionProduceResponse(**fields)])
        return encode(ProduceResponse(responses=[topic]), 10)

    assert encoded(current_leader=LeaderIdAndEpoch()) == encoded()
    moved = encoded(current_leader=LeaderIdAndEpoch(leader_id=2, leader_epoch=9))
    assert b"\1\0\x09" + b"\0\0\0\2\0\0\0\x09\0" in moved


def test_unknown_tagged_fields_are_skipped():
    message = HeartbeatRequest(group_id="g")
    data = encode(message, 4)[:-1] + b"\2" + b"\5\3abc" + b"\xc8\1\0"
    assert decode(HeartbeatRequest, 4, data) == message


@pytest.mark.parametrize("version", [4, 7])
@pytest.mark.parametrize(
    ("text", "sent"),
    [("x" * 32767, "x" * 32767), ("水" * 20000, "水" * 10922), ("a\udcffb", "a?b")],
    ids=["longest", "too long", "lone surrogate"],
)
def test_a_response_can_quote_any_text(version, text, sent):
    data = encode(CreateTopicsResponse(topics=[CreatableTopicResult(error_message=text)]), version)
    assert decode(CreateTopicsResponse, version, data).topics[0].error_message == sent


def test_a_request_is_never_cut_short_silently():
    with pytest.raises(ValueError, match="32768 bytes is over the limit"):
        encode(HeartbeatRequest(group_id="x" * 32768), 4)


def test_a_message_outside_any_api_uses_the_plain_encoding():
    class Payload(Message):
        version: Int16 = 0
        partitions: list[Int32] | None = None

    assert encode(Payload(version=1, partitions=[5]), 20) == b"\0\1\0\0\0\1\0\0\0\5"
