"""Guards of the requests that find coordinators, and that join, describe and delete groups."""

from functools import partial
from typing import Any

from streamcluster_broker.acl.authorizer import Rights
from streamcluster_broker.acl.guards.parts import (
    NOT_ALLOWED,
    Guards,
    Serve,
    adding,
    amended,
    bare,
    first_refusal,
    narrowed,
    sift,
    whole,
)
from streamcluster_broker.api.call import Call
from streamcluster_broker.metadata.state import NO_NODE
from streamcluster_wire.acl_codes import Operation, Resource
from streamcluster_wire.messages import cluster, consumer_groups, groups

_GROUP = Resource.GROUP
_BY_KEY_TYPE = {0: _GROUP, 1: Resource.TRANSACTIONAL_ID}
_FIRST_BATCHED_FIND = 4


def _find_coordinator(
    rights: Rights, call: Call, request: cluster.FindCoordinatorRequest, serve: Serve
) -> None:
    def refusal(key: str) -> int:
        if resource := _BY_KEY_TYPE.get(request.key_type):
            return rights.refusal(Operation.DESCRIBE, resource, key)
        return rights.refusal(Operation.CLUSTER_ACTION, Resource.CLUSTER)

    if call.version < _FIRST_BATCHED_FIND:
        refuse = bare(
            cluster.FindCoordinatorResponse, error_message=NOT_ALLOWED, node_id=NO_NODE, port=-1
        )
        whole(lambda *_: refusal(request.key), refuse)(rights, call, request, serve)
        return
    results = [
        cluster.Coordinator(key=key, node_id=NO_NODE, port=-1, error_code=code)
        for key, code in sift(request.coordinator_keys, refusal)
    ]
    if request.coordinator_keys:
        serve(adding(call, "coordinators", results), request)
    else:
        # The handler would create an internal topic even for no key.
        call.reply(cluster.FindCoordinatorResponse(coordinators=results))


def member_refusal(rights: Rights, request: Any) -> int:
    return rights.refusal(Operation.READ, _GROUP, request.group_id)


def _heartbeat_refusal(
    rights: Rights, request: consumer_groups.ConsumerGroupHeartbeatRequest
) -> int:
    """The coordinator itself leaves hidden topics out of what a pattern matches."""
    return member_refusal(rights, request) or first_refusal(
        rights.refusal(Operation.DESCRIBE, Resource.TOPIC, name)
        for name in request.subscribed_topic_names or ()
    )


def _describe(
    rights: Rights, call: Call, request: groups.DescribeGroupsRequest, serve: Serve
) -> None:
    refused = sift(request.groups, partial(rights.refusal, Operation.DESCRIBE, _GROUP))

    def amend(response: groups.DescribeGroupsResponse) -> None:
        for group in response.groups:
            group.authorized_operations = narrowed(
                rights, _GROUP, group.group_id, group.authorized_operations
            )
        response.groups += [
            groups.DescribedGroup(group_id=name, error_code=code) for name, code in refused
        ]

    serve(amended(call, amend), request)


def _describe_consumers(
    rights: Rights, call: Call, request: consumer_groups.ConsumerGroupDescribeRequest, serve: Serve
) -> None:
    refused = sift(request.group_ids, partial(rights.refusal, Operation.DESCRIBE, _GROUP))

    def amend(response: consumer_groups.ConsumerGroupDescribeResponse) -> None:
        response.groups = [_as_seen(rights, group) for group in response.groups]
        response.groups += [
            consumer_groups.DescribedConsumerGroup(group_id=name, error_code=code)
            for name, code in refused
        ]

    serve(amended(call, amend), request)


def _as_seen(
    rights: Rights, group: consumer_groups.DescribedConsumerGroup
) -> consumer_groups.DescribedConsumerGroup:
    names = {
        topic.topic_name
        for member in group.members
        for assignment in (member.assignment, member.target_assignment)
        for topic in assignment.topic_partitions
    }
    if code := first_refusal(rights.refusal(Operation.DESCRIBE, Resource.TOPIC, n) for n in names):
        return consumer_groups.DescribedConsumerGroup(
            group_id=group.group_id,
            error_code=code,
            error_message="The group reads a topic that no ACL lets this client describe.",
        )
    group.authorized_operations = narrowed(
        rights, _GROUP, group.group_id, group.authorized_operations
    )
    return group


def _list(rights: Rights, call: Call, request: groups.ListGroupsRequest, serve: Serve) -> None:
    def amend(response: groups.ListGroupsResponse) -> None:
        response.groups = [
            group
            for group in response.groups
            if rights.allows(Operation.DESCRIBE, _GROUP, group.group_id)
        ]

    sees_all = rights.allows(Operation.DESCRIBE, Resource.CLUSTER)
    serve(call if sees_all else amended(call, amend), request)


def _delete(rights: Rights, call: Call, request: groups.DeleteGroupsRequest, serve: Serve) -> None:
    refused = sift(request.groups_names, partial(rights.refusal, Operation.DELETE, _GROUP))
    results = [
        groups.DeletableGroupResult(group_id=name, error_code=code)
        for name, code in dict(refused).items()
    ]
    serve(adding(call, "results", results), request)


GUARDS: Guards = {
    cluster.FindCoordinatorRequest: _find_coordinator,
    groups.JoinGroupRequest: whole(
        member_refusal, bare(groups.JoinGroupResponse, protocol_name=None)
    ),
    groups.SyncGroupRequest: whole(member_refusal, bare(groups.SyncGroupResponse)),
    groups.HeartbeatRequest: whole(member_refusal, bare(groups.HeartbeatResponse)),
    groups.LeaveGroupRequest: whole(member_refusal, bare(groups.LeaveGroupResponse)),
    consumer_groups.ConsumerGroupHeartbeatRequest: whole(
        _heartbeat_refusal, bare(consumer_groups.ConsumerGroupHeartbeatResponse)
    ),
    groups.DescribeGroupsRequest: _describe,
    consumer_groups.ConsumerGroupDescribeRequest: _describe_consumers,
    groups.ListGroupsRequest: _list,
    groups.DeleteGroupsRequest: _delete,
}
