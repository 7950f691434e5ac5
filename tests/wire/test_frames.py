import pytest

from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.frames import (
    read_request_header,
    read_response,
    request_bytes,
    response_chunks,
)
from streamcluster_wire.messages.cluster import ApiVersionsRequest, ApiVersionsResponse
from streamcluster_wire.messages.fetch import (
    FetchableTopicResponse,
    FetchRequest,
    FetchResponse,
    PartitionData,
)
from streamcluster_wire.messages.groups import HeartbeatRequest, HeartbeatResponse
from tests.wire.samples import encode

HEARTBEAT_V4 = b"\0\x0c\0\4\0\0\0\x09"


@pytest.mark.parametrize(("client_id", "read"), [("é", "é"), ("", ""), (None, "")])
@pytest.mark.parametrize("version", [3, 4])
def test_request_header(version, client_id, read):
    message = HeartbeatRequest(group_id="g")
    frame = request_bytes(message, version, -5, client_id)
    assert int.from_bytes(frame[:4]) == len(frame) - 4
    *header, body = read_request_header(memoryview(frame)[4:])
    assert header == [12, version, -5, read]
    assert frame[4 + body :] == encode(message, version)


def test_tagged_fields_in_headers_are_skipped():
    tags = b"\1\7\3abc"
    assert read_request_header(memoryview(HEARTBEAT_V4 + b"\0\0" + tags + b"body"))[4] == 16
    response = HeartbeatResponse(error_code=27)
    frame = memoryview(b"\0\0\0\x09" + tags + encode(response, 4))
    assert read_response(API_BY_REQUEST[HeartbeatRequest], 4, frame) == (9, response)


@pytest.mark.parametrize(("key", "version"), [(18, 99), (999, 0)])
def test_the_header_of_an_unknown_request_is_read_so_that_it_can_be_answered(key, version):
    frame = key.to_bytes(2) + version.to_bytes(2) + b"\0\0\0\7\0\1c"
    assert read_request_header(memoryview(frame))[:4] == (key, version, 7, "c")


@pytest.mark.parametrize(
    ("frame", "reason"),
    [
        (b"", "cut off"),
        (HEARTBEAT_V4 + b"\0", "cut off"),
        (HEARTBEAT_V4 + b"\0\5abcd", "cut off"),
        (HEARTBEAT_V4 + b"\0\1a", "cut off"),
        (HEARTBEAT_V4 + b"\xff\xfe\0", "length -2"),
        (HEARTBEAT_V4 + b"\0\1\xff\0", "UTF-8"),
        (HEARTBEAT_V4 + b"\0\0\1\0\5", "length 5"),
    ],
)
def test_bad_request_headers(frame, reason):
    with pytest.raises(MalformedError, match=reason):
        read_request_header(memoryview(frame))


@pytest.mark.parametrize("version", range(6))
def test_an_api_versions_response_never_has_a_tagged_header(version):
    api, response = API_BY_REQUEST[ApiVersionsRequest], ApiVersionsResponse(error_code=35)
    (frame,) = response_chunks(api, version, 7, response)
    assert frame[4:10] == b"\0\0\0\7\0\x23"
    assert read_response(api, version, memoryview(frame)[4:]) == (7, response)


@pytest.mark.parametrize("version", [11, 12])
def test_the_frame_length_counts_records_that_pass_through(version):
    api, records = API_BY_REQUEST[FetchRequest], memoryview(b"r" * 1000)
    topic = FetchableTopicResponse(partitions=[PartitionData(records=records)])
    response = FetchResponse(responses=[topic])
    chunks = response_chunks(api, version, -1, response)
    assert chunks[1] is records
    frame = b"".join(chunks)
    assert int.from_bytes(frame[:4]) == len(frame) - 4
    assert read_response(api, version, memoryview(frame)[4:]) == (-1, response)


def test_a_response_too_large_for_its_length_field_is_refused():
    topic = FetchableTopicResponse(partitions=[PartitionData(records=range(2**30))] * 2)
    with pytest.raises(ValueError, match="does not fit"):
        response_chunks(API_BY_REQUEST[FetchRequest], 12, 1, FetchResponse(responses=[topic]))
