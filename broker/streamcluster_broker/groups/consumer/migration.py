"""A live group's change of kind. Every member keeps its id, its generation and its partitions."""

from streamcluster_broker.groups.classic import ClassicGroup
from streamcluster_broker.groups.consumer import embedded
from streamcluster_broker.groups.consumer.catalog import Catalog, Place
from streamcluster_broker.groups.consumer.group import ConsumerGroup, State
from streamcluster_broker.groups.consumer.member import FIRST_EPOCH, Member, Progress, RefusedError
from streamcluster_broker.groups.consumer.records import GroupValue, Image, TargetEpochValue
from streamcluster_broker.groups.consumer.roster import MAX_STORED_BYTES
from streamcluster_broker.groups.fields import UnreadableError
from streamcluster_broker.groups.records import GroupRecord, MemberRecord
from streamcluster_wire.errors import ErrorCode

# What these add to an assignment only helps their own next run.
_STOCK_ASSIGNORS = ("range", "roundrobin", "sticky", "cooperative-sticky")


def upgraded(classic: ClassicGroup, successor: ConsumerGroup) -> Image:
    """What the empty `successor` is to hold. Raises `RefusedError`."""
    successor.members.check_backlog()
    if not classic.members:
        return Image()
    config = successor.context.config
    if config.group_consumer_migration_policy not in ("bidirectional", "upgrade"):
        raise _refusal(classic, "group.consumer.migration.policy forbids it")
    if classic.protocol_type != successor.protocol_type:
        raise _refusal(classic, "its members are not consumers")
    if len(classic.members) > config.group_consumer_max_size:
        raise _refusal(classic, "it has more members than group.consumer.max.size")
    epoch = max(classic.generation, FIRST_EPOCH)
    try:
        members = _members(classic, epoch, successor.context.catalog)
    except UnreadableError as error:
        raise _refusal(classic, f"a member's data cannot be read: {error}") from None
    if sum(successor.members.measure(m.id, m.profile)[1] for m in members) > MAX_STORED_BYTES:
        raise _refusal(classic, f"its members' data is over {MAX_STORED_BYTES >> 20} MiB")
    return Image(GroupValue(epoch=epoch), TargetEpochValue(epoch=epoch), members)


def downgraded(group: ConsumerGroup) -> GroupRecord | None:
    """The record of a group that has only classic members, or None if it cannot change yet.

    Members must agree on the generation, and none may be about to sync: it would be refused.
    """
    config, members = group.context.config, group.members
    first = next(iter(members))
    if (
        config.group_consumer_migration_policy not in ("bidirectional", "downgrade")
        or len(members) > config.group_max_size
        or any(member.epoch != first.epoch or member.syncing for member in members)
    ):
        return None
    assert first.profile.classic is not None
    offered = (name for name, _ in first.profile.classic.protocols)
    protocol = next(name for name in offered if members.speakers[name] == len(members))
    return GroupRecord(
        protocol_type=group.protocol_type,
        generation=first.epoch,
        protocol=protocol,
        # Without a leader it rebalances, under this coordinator or the next.
        leader=first.id if group.state is State.STABLE else None,
        state_since_ms=group.context.runtime.wall_ms(),
        members=tuple(_record(member, protocol, group.context.catalog) for member in members),
    )


def _members(classic: ClassicGroup, epoch: int, catalog: Catalog) -> list[Member]:
    members = []
    taken = set[Place]()
    kept_at_joins = []
    for old in classic.members:
        profile, kept = embedded.read_member(old, catalog)
        given, has_user_data = embedded.read_assignment(old.assignment, catalog)
        if has_user_data and classic.protocol not in _STOCK_ASSIGNORS:
            raise _refusal(classic, "the data that its custom assignor hands out would be lost")
        member = Member(old.id, profile, epoch, epoch, target=given - taken)
        member.assigned = dict.fromkeys(member.target, epoch)
        taken |= given
        members.append(member)
        kept_at_joins.append(kept)
    for member, kept in zip(members, kept_at_joins, strict=True):
        # Between the two rounds of a cooperative rebalance, a member owns more than it was given.
        if revoking := kept - taken:
            member.revoking = dict.fromkeys(revoking, epoch)
            member.progress = Progress.REVOKING
            taken |= revoking
    return members


def _record(member: Member, protocol: str, catalog: Catalog) -> MemberRecord:
    profile, terms = member.profile, member.profile.classic
    assert terms is not None
    return MemberRecord(
        member_id=member.id,
        instance_id=profile.instance_id,
        client_id=profile.client_id,
        client_host=profile.client_host,
        rebalance_timeout_ms=profile.rebalance_timeout_ms,
        session_timeout_ms=terms.session_timeout_ms,
        subscription=dict(terms.protocols)[protocol],
        assignment=embedded.write_assignment(member.assigned, terms, catalog),
    )


def _refusal(classic: ClassicGroup, why: str) -> RefusedError:
    message = f"Classic group {classic.id} cannot become a consumer group, because {why}."
    return RefusedError(ErrorCode.GROUP_ID_NOT_FOUND, message)
