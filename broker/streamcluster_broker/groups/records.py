"""Classic groups as records in Kafka's format, so that Kafka's formatters read them."""

from msgspec import Struct

from streamcluster_broker.groups.fields import (
    INT16,
    INT32,
    INT64,
    Reader,
    UnreadableError,
    blob,
    string,
)

_GROUP_KEY_VERSION = 2
_GROUP_VALUE_VERSION = 3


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


def group_key(group_id: str) -> bytes:
    return INT16.pack(_GROUP_KEY_VERSION) + string(group_id)


def read_group_key(data: bytes) -> str:
    reader = Reader(data)
    if (kind := reader.number(INT16)) != _GROUP_KEY_VERSION:
        raise UnreadableError(f"record type {kind} is unknown")
    return reader.string()


def group_value(group: GroupRecord) -> bytes:
    parts = [
        INT16.pack(_GROUP_VALUE_VERSION),
        string(group.protocol_type),
        INT32.pack(group.generation),
        string(group.protocol),
        string(group.leader),
        INT64.pack(group.state_since_ms),
        INT32.pack(len(group.members)),
    ]
    for member in group.members:
        parts += (
            string(member.member_id),
            string(member.instance_id),
            string(member.client_id),
            string(member.client_host),
            INT32.pack(member.rebalance_timeout_ms),
            INT32.pack(member.session_timeout_ms),
            blob(member.subscription),
            blob(member.assignment),
        )
    return b"".join(parts)


def _read_member(reader: Reader) -> MemberRecord:
    return MemberRecord(
        member_id=reader.string(),
        instance_id=reader.nullable_string(),
        client_id=reader.string(),
        client_host=reader.string(),
        rebalance_timeout_ms=reader.number(INT32),
        session_timeout_ms=reader.number(INT32),
        subscription=reader.blob(),
        assignment=reader.blob(),
    )


def read_group_value(data: bytes) -> GroupRecord:
    reader = Reader(data)
    version = reader.number(INT16)
    if version != _GROUP_VALUE_VERSION:
        raise UnreadableError(f"group format {version} is unknown")
    return GroupRecord(
        protocol_type=reader.string(),
        generation=reader.number(INT32),
        protocol=reader.nullable_string(),
        leader=reader.nullable_string(),
        state_since_ms=reader.number(INT64),
        members=tuple(_read_member(reader) for _ in range(reader.number(INT32))),
    )


def read_subscription(data: bytes) -> list[str]:
    """The topics in a consumer's member data. Every version of it begins the same way."""
    reader = Reader(data)
    reader.number(INT16)
    return [reader.string() for _ in range(reader.number(INT32))]
