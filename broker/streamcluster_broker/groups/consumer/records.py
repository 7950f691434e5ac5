"""A consumer group's records in the offsets topic, in Kafka's format."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import Annotated, Any

from streamcluster_broker.api.arrival import ANONYMOUS
from streamcluster_broker.groups.consumer.catalog import Place, by_topic
from streamcluster_broker.groups.consumer.member import (
    FIRST_EPOCH,
    ClassicTerms,
    Member,
    Profile,
    Progress,
    Subscription,
)
from streamcluster_broker.groups.fields import INT16, Reader, UnreadableError, string
from streamcluster_broker.groups.writer import Entry
from streamcluster_wire.decoding import generate_decoder
from streamcluster_wire.encoding import generate_encoder
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.layout import lay_out
from streamcluster_wire.message import Int8, Int32, Int64, Message, Tag, Uuid
from streamcluster_wire.messages.consumer_groups import Assignment, TopicPartitions
from streamcluster_wire.messages.groups import JoinGroupRequestProtocol
from streamcluster_wire.primitives import MAX_ITEMS, refuse_string

_VALUE_VERSION = 0


class Kind(IntEnum):
    """The first field of a key."""

    GROUP = 3
    PROFILE = 5
    TARGET_EPOCH = 6
    TARGET = 7
    CURRENT = 8


_KINDS = frozenset(Kind)


class GroupValue(Message):
    epoch: Int32 = FIRST_EPOCH
    topics_hash: Annotated[Int64, Tag(0)] = 0
    # Our own tag, which Kafka skips.
    empty_since_ms: Annotated[Int64, Tag(10_000)] = 0


class TargetEpochValue(Message):
    epoch: Int32 = FIRST_EPOCH
    assigned_ms: Annotated[Int64, Tag(0)] = 0


class _ClassicValue(Message):
    session_timeout_ms: Int32
    protocols: list[JoinGroupRequestProtocol]


class _ProfileValue(Message):
    instance_id: str | None
    rack_id: str | None
    client_id: str
    client_host: str
    names: list[str]
    pattern: str | None
    rebalance_timeout_ms: Int32
    assignor: str | None
    classic: Annotated[_ClassicValue | None, Tag(0)] = None
    # Our own tag. Empty for the anonymous user.
    principal: Annotated[str, Tag(10_000)] = ""


class _Held(Message):
    topic_id: Uuid
    partitions: list[Int32]
    epochs: Annotated[list[Int32] | None, Tag(0)] = None


class _CurrentValue(Message):
    epoch: Int32
    previous_epoch: Int32
    progress: Int8
    assigned: list[_Held]
    revoking: list[_Held]


_VALUES: dict[Kind, type[Message]] = {
    Kind.GROUP: GroupValue,
    Kind.PROFILE: _ProfileValue,
    Kind.TARGET_EPOCH: TargetEpochValue,
    Kind.TARGET: Assignment,
    Kind.CURRENT: _CurrentValue,
}


@cache
def _encoder(cls: type[Message]) -> Callable[[Any], list[Any]]:
    return generate_encoder(cls.__name__, lay_out(cls, _VALUE_VERSION), True, refuse_string)


@cache
def _decoder(cls: type[Message]) -> Callable[[memoryview, int], Any]:
    return generate_decoder(cls.__name__, lay_out(cls, _VALUE_VERSION), True, MAX_ITEMS)


def encode(value: Message) -> bytes:
    return INT16.pack(_VALUE_VERSION) + b"".join(_encoder(type(value))(value))


def key(kind: Kind, *ids: str) -> bytes:
    """Of a group's id and, for a member's record, the member's."""
    return INT16.pack(kind) + b"".join(map(string, ids))


def group_tombstones(group_id: str) -> list[Entry]:
    return [(key(kind, group_id), None) for kind in (Kind.TARGET_EPOCH, Kind.GROUP)]


def member_tombstones(group_id: str, member_id: str) -> list[Entry]:
    kinds = Kind.CURRENT, Kind.TARGET, Kind.PROFILE
    return [(key(kind, group_id, member_id), None) for kind in kinds]


def assignment_of(places: Iterable[Place]) -> Assignment:
    topics = by_topic(places).items()
    return Assignment(
        topic_partitions=[TopicPartitions(topic_id=t, partitions=p) for t, p in topics]
    )


def places_in(topics: Iterable[TopicPartitions]) -> frozenset[Place]:
    return frozenset((topic.topic_id, index) for topic in topics for index in topic.partitions)


