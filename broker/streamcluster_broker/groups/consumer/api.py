"""ConsumerGroupHeartbeat and ConsumerGroupDescribe."""

import base64
from collections.abc import Iterable

from streamcluster_broker.api.call import Call
from streamcluster_broker.config.setting import quoted
from streamcluster_broker.groups.admin_api import GROUP_OPERATIONS
from streamcluster_broker.groups.consumer.catalog import Place, by_topic
from streamcluster_broker.groups.consumer.context import Context
from streamcluster_broker.groups.consumer.group import ConsumerGroup
from streamcluster_broker.groups.consumer.heartbeat import heartbeat
from streamcluster_broker.groups.consumer.member import AWAY, JOINING, Member, RefusedError
from streamcluster_broker.groups.directory import Directory
from streamcluster_broker.patterns import Pattern, PatternError
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.consumer_groups import (
    ConsumerGroupDescribeRequest,
    ConsumerGroupDescribeResponse,
    ConsumerGroupHeartbeatRequest,
    ConsumerGroupHeartbeatResponse,
    DescribedAssignment,
    DescribedConsumer,
    DescribedConsumerGroup,
    DescribedTopicPartitions,
)

_FIRST_VERSION_WITH_OWN_IDS = 1


class ConsumerApi:
    def __init__(self, directory: Directory, context: Context) -> None:
        self._directory = directory
        self._context = context

    def heartbeat(self, call: Call, request: ConsumerGroupHeartbeatRequest) -> None:
        is_new = request.member_epoch == JOINING and not request.member_id
        if is_new and call.version < _FIRST_VERSION_WITH_OWN_IDS:
            random = self._context.runtime.random_bytes(16)
            request.member_id = base64.urlsafe_b64encode(random).decode().rstrip("=")
        try:
            self._check(request)
            heartbeat(self._group(request), call, request)
        except RefusedError as refusal:
            call.reply(
                ConsumerGroupHeartbeatResponse(
                    error_code=refusal.code, error_message=refusal.message
                )
            )

    def describe(self, call: Call, request: ConsumerGroupDescribeRequest) -> None:
        groups = [self._describe(group_id) for group_id in dict.fromkeys(request.group_ids)]
        for group in groups:
            if request.include_authorized_operations and not group.error_code:
                group.authorized_operations = GROUP_OPERATIONS
        call.reply(ConsumerGroupDescribeResponse(groups=groups))

    def _check(self, request: ConsumerGroupHeartbeatRequest) -> None:
        if fault := _fault(request):
            raise RefusedError(ErrorCode.INVALID_REQUEST, fault)
        assignors = self._context.config.group_consumer_assignors
        if (assignor := request.server_assignor) is not None and assignor not in assignors:
            message = f"Assignor {quoted(assignor)} is not one of: {', '.join(assignors)}."
            raise RefusedError(ErrorCode.UNSUPPORTED_ASSIGNOR, message)
        if (pattern := request.subscribed_topic_regex) and request.member_epoch >= JOINING:
            try:
                Pattern(pattern)
            except PatternError as error:
                message = f"{quoted(pattern)} is not a valid regular expression: {error}."
                raise RefusedError(ErrorCode.INVALID_REGULAR_EXPRESSION, message) from None

    def _group(self, request: ConsumerGroupHeartbeatRequest) -> ConsumerGroup:
        partition = self._directory.for_writing(request.group_id)
        if isinstance(partition, ErrorCode):
            self._directory.keep_alive(request.group_id, request.member_id)
            raise RefusedError(partition)
        group = partition.groups.get(request.group_id)
        if isinstance(group, ConsumerGroup):
            return group
        if request.member_epoch != JOINING:
            raise RefusedError(ErrorCode.GROUP_ID_NOT_FOUND, _absence(request.group_id, group))
        classic = group or self._directory.create(partition, request.group_id)
        if isinstance(classic, ErrorCode):
            raise RefusedError(classic, "The coordinator has reached max.groups.")
        return partition.table.upgrade(classic)

    def _describe(self, group_id: str) -> DescribedConsumerGroup:
        partition = (
            self._directory.for_reading(group_id) if group_id else ErrorCode.INVALID_GROUP_ID
        )
        if isinstance(partition, ErrorCode):
            return DescribedConsumerGroup(group_id=group_id, error_code=partition)
        group = partition.groups.get(group_id)
        if not isinstance(group, ConsumerGroup):
            return DescribedConsumerGroup(
                group_id=group_id,
                error_code=ErrorCode.GROUP_ID_NOT_FOUND,
                error_message=_absence(group_id, group),
            )
        return DescribedConsumerGroup(
            group_id=group_id,
            group_state=group.state.value,
            group_epoch=group.planner.epoch,
            assignment_epoch=group.planner.target_epoch,
            assignor_name=group.planner.assignor_for(member.profile for member in group.members),
            members=[self._described(member) for member in group.members],
        )

    def _described(self, member: Member) -> DescribedConsumer:
        profile = member.profile
        return DescribedConsumer(
            member_id=member.id,
            instance_id=profile.instance_id,
            rack_id=profile.rack_id,
            member_epoch=member.epoch,
            client_id=profile.client_id,
            client_host=profile.client_host,
            subscribed_topic_names=sorted(profile.subscription.names),
            subscribed_topic_regex=profile.subscription.pattern,
            assignment=self._named([*member.assigned, *member.revoking]),
            target_assignment=self._named(member.target),
            member_type=0 if profile.classic else 1,
        )

    def _named(self, places: Iterable[Place]) -> DescribedAssignment:
        names = self._context.catalog.names
        topics = [
            DescribedTopicPartitions(topic_id=topic, topic_name=names[topic], partitions=indexes)
            for topic, indexes in by_topic(places).items()
            if topic in names
        ]
        return DescribedAssignment(topic_partitions=topics)


def _absence(group_id: str, other: object) -> str:
    return f"Group {group_id[:255]} {'not found' if other is None else 'is not a consumer group'}."


def _fault(request: ConsumerGroupHeartbeatRequest) -> str | None:
    texts = {
        "MemberId": request.member_id,
        "GroupId": request.group_id,
        "InstanceId": request.instance_id,
        "RackId": request.rack_id,
    }
    for name, text in texts.items():
        if text is not None and not text.strip():
            return f"{name} is empty."
    if request.member_epoch < AWAY:
        return f"MemberEpoch is {request.member_epoch}, but must be at least {AWAY}."
    if request.member_epoch == AWAY and request.instance_id is None:
        return f"Only a member with an InstanceId may leave with epoch {AWAY}."
    if request.member_epoch != JOINING:
        return None
    if request.rebalance_timeout_ms < 0:
        return "A member that joins must give RebalanceTimeoutMs."
    if request.topic_partitions != []:
        return "A member that joins must give an empty list of TopicPartitions."
    if request.subscribed_topic_names is None and request.subscribed_topic_regex is None:
        return "A member that joins must give SubscribedTopicNames or SubscribedTopicRegex."
    return None
