"""Batches made without our own builder: by kafka-python, or byte by byte."""

import struct

import pytest
from crc32c import crc32c
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.util import encode_varint

from streamcluster_wire.compression import Compression

each_codec = pytest.mark.parametrize("codec", Compression, ids=lambda codec: codec.name.lower())


def their_batch(records, codec=0, producer=(-1, -1, -1)):
    """From (timestamp, key, value). Every record has headers, and is worth compressing."""
    builder = DefaultRecordBatchBuilder(2, codec, False, *producer, batch_size=2**30)
    for offset, (timestamp, key, value) in enumerate(records):
        builder.append(offset, timestamp, key, value, [("trace", b"t" * 200), ("empty", None)])
    batch = builder.build()
    assert DefaultRecordBatch(batch).compression_type == codec
    return batch


def their_reading(batch):
    reader = DefaultRecordBatch(bytes(batch))
    assert reader.validate_crc()
    return [(each.offset, each.timestamp, each.key, each.value) for each in reader]


def zigzag(value):
    encoded = bytearray()
    encode_varint(value, encoded.append)
    return bytes(encoded)


def sized(data):
    return zigzag(-1) if data is None else zigzag(len(data)) + data


def raw_record(delta=0, key=b"k", value=b"v", headers=b"\0"):
    return sized(b"\0\0" + zigzag(delta) + sized(key) + sized(value) + headers)


def raw_batch(payload, count=1, *, span=None, attributes=0, newest=5, producer=(-1, -1, -1)):
    last_delta = (count if span is None else span) - 1
    fields = (0, 0, -1, 2, 0, attributes, last_delta, 5, newest, *producer, count)
    return resealed(struct.pack(">qiibIhiqqqhii", *fields) + bytes(payload))


def resealed(batch):
    """With a true length and checksum, whatever else is wrong."""
    batch = bytearray(batch)
    batch[8:12] = (len(batch) - 12).to_bytes(4)
    batch[17:21] = crc32c(batch[21:]).to_bytes(4)
    return batch


def patched(batch, position, data):
    return batch[:position] + data + batch[position + len(data) :]