def profile_value(profile: Profile) -> bytes:
    classic = None
    if terms := profile.classic:
        protocols = [JoinGroupRequestProtocol(name=n, metadata=data) for n, data in terms.protocols]
        classic = _ClassicValue(session_timeout_ms=terms.session_timeout_ms, protocols=protocols)
    return encode(
        _ProfileValue(
            instance_id=profile.instance_id,
            rack_id=profile.rack_id,
            client_id=profile.client_id,
            client_host=profile.client_host,
            names=sorted(profile.subscription.names),
            pattern=profile.subscription.pattern,
            rebalance_timeout_ms=profile.rebalance_timeout_ms,
            assignor=profile.assignor,
            classic=classic,
            principal="" if profile.principal == ANONYMOUS else profile.principal,
        )
    )


def target_value(places: Iterable[Place]) -> bytes:
    return encode(assignment_of(places))


def current_value(member: Member) -> bytes:
    def held(epochs: Mapping[Place, int]) -> list[_Held]:
        return [
            _Held(topic_id=topic, partitions=indexes, epochs=[epochs[topic, i] for i in indexes])
            for topic, indexes in by_topic(epochs).items()
        ]

    return encode(
        _CurrentValue(
            epoch=member.epoch,
            previous_epoch=member.previous_epoch,
            progress=member.progress,
            assigned=held(member.assigned),
            revoking=held(member.revoking),
        )
    )


@dataclass(slots=True)
class Image:
    """A whole group, as the log or a migration gives it."""

    group: GroupValue = field(default_factory=GroupValue)
    target: TargetEpochValue = field(default_factory=TargetEpochValue)
    members: list[Member] = field(default_factory=list)


class Replay:
    """Gathers records in any order."""

    def __init__(self) -> None:
        # By group, then by kind and member.
        self._values: dict[str, dict[tuple[Kind, str], Any]] = {}

    def take(self, record_key: bytes, value: bytes | None) -> bool:
        """False if the record is not a consumer group's. Raises `UnreadableError`."""
        reader = Reader(record_key)
        if (number := reader.number(INT16)) not in _KINDS:
            return False
        kind, group_id = Kind(number), reader.string()
        member_id = "" if kind in (Kind.GROUP, Kind.TARGET_EPOCH) else reader.string()
        if value is not None:
            decoded = _decode(kind, value)
            self._values.setdefault(group_id, {})[kind, member_id] = decoded
        elif values := self._values.get(group_id):
            values.pop((kind, member_id), None)
            if not values:
                del self._values[group_id]
        return True

    def images(self) -> Iterable[tuple[str, Image]]:
        while self._values:
            group_id, values = self._values.popitem()
            members = [
                _member(
                    name, value, values.get((Kind.TARGET, name)), values.get((Kind.CURRENT, name))
                )
                for (kind, name), value in values.items()
                if kind is Kind.PROFILE
            ]
            group = values.get((Kind.GROUP, ""), GroupValue())
            target = values.get((Kind.TARGET_EPOCH, ""), TargetEpochValue())
            yield group_id, Image(group, target, members)


def _decode(kind: Kind, data: bytes) -> Any:
    if (version := Reader(data).number(INT16)) != _VALUE_VERSION:
        raise UnreadableError(f"format {version} of record type {kind.value} is unknown")
    try:
        value = _decoder(_VALUES[kind])(memoryview(data), INT16.size)
        if kind is Kind.CURRENT:
            Progress(value.progress)
    except (MalformedError, ValueError) as error:
        raise UnreadableError(str(error)) from None
    return value


def _member(
    member_id: str, value: _ProfileValue, target: Assignment | None, current: _CurrentValue | None
) -> Member:
    classic = None
    if terms := value.classic:
        protocols = tuple((protocol.name, protocol.metadata) for protocol in terms.protocols)
        classic = ClassicTerms(terms.session_timeout_ms, protocols)
    profile = Profile(
        instance_id=value.instance_id,
        rack_id=value.rack_id,
        client_id=value.client_id,
        client_host=value.client_host,
        principal=value.principal or ANONYMOUS,
        subscription=Subscription(frozenset(value.names), value.pattern or ""),
        rebalance_timeout_ms=value.rebalance_timeout_ms,
        assignor=value.assignor,
        classic=classic,
    )
    member = Member(member_id, profile)
    if target is not None:
        member.target = places_in(target.topic_partitions)
    if current is not None:
        member.epoch, member.previous_epoch = current.epoch, current.previous_epoch
        member.progress = Progress(current.progress)
        member.assigned = _epochs(current.assigned, current.epoch)
        member.revoking = _epochs(current.revoking, current.epoch)
    return member


def _epochs(topics: list[_Held], member_epoch: int) -> dict[Place, int]:
    epochs: dict[Place, int] = {}
    for held in topics:
        known = dict(zip(held.partitions, held.epochs or (), strict=False))
        epochs |= {(held.topic_id, i): known.get(i, member_epoch) for i in held.partitions}
    return epochs
