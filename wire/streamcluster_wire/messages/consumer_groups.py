"""The consumer protocol of KIP-848, and what consumers put inside the classic one's messages."""

from typing import Annotated

from streamcluster_wire.message import (
    NO_UUID,
    OPERATIONS_OMITTED,
    FrozenMessage,
    Int8,
    Int16,
    Int32,
    Message,
    Since,
    Uuid,
)


class TopicPartitions(Message):
    topic_id: Uuid = NO_UUID
    partitions: list[Int32] = []


class ConsumerGroupHeartbeatRequest(Message):
    """A null, or a timeout of -1, stands for what the member last sent."""

    group_id: str = ""
    member_id: str = ""
    member_epoch: Int32 = 0
    instance_id: str | None = None
    rack_id: str | None = None
    rebalance_timeout_ms: Int32 = -1
    subscribed_topic_names: list[str] | None = None
    subscribed_topic_regex: Annotated[str | None, Since(1)] = None
    server_assignor: str | None = None
    topic_partitions: list[TopicPartitions] | None = None


class Assignment(Message):
    topic_partitions: list[TopicPartitions] = []


class ConsumerGroupHeartbeatResponse(Message):
    throttle_time_ms: Int32 = 0
    error_code: Int16 = 0
    error_message: str | None = None
    member_id: str | None = None
    member_epoch: Int32 = 0
    heartbeat_interval_ms: Int32 = 0
    assignment: Assignment | None = None


class ConsumerGroupDescribeRequest(Message):
    group_ids: list[str] = []
    include_authorized_operations: bool = False


class DescribedTopicPartitions(Message):
    topic_id: Uuid = NO_UUID
    topic_name: str = ""
    partitions: list[Int32] = []


class DescribedAssignment(FrozenMessage):
    topic_partitions: list[DescribedTopicPartitions] = []


class DescribedConsumer(Message):
    member_id: str = ""
    instance_id: str | None = None
    rack_id: str | None = None
    member_epoch: Int32 = 0
    client_id: str = ""
    client_host: str = ""
    subscribed_topic_names: list[str] = []
    subscribed_topic_regex: str | None = None
    assignment: DescribedAssignment = DescribedAssignment()
    target_assignment: DescribedAssignment = DescribedAssignment()
    # 0 for a member that speaks the classic protocol, 1 for the others.
    member_type: Annotated[Int8, Since(1)] = -1


class DescribedConsumerGroup(Message):
    error_code: Int16 = 0
    error_message: str | None = None
    group_id: str = ""
    group_state: str = ""
    group_epoch: Int32 = 0
    assignment_epoch: Int32 = 0
    assignor_name: str = ""
    members: list[DescribedConsumer] = []
    authorized_operations: Int32 = OPERATIONS_OMITTED


class ConsumerGroupDescribeResponse(Message):
    throttle_time_ms: Int32 = 0
    groups: list[DescribedConsumerGroup] = []


class NamedPartitions(Message):
    topic: str = ""
    partitions: list[Int32] = []


class ConsumerProtocolSubscription(Message):
    """A consumer's member data in JoinGroup, after two bytes of version."""

    topics: list[str] = []
    user_data: bytes | None = None
    owned_partitions: Annotated[list[NamedPartitions], Since(1)] = []
    generation_id: Annotated[Int32, Since(2)] = -1
    rack_id: Annotated[str | None, Since(3)] = None


class ConsumerProtocolAssignment(Message):
    """A consumer's assignment in SyncGroup, after two bytes of version."""

    assigned_partitions: list[NamedPartitions] = []
    user_data: bytes | None = None
