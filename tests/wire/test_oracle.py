"""kafka-python, which shares no code with us, agrees on every field of every frame."""

import uuid

import msgspec
import pytest
from kafka.protocol import admin, consumer, metadata, producer, sasl

from streamcluster_wire.apis import API_BY_REQUEST, API_BY_RESPONSE
from streamcluster_wire.frames import (
    read_request_header,
    read_response,
    request_bytes,
    response_chunks,
)
from streamcluster_wire.message import NO_UUID, OPERATIONS_OMITTED, FrozenMessage
from streamcluster_wire.messages.cluster import ApiVersionsResponse
from tests.wire.samples import decode, each_message, sample

THEIRS = vars(admin) | vars(consumer) | vars(metadata) | vars(producer) | vars(sasl)


def assert_same(ours, theirs):
    if isinstance(ours, FrozenMessage) and theirs is None:
        assert ours == type(ours)()
    elif isinstance(ours, msgspec.Struct):
        for name in ours.__struct_fields__:
            # It lacks the fields that are newer than itself.
            if name in theirs.fields:
                assert_same(getattr(ours, name), getattr(theirs, name))
    elif isinstance(ours, list):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, uuid.UUID):
        assert ours == theirs.bytes
    elif isinstance(theirs, set):
        assert ours % 2**32 == sum(1 << bit for bit in theirs)
    elif theirs is None:
        assert ours in (None, NO_UUID, OPERATIONS_OMITTED)
    else:
        assert ours == theirs


@each_message
def test_kafka_python_reads_what_we_write_and_we_what_it_writes(cls, versions):
    if cls.__name__.startswith("ConsumerGroup"):
        pytest.skip("kafka-python lacks the consumer protocol; tests/differential asks Kafka")
    oracle = THEIRS[cls.__name__]
    api = API_BY_REQUEST.get(cls) or API_BY_RESPONSE[cls]
    for version in range(versions[0], min(versions[-1], oracle.max_version) + 1):
        for message in (sample(cls, version), sample(cls, version, 1, nulls=True)):
            if cls is ApiVersionsResponse:
                message.error_code = 0  # After an error it reads the rest as version 0.
            if cls is api.request:
                frame = request_bytes(message, version, 41, "client")
            else:
                frame = b"".join(response_chunks(api, version, 41, message))
            theirs = oracle.decode(frame, version=version, header=True, framed=True)
            assert theirs.header.correlation_id == 41
            assert_same(message, theirs)

            view = memoryview(theirs.encode(header=True))
            if cls is api.request:
                *header, body = read_request_header(view)
                assert header == [api.key, version, 41, "client"]
                assert decode(cls, version, view[body:]) == message
            else:
                assert read_response(api, version, view) == (41, message)
