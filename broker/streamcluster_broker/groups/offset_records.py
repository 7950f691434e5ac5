"""Committed offsets as records in Kafka's format, so that Kafka's formatters read them."""

import struct

from msgspec import Struct

from streamcluster_broker.groups.fields import (
    INT16,
    INT32,
    INT64,
    Reader,
    UnreadableError,
    string,
    tagged,
    varint,
)
from streamcluster_wire.message import NO_UUID

_OFFSET_KEY_VERSIONS = (0, 1)
_OFFSET_VALUE_VERSION = 4
_TOPIC_ID_TAG = 0
# Our own tag, which Kafka skips. Its formats hold an expiry time or a topic id, never both.
_EXPIRY_TAG = 10_000
_OFFSET_HEAD = struct.Struct(">hqi")


TopicPartition = tuple[str, int]


class OffsetKey(Struct, frozen=True, gc=False):
    group_id: str
    topic: str
    partition: int


class CommittedOffset(Struct, frozen=True, gc=False):
    offset: int
    leader_epoch: int
    metadata: str
    commit_ms: int
    topic_id: bytes = NO_UUID
    # Set by clients that ask for a retention time of their own.
    expiry_ms: int | None = None


def offset_key(group_id: str, topic: str, partition: int) -> bytes:
    version = INT16.pack(_OFFSET_KEY_VERSIONS[-1])
    return version + string(group_id) + string(topic) + INT32.pack(partition)


def read_offset_key(data: bytes) -> OffsetKey | None:
    """None if the record is of another type."""
    reader = Reader(data)
    if reader.number(INT16) not in _OFFSET_KEY_VERSIONS:
        return None
    return OffsetKey(reader.string(), reader.string(), reader.number(INT32))


def offset_value(committed: CommittedOffset) -> bytes:
    metadata = committed.metadata.encode()
    tags = [tagged(_TOPIC_ID_TAG, committed.topic_id)]
    if committed.expiry_ms is not None:
        tags.append(tagged(_EXPIRY_TAG, INT64.pack(committed.expiry_ms)))
    return b"".join(
        (
            _OFFSET_HEAD.pack(_OFFSET_VALUE_VERSION, committed.offset, committed.leader_epoch),
            varint(len(metadata) + 1),
            metadata,
            INT64.pack(committed.commit_ms),
            varint(len(tags)),
            *tags,
        )
    )


def read_offset_value(data: bytes) -> CommittedOffset:
    reader = Reader(data)
    version, offset, leader_epoch = reader.fields(_OFFSET_HEAD)
    if version != _OFFSET_VALUE_VERSION:
        raise UnreadableError(f"offset format {version} is unknown")
    metadata = reader.text(reader.varint() - 1)
    commit_ms = reader.number(INT64)
    tags = {reader.varint(): reader.take(reader.varint()) for _ in range(reader.varint())}
    expiry_ms = Reader(tags[_EXPIRY_TAG]).number(INT64) if _EXPIRY_TAG in tags else None
    topic_id = tags.get(_TOPIC_ID_TAG, NO_UUID)
    return CommittedOffset(offset, leader_epoch, metadata, commit_ms, topic_id, expiry_ms)
