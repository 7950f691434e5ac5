"""What classic consumers put inside JoinGroup and SyncGroup. Reading raises `UnreadableError`."""

from collections.abc import Iterable
from typing import TypeVar

from streamcluster_broker.groups.consumer.catalog import Catalog, Place, by_topic
from streamcluster_broker.groups.consumer.member import ClassicTerms, Profile, Subscription
from streamcluster_broker.groups.fields import INT16, Reader, UnreadableError
from streamcluster_broker.groups.members import Member as ClassicMember
from streamcluster_wire.codec import decoder, encoder
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.message import Message
from streamcluster_wire.messages.consumer_groups import (
    ConsumerProtocolAssignment,
    ConsumerProtocolSubscription,
    NamedPartitions,
)

M = TypeVar("M", bound=Message)

# Later versions only add fields at the end.
_NEWEST_VERSION = 3
# Member data is decoded in one piece, so it is held to the size of an ordinary request.
_MAX_BYTES = 2 * 1024 * 1024


def read_member(member: ClassicMember, catalog: Catalog) -> tuple[Profile, frozenset[Place]]:
    """Its profile, and the partitions that it kept when it joined."""
    said = _read(ConsumerProtocolSubscription, next(iter(member.protocols.values())))
    profile = Profile(
        instance_id=member.instance_id,
        rack_id=said.rack_id or None,
        client_id=member.client_id,
        client_host=member.client_host,
        subscription=Subscription(frozenset(said.topics)),
        rebalance_timeout_ms=member.rebalance_timeout_ms,
        classic=ClassicTerms(member.session_timeout_ms, tuple(member.protocols.items())),
    )
    return profile, _places(said.owned_partitions, catalog)


def read_assignment(data: bytes, catalog: Catalog) -> tuple[frozenset[Place], bool]:
    """The partitions, and whether the assignor added data of its own."""
    if not data:
        return frozenset(), False
    given = _read(ConsumerProtocolAssignment, data)
    return _places(given.assigned_partitions, catalog), bool(given.user_data)


def write_assignment(places: Iterable[Place], terms: ClassicTerms, catalog: Catalog) -> bytes:
    """At the version of the member's own data."""
    version = _version(terms.protocols[0][1])
    topics = [
        NamedPartitions(topic=catalog.names[topic_id], partitions=indexes)
        for topic_id, indexes in by_topic(places).items()
        if topic_id in catalog.names
    ]
    assignment = ConsumerProtocolAssignment(assigned_partitions=topics)
    return INT16.pack(version) + b"".join(encoder(ConsumerProtocolAssignment, version)(assignment))


def _version(data: bytes) -> int:
    if (version := Reader(data).number(INT16)) < 0:
        raise UnreadableError(f"the version is {version}")
    return min(version, _NEWEST_VERSION)


def _read(cls: type[M], data: bytes) -> M:
    if len(data) > _MAX_BYTES:
        raise UnreadableError(f"it is larger than {_MAX_BYTES >> 20} MiB")
    try:
        return decoder(cls, _version(data))(memoryview(data), INT16.size)
    except MalformedError as error:
        raise UnreadableError(str(error)) from None


def _places(topics: list[NamedPartitions], catalog: Catalog) -> frozenset[Place]:
    return frozenset(
        (listing.id, index)
        for topic in topics
        if (listing := catalog.by_name.get(topic.topic))
        for index in topic.partitions
        if 0 <= index < listing.partitions
    )
