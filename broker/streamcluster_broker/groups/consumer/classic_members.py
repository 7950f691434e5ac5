"""Members that speak the classic protocol in a consumer group, as they do during a migration.

Such a member's epoch is its generation. It says what it owns only in JoinGroup, so it is told to
rebalance whenever it has a step to take. None of them leads, and none waits for the others.
"""

import math

from streamcluster_broker.api.call import Call
from streamcluster_broker.groups.consumer import embedded
from streamcluster_broker.groups.consumer.group import ConsumerGroup
from streamcluster_broker.groups.consumer.member import Member, Progress, RefusedError
from streamcluster_broker.groups.fields import UnreadableError
from streamcluster_broker.groups.members import applicant, must_come_back, refuse_join
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.groups import (
    HeartbeatRequest,
    JoinGroupRequest,
    JoinGroupResponse,
    SyncGroupRequest,
    SyncGroupResponse,
)


class ClassicMembers:
    """Offers the methods of a classic group."""

    def __init__(self, group: ConsumerGroup) -> None:
        self._group = group
        self._members = group.members

    def join(self, call: Call, request: JoinGroupRequest) -> None:
        try:
            self._join(call, request)
        except RefusedError as refusal:
            refuse_join(call, refusal.code)
        except UnreadableError:
            refuse_join(call, ErrorCode.INCONSISTENT_GROUP_PROTOCOL)

    def sync(self, call: Call, request: SyncGroupRequest) -> None:
        group = self._group
        try:
            member = self._current(request)
        except RefusedError as refusal:
            call.reply(SyncGroupResponse(error_code=refusal.code))
            return
        terms = member.profile.classic
        assert terms is not None
        protocol = terms.protocols[0][0]
        if request.protocol_type not in (None, group.protocol_type) or (
            request.protocol_name not in (None, protocol)
        ):
            call.reply(SyncGroupResponse(error_code=ErrorCode.INCONSISTENT_GROUP_PROTOCOL))
            return
        response = SyncGroupResponse(
            protocol_type=group.protocol_type,
            protocol_name=protocol,
            assignment=embedded.write_assignment(member.assigned, terms, group.context.catalog),
        )
        member.syncing, member.due_at = False, math.inf
        if member.progress is Progress.REVOKING:
            self._members.expect_step(member)

        def stored(error: ErrorCode) -> None:
            call.reply(SyncGroupResponse(error_code=error) if error else response)

        group.store.when_stored(member.mark, stored)
        group.regroup()

    def heartbeat(self, request: HeartbeatRequest) -> ErrorCode:
        try:
            member = self._current(request)
        except RefusedError as refusal:
            return refusal.code
        self._group.planner.catch_up()
        if (
            member.epoch < self._group.planner.target_epoch
            or member.progress is Progress.REVOKING
            or (member.progress is Progress.WAITING and member.can_take_more(self._members.owners))
        ):
            self._members.expect_step(member)
            return ErrorCode.REBALANCE_IN_PROGRESS
        return ErrorCode.NONE

    def _join(self, call: Call, request: JoinGroupRequest) -> None:
        group, instance_id = self._group, request.group_instance_id
        if instance_id is None:
            former = self._members.get(request.member_id)
        elif request.member_id:
            former = self._members.identify(request.member_id, instance_id)
        else:
            former = self._members.of_instance(instance_id)
        if former is not None:
            instance_id = former.profile.instance_id
        joiner = applicant(group.context.runtime, call, request, instance_id)
        if (
            request.protocol_type != group.protocol_type
            or group.context.config.group_consumer_migration_policy == "disabled"
            or not self._members.shares_a_protocol(joiner.protocols, former)
        ):
            raise RefusedError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
        profile, owned = embedded.read_member(joiner, group.context.catalog)
        if must_come_back(call, request):
            self._members.check_room(joiner.id, profile, None)
            refuse_join(call, ErrorCode.MEMBER_ID_REQUIRED, joiner.id)
            return
        member = group.admit(joiner.id, profile, former)
        group.advance(member, member.epoch, owned)
        member.syncing, member.due_at = True, math.inf
        self._members.expect_step(member)
        response = JoinGroupResponse(
            generation_id=member.epoch,
            protocol_type=group.protocol_type,
            protocol_name=request.protocols[0].name,
            member_id=member.id,
        )

        def stored(error: ErrorCode) -> None:
            if error:
                refuse_join(call, error, request.member_id)
            else:
                call.reply(response)

        group.store.when_stored(member.mark, stored)

    def _current(self, request: SyncGroupRequest | HeartbeatRequest) -> Member:
        member = self._members.identify(request.member_id, request.group_instance_id)
        if not member.profile.classic:
            raise RefusedError(ErrorCode.UNKNOWN_MEMBER_ID)
        if request.generation_id != member.epoch:
            raise RefusedError(ErrorCode.ILLEGAL_GENERATION)
        self._members.heard(member)
        return member
