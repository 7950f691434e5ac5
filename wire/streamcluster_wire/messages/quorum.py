"""Who leads the cluster's metadata, and how far it has come."""

from typing import Annotated

from streamcluster_wire.message import NO_UUID, Int16, Int32, Int64, Message, Since, UInt16, Uuid


class AskedQuorumPartition(Message):
    partition_index: Int32 = 0


class AskedQuorumTopic(Message):
    topic_name: str = ""
    partitions: list[AskedQuorumPartition] = []


class DescribeQuorumRequest(Message):
    topics: list[AskedQuorumTopic] = []


class ReplicaState(Message):
    replica_id: Int32 = 0
    replica_directory_id: Annotated[Uuid, Since(2)] = NO_UUID
    log_end_offset: Int64 = 0
    last_fetch_timestamp: Annotated[Int64, Since(1)] = -1
    last_caught_up_timestamp: Annotated[Int64, Since(1)] = -1


class QuorumPartition(Message):
    partition_index: Int32 = 0
    error_code: Int16 = 0
    error_message: Annotated[str | None, Since(2)] = ""
    leader_id: Int32 = 0
    leader_epoch: Int32 = 0
    high_watermark: Int64 = 0
    current_voters: list[ReplicaState] = []
    observers: list[ReplicaState] = []


class QuorumTopic(Message):
    topic_name: str = ""
    partitions: list[QuorumPartition] = []


class QuorumListener(Message):
    name: str = ""
    host: str = ""
    port: UInt16 = 0


class QuorumNode(Message):
    node_id: Int32 = 0
    listeners: list[QuorumListener] = []


class DescribeQuorumResponse(Message):
    error_code: Int16 = 0
    error_message: Annotated[str | None, Since(2)] = ""
    topics: list[QuorumTopic] = []
    nodes: Annotated[list[QuorumNode], Since(2)] = []
