"""What a ConsumerGroupHeartbeat does to its group."""

from collections.abc import Collection
from typing import TypeVar

from streamcluster_broker.api.arrival import ANONYMOUS
from streamcluster_broker.api.call import Call
from streamcluster_broker.groups.consumer.catalog import Place
from streamcluster_broker.groups.consumer.group import ConsumerGroup
from streamcluster_broker.groups.consumer.member import (
    AWAY,
    JOINING,
    LEAVING,
    Member,
    Profile,
    RefusedError,
    Subscription,
)
from streamcluster_broker.groups.consumer.records import assignment_of, places_in
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.consumer_groups import (
    ConsumerGroupHeartbeatRequest,
    ConsumerGroupHeartbeatResponse,
)

T = TypeVar("T")


def heartbeat(group: ConsumerGroup, call: Call, request: ConsumerGroupHeartbeatRequest) -> None:
    if request.member_epoch in (LEAVING, AWAY):
        _leave(group, call, request)
        return
    owned = None if request.topic_partitions is None else places_in(request.topic_partitions)
    if request.member_epoch == JOINING:
        former = _predecessor(group, request)
    else:
        former = group.members.identify(request.member_id, request.instance_id)
        _check_epoch(former, request.member_epoch, owned)
    profile = _profile(call, request, Profile() if former is None else former.profile)
    member = group.admit(request.member_id, profile, former)
    group.advance(member, request.member_epoch, owned)

    response = ConsumerGroupHeartbeatResponse(
        member_id=member.id,
        member_epoch=member.epoch,
        heartbeat_interval_ms=group.context.heartbeat_interval_ms(group.id),
    )
    if member.untold or _says_everything(request):
        response.assignment = assignment_of(member.assigned)
    member.untold = False

    def stored(error: ErrorCode) -> None:
        member.untold |= bool(error)
        call.reply(ConsumerGroupHeartbeatResponse(error_code=error) if error else response)

    group.store.when_stored(member.mark, stored)


def _leave(group: ConsumerGroup, call: Call, request: ConsumerGroupHeartbeatRequest) -> None:
    member = group.members.identify(request.member_id, request.instance_id)
    if request.member_epoch == AWAY:
        group.step_away(member)
    else:
        group.evict(member, "left")
    left = ConsumerGroupHeartbeatResponse(member_id=member.id, member_epoch=request.member_epoch)

    def stored(error: ErrorCode) -> None:
        call.reply(ConsumerGroupHeartbeatResponse(error_code=error) if error else left)

    group.store.when_stored(group.store.mark, stored)


def _predecessor(group: ConsumerGroup, request: ConsumerGroupHeartbeatRequest) -> Member | None:
    """The member whose place a joiner takes. It is the joiner itself after a lost reply."""
    holder = group.members.of_instance(request.instance_id)
    if holder is None:
        return group.members.get(request.member_id)
    # A classic member does not say when it stops.
    if holder.id != request.member_id and holder.epoch != AWAY and not holder.profile.classic:
        message = f"Instance id {request.instance_id} still belongs to member {holder.id}."
        raise RefusedError(ErrorCode.UNRELEASED_INSTANCE_ID, message)
    return holder


def _check_epoch(member: Member, epoch: int, owned: Collection[Place] | None) -> None:
    if epoch == member.epoch:
        return
    missed_a_reply = (
        epoch == member.previous_epoch
        and owned is not None
        and all(place in member.assigned or place in member.revoking for place in owned)
    )
    if not missed_a_reply:
        raise RefusedError(
            ErrorCode.FENCED_MEMBER_EPOCH,
            f"The member has epoch {epoch}, but the coordinator has {member.epoch} for it. "
            "It must give up all its partitions and join again.",
        )


def _profile(call: Call, request: ConsumerGroupHeartbeatRequest, known: Profile) -> Profile:
    subscription = known.subscription
    names, pattern = request.subscribed_topic_names, request.subscribed_topic_regex
    if request.member_epoch == JOINING:
        # A joiner says all, so it inherits no subscription from the member before it.
        subscription = Subscription(frozenset(names or ()), pattern or "")
    elif names is not None or pattern is not None:
        subscription = Subscription(
            subscription.names if names is None else frozenset(names),
            _either(pattern, subscription.pattern),
        )
    timeout_ms = request.rebalance_timeout_ms
    return Profile(
        instance_id=_either(request.instance_id, known.instance_id),
        rack_id=_either(request.rack_id, known.rack_id),
        client_id=call.client_id,
        client_host=call.client_host,
        principal=call.principal if subscription.pattern else ANONYMOUS,
        subscription=subscription,
        rebalance_timeout_ms=known.rebalance_timeout_ms if timeout_ms < 0 else timeout_ms,
        assignor=request.server_assignor
        or (None if request.member_epoch == JOINING else known.assignor),
    )


def _either(given: T | None, known: T) -> T:
    return known if given is None else given


def _says_everything(request: ConsumerGroupHeartbeatRequest) -> bool:
    """As a client does when it joins, and after any failure."""
    names, pattern = request.subscribed_topic_names, request.subscribed_topic_regex
    return (
        request.rebalance_timeout_ms != -1
        and request.topic_partitions is not None
        and (names is not None or pattern is not None)
    )
