"""The records of the offsets topic in Kafka's format, so that Kafka's formatters read them."""

import struct
from typing import Any

from msgspec import Struct

from streamcluster_wire.message import NO_UUID

_OFFSET_KEY_VERSIONS = (0, 1)
_GROUP_KEY_VERSION = 2
_OFFSET_VALUE_VERSION = 4
_GROUP_VALUE_VERSION = 3
_TOPIC_ID_TAG = 0
# Our own tag, which Kafka skips. Its formats hold an expiry time or a topic id, never both.
_EXPIRY_TAG = 10_000

_INT16 = struct.Struct(">h")
_INT32 = struct.Struct(">i")
_INT64 = struct.Struct(">q")
_OFFSET_HEAD = struct.Struct(">hqi")


class UnreadableError(Exception):
    """The bytes are not in a format that this version knows."""


class OffsetKey(Struct, frozen=True, gc=False):
    group_id: str
    topic: str
    partition: int


class GroupKey(Struct, frozen=True, gc=False):
    group_id: str


class CommittedOffset(Struct, frozen=True, gc=False):
    offset: int
    leader_epoch: int
    metadata: str
    commit_ms: int
    topic_id: bytes = NO_UUID
    # Set by clients that ask for a retention time of their own.
    expiry_ms: int | None = None


class MemberRecord(Struct, frozen=True, kw_only=True):
    member_id: str
    instance_id: str | None
    client_id: str
    client_host: str
    rebalance_timeout_ms: int
    session_timeout_ms: int
    subscription: bytes
    assignment: bytes


class GroupRecord(Struct, frozen=True, kw_only=True):
    protocol_type: str
    generation: int
    protocol: str | None
    leader: str | None
    state_since_ms: int
    members: tuple[MemberRecord, ...]


def _string(text: str | None) -> bytes:
    if text is None:
        return _INT16.pack(-1)
    data = text.encode()
    return _INT16.pack(len(data)) + data


def _blob(data: bytes) -> bytes:
    return _INT32.pack(len(data)) + data


def _varint(number: int) -> bytes:
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number)
    return bytes(out)


def _tagged(tag: int, data: bytes) -> bytes:
    return _varint(tag) + _varint(len(data)) + data


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def take(self, count: int) -> bytes:
        end = self._position + count
        if count < 0 or end > len(self._data):
            raise UnreadableError("a field runs past the end of the record")
        data = self._data[self._position : end]
        self._position = end
        return data

    def fields(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.take(layout.size))

    def number(self, layout: struct.Struct) -> int:
        return int(self.fields(layout)[0])

    def varint(self) -> int:
        number = 0
        for shift in range(0, 35, 7):
            byte = self.take(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise UnreadableError("a varint is too long")

    def text(self, length: int) -> str:
        try:
            return self.take(length).decode()
        except UnicodeDecodeError:
            raise UnreadableError("a string is not UTF-8") from None

    def string(self) -> str:
        return self.text(self.number(_INT16))

    def nullable_string(self) -> str | None:
        length = self.number(_INT16)
        return None if length < 0 else self.text(length)

    def blob(self) -> bytes:
        return self.take(self.number(_INT32))


def offset_key(group_id: str, topic: str, partition: int) -> bytes:
    version = _INT16.pack(_OFFSET_KEY_VERSIONS[-1])
    return version + _string(group_id) + _string(topic) + _INT32.pack(partition)


def group_key(group_id: str) -> bytes:
    return _INT16.pack(_GROUP_KEY_VERSION) + _string(group_id)


def read_key(data: bytes) -> OffsetKey | GroupKey:
    reader = _Reader(data)
    kind = reader.number(_INT16)
    if kind in _OFFSET_KEY_VERSIONS:
        return OffsetKey(reader.string(), reader.string(), reader.number(_INT32))
    if kind == _GROUP_KEY_VERSION:
        return GroupKey(reader.string())
    raise UnreadableError(f"record type {kind} is unknown")


def offset_value(committed: CommittedOffset) -> bytes:
    metadata = committed.metadata.encode()
    tags = [_tagged(_TOPIC_ID_TAG, committed.topic_id)]
    if committed.expiry_ms is not None:
        tags.append(_tagged(_EXPIRY_TAG, _INT64.pack(committed.expiry_ms)))
    return b"".join(
        (
            _OFFSET_HEAD.pack(_OFFSET_VALUE_VERSION, committed.offset, committed.leader_epoch),
            _varint(len(metadata) + 1),
            metadata,
            _INT64.pack(committed.commit_ms),
            _varint(len(tags)),
            *tags,
        )
    )


def read_offset_value(data: bytes) -> CommittedOffset:
    reader = _Reader(data)
    version, offset, leader_epoch = reader.fields(_OFFSET_HEAD)
    if version != _OFFSET_VALUE_VERSION:
        raise UnreadableError(f"offset format {version} is unknown")
    metadata = reader.text(reader.varint() - 1)
    commit_ms = reader.number(_INT64)
    tags = {reader.varint(): reader.take(reader.varint()) for _ in range(reader.varint())}
    expiry_ms = _Reader(tags[_EXPIRY_TAG]).number(_INT64) if _EXPIRY_TAG in tags else None
    topic_id = tags.get(_TOPIC_ID_TAG, NO_UUID)
    return CommittedOffset(offset, leader_epoch, metadata, commit_ms, topic_id, expiry_ms)


def group_value(group: GroupRecord) -> bytes:
    parts = [
        _INT16.pack(_GROUP_VALUE_VERSION),
        _string(group.protocol_type),
        _INT32.pack(group.generation),
        _string(group.protocol),
        _string(group.leader),
        _INT64.pack(group.state_since_ms),
        _INT32.pack(len(group.members)),
    ]
    for member in group.members:
        parts += (
            _string(member.member_id),
            _string(member.instance_id),
            _string(member.client_id),
            _string(member.client_host),
            _INT32.pack(member.rebalance_timeout_ms),
            _INT32.pack(member.session_timeout_ms),
            _blob(member.subscription),
            _blob(member.assignment),
        )
    return b"".join(parts)


def _read_member(reader: _Reader) -> MemberRecord:
    return MemberRecord(
        member_id=reader.string(),
        instance_id=reader.nullable_string(),
        client_id=reader.string(),
        client_host=reader.string(),
        rebalance_timeout_ms=reader.number(_INT32),
        session_timeout_ms=reader.number(_INT32),
        subscription=reader.blob(),
        assignment=reader.blob(),
    )


def read_group_value(data: bytes) -> GroupRecord:
    reader = _Reader(data)
    version = reader.number(_INT16)
    if version != _GROUP_VALUE_VERSION:
        raise UnreadableError(f"group format {version} is unknown")
    return GroupRecord(
        protocol_type=reader.string(),
        generation=reader.number(_INT32),
        protocol=reader.nullable_string(),
        leader=reader.nullable_string(),
        state_since_ms=reader.number(_INT64),
        members=tuple(_read_member(reader) for _ in range(reader.number(_INT32))),
    )


def read_subscription(data: bytes) -> list[str]:
    """The topics in a consumer's member data. Every version of it begins the same way."""
    reader = _Reader(data)
    reader.number(_INT16)
    return [reader.string() for _ in range(reader.number(_INT32))]
