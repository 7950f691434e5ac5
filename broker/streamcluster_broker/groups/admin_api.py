"""DescribeGroups, ListGroups and DeleteGroups."""

from functools import partial

from streamcluster_broker.api.call import Call
from streamcluster_broker.groups.classic import ClassicGroup, State
from streamcluster_broker.groups.directory import Directory
from streamcluster_broker.groups.writer import Done
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.groups import (
    DeletableGroupResult,
    DeleteGroupsRequest,
    DeleteGroupsResponse,
    DescribedGroup,
    DescribedGroupMember,
    DescribeGroupsRequest,
    DescribeGroupsResponse,
    ListedGroup,
    ListGroupsRequest,
    ListGroupsResponse,
)

# A bit for each of Kafka's ACL operations Read, Delete, Describe, DescribeConfigs and AlterConfigs.
GROUP_OPERATIONS = 1 << 3 | 1 << 6 | 1 << 8 | 1 << 10 | 1 << 11
_FIRST_DESCRIBE_VERSION_WITH_NOT_FOUND = 6


def _description(group: ClassicGroup) -> DescribedGroup:
    # Until the group is stable, its protocol is not settled, and the assignments are the last.
    stable = group.state is State.STABLE
    members = [
        DescribedGroupMember(
            member_id=member.id,
            group_instance_id=member.instance_id,
            client_id=member.client_id,
            client_host=member.client_host,
            member_metadata=member.protocols[group.protocol] if stable else b"",
            member_assignment=member.assignment,
        )
        for member in group.members
    ]
    return DescribedGroup(
        group_id=group.id,
        group_state=group.state.value,
        protocol_type=group.protocol_type,
        protocol_data=group.protocol if stable else "",
        members=members,
    )


class AdminApi:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory

    def describe(self, call: Call, request: DescribeGroupsRequest) -> None:
        groups = [self._describe(name, call.version) for name in dict.fromkeys(request.groups)]
        for group in groups:
            if request.include_authorized_operations and not group.error_code:
                group.authorized_operations = GROUP_OPERATIONS
        call.reply(DescribeGroupsResponse(groups=groups))

    def list(self, call: Call, request: ListGroupsRequest) -> None:
        partitions = self._directory.partitions.values()
        if not all(partition.loaded for partition in partitions):
            call.reply(ListGroupsResponse(error_code=ErrorCode.COORDINATOR_LOAD_IN_PROGRESS))
            return
        states = {state.strip().lower() for state in request.states_filter}
        types = {kind.strip().lower() for kind in request.types_filter}
        groups = [
            ListedGroup(
                group_id=group.id,
                protocol_type=group.protocol_type,
                group_state=state.value,
                group_type=group.type,
            )
            for partition in partitions
            for group in partition.groups.values()
            if not types or group.type in types
            if (state := group.state).lower() in states or not states
        ]
        call.reply(ListGroupsResponse(groups=groups))

    def delete(self, call: Call, request: DeleteGroupsRequest) -> None:
        results = {name: DeletableGroupResult(group_id=name) for name in request.groups_names}
        response = DeleteGroupsResponse(results=[*results.values()])
        unsettled = set(results)

        def settle(group_id: str, error: ErrorCode) -> None:
            results[group_id].error_code = error
            unsettled.remove(group_id)
            if not unsettled:
                call.reply(response)

        if not results:
            call.reply(response)
        for group_id in results:
            self._delete(group_id, partial(settle, group_id))

    def _describe(self, group_id: str, version: int) -> DescribedGroup:
        partition = self._directory.for_reading(group_id)
        if isinstance(partition, ErrorCode):
            return DescribedGroup(group_id=group_id, error_code=partition)
        if isinstance(group := partition.groups.get(group_id), ClassicGroup):
            return _description(group)
        missing = DescribedGroup(group_id=group_id, group_state=State.DEAD.value)
        if version >= _FIRST_DESCRIBE_VERSION_WITH_NOT_FOUND:
            missing.error_code = ErrorCode.GROUP_ID_NOT_FOUND
            why = "not found" if group is None else "is not a classic group"
            missing.error_message = f"Group {group_id[:255]} {why}."
        return missing

    def _delete(self, group_id: str, done: Done) -> None:
        partition = self._directory.for_writing(group_id)
        if isinstance(partition, ErrorCode):
            done(partition)
        elif (group := partition.groups.get(group_id)) is None:
            done(ErrorCode.GROUP_ID_NOT_FOUND)
        elif group.empty_since_ms is None:
            done(ErrorCode.NON_EMPTY_GROUP)
        else:
            partition.delete(group, done)
