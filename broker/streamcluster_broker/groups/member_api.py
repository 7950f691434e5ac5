"""JoinGroup, SyncGroup, Heartbeat and LeaveGroup."""

from streamcluster_broker.api.call import Call
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups.classic import ClassicGroup
from streamcluster_broker.groups.consumer.classic_members import ClassicMembers
from streamcluster_broker.groups.consumer.group import ConsumerGroup
from streamcluster_broker.groups.directory import Directory
from streamcluster_broker.groups.members import refuse_join
from streamcluster_broker.groups.table import AnyGroup
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.groups import (
    HeartbeatRequest,
    HeartbeatResponse,
    JoinGroupRequest,
    LeaveGroupRequest,
    LeaveGroupResponse,
    MemberResponse,
    SyncGroupRequest,
    SyncGroupResponse,
)

MAX_PROTOCOLS = 64
_FIRST_BATCHED_LEAVE_VERSION = 3
_FIRST_SYNC_VERSION_WITH_PROTOCOL = 5


def _classic_side(group: AnyGroup) -> ClassicGroup | ClassicMembers:
    return ClassicMembers(group) if isinstance(group, ConsumerGroup) else group


class MemberApi:
    def __init__(self, directory: Directory, config: BrokerConfig) -> None:
        self._directory = directory
        self._config = config

    def join(self, call: Call, request: JoinGroupRequest) -> None:
        group = self._group_to_join(request)
        if isinstance(group, ErrorCode):
            refuse_join(call, group, request.member_id)
        else:
            _classic_side(group).join(call, request)

    def sync(self, call: Call, request: SyncGroupRequest) -> None:
        is_vague = request.protocol_type is None or request.protocol_name is None
        if is_vague and call.version >= _FIRST_SYNC_VERSION_WITH_PROTOCOL:
            call.reply(SyncGroupResponse(error_code=ErrorCode.INCONSISTENT_GROUP_PROTOCOL))
            return
        group = self._group(request.group_id)
        if group is ErrorCode.COORDINATOR_LOAD_IN_PROGRESS:
            # The rebalance died with the last coordinator, so the member must join again.
            group = ErrorCode.REBALANCE_IN_PROGRESS
        if isinstance(group, ErrorCode):
            call.reply(SyncGroupResponse(error_code=group))
        else:
            _classic_side(group).sync(call, request)

    def heartbeat(self, call: Call, request: HeartbeatRequest) -> None:
        group = self._group(request.group_id)
        if group is ErrorCode.COORDINATOR_LOAD_IN_PROGRESS:
            self._directory.keep_alive(request.group_id, request.member_id)
            # As in Kafka: its Java consumer takes that code for fatal in a heartbeat.
            group = ErrorCode.NONE
        error = group if isinstance(group, ErrorCode) else _classic_side(group).heartbeat(request)
        call.reply(HeartbeatResponse(error_code=error))

    def leave(self, call: Call, request: LeaveGroupRequest) -> None:
        group = self._group(request.group_id)

        def leave(member_id: str, instance_id: str | None) -> ErrorCode:
            return group if isinstance(group, ErrorCode) else group.leave(member_id, instance_id)

        if call.version < _FIRST_BATCHED_LEAVE_VERSION:
            response = LeaveGroupResponse(error_code=leave(request.member_id, None))
        elif isinstance(group, ErrorCode) and group is not ErrorCode.UNKNOWN_MEMBER_ID:
            response = LeaveGroupResponse(error_code=group)
        else:
            members = [
                MemberResponse(
                    member_id=member.member_id,
                    group_instance_id=member.group_instance_id,
                    error_code=leave(member.member_id, member.group_instance_id),
                )
                for member in request.members
            ]
            response = LeaveGroupResponse(members=members)

        def stored(error: ErrorCode) -> None:
            call.reply(LeaveGroupResponse(error_code=error) if error else response)

        if isinstance(group, ConsumerGroup):
            group.regroup()
            group.store.when_stored(group.store.mark, stored)
        else:
            call.reply(response)

    def _group(self, group_id: str) -> AnyGroup | ErrorCode:
        if not group_id:
            return ErrorCode.INVALID_GROUP_ID
        partition = self._directory.for_reading(group_id)
        if isinstance(partition, ErrorCode):
            return partition
        return partition.groups.get(group_id, ErrorCode.UNKNOWN_MEMBER_ID)

    def _group_to_join(self, request: JoinGroupRequest) -> AnyGroup | ErrorCode:
        if not request.group_id:
            return ErrorCode.INVALID_GROUP_ID
        partition = self._directory.for_writing(request.group_id)
        if isinstance(partition, ErrorCode):
            return partition
        shortest = self._config.group_min_session_timeout_ms
        if not shortest <= request.session_timeout_ms <= self._config.group_max_session_timeout_ms:
            return ErrorCode.INVALID_SESSION_TIMEOUT
        if not request.protocol_type or not 0 < len(request.protocols) <= MAX_PROTOCOLS:
            return ErrorCode.INCONSISTENT_GROUP_PROTOCOL
        group = partition.groups.get(request.group_id)
        if isinstance(group, ClassicGroup) or (group is not None and group.members):
            return group
        if request.member_id:
            return ErrorCode.UNKNOWN_MEMBER_ID
        if group is not None:
            return partition.table.make_classic(group)
        return self._directory.create(partition, request.group_id)
