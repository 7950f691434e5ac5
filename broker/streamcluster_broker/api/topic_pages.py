"""DescribeTopicPartitions: topics and their partitions, a page at a time."""

from streamcluster_broker.api.call import Call, Cluster, Handlers
from streamcluster_broker.api.cluster import TOPIC_OPERATIONS, live_nodes, why_absent, why_no_leader
from streamcluster_broker.metadata.state import INTERNAL_TOPICS, NO_NODE, Topic
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import OPERATIONS_OMITTED
from streamcluster_wire.messages.cluster import (
    Cursor,
    DescribeTopicPartitionsRequest,
    DescribeTopicPartitionsResponse,
    DescribeTopicPartitionsResponsePartition,
    DescribeTopicPartitionsResponseTopic,
)

MAX_PARTITIONS_PER_PAGE = 2000


class TopicPageApi:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def handlers(self) -> Handlers:
        return {DescribeTopicPartitionsRequest: self._describe_partitions}

    def _describe_partitions(self, call: Call, request: DescribeTopicPartitionsRequest) -> None:
        state = self._cluster.state
        asked = [topic.name for topic in request.topics]
        names = sorted(set(asked) or state.topics)
        cursor = request.cursor or Cursor()
        lost = request.cursor and request.topics and cursor.topic_name not in names
        if lost or cursor.partition_index < 0:
            refused = [_refused(name, ErrorCode.INVALID_REQUEST) for name in asked]
            call.reply(DescribeTopicPartitionsResponse(topics=refused))
            return
        live = live_nodes(state)
        leader_errors = why_no_leader(state, live, call.arrival.listener)
        room = max(1, min(request.response_partition_limit, MAX_PARTITIONS_PER_PAGE))
        topics, next_cursor = [], None
        for name in (name for name in names if name >= cursor.topic_name):
            if not room:
                next_cursor = Cursor(topic_name=name)
                break
            topic = state.topics.get(name)
            if topic is None:
                topics.append(_refused(name, why_absent(name), TOPIC_OPERATIONS))
                continue
            first = cursor.partition_index if name == cursor.topic_name else 0
            end = min(len(topic.partitions), first + room)
            topics.append(_topic_page(topic, range(first, end), live, leader_errors))
            room -= len(topics[-1].partitions)
            if end < len(topic.partitions):
                next_cursor = Cursor(topic_name=name, partition_index=end)
                break
        call.reply(DescribeTopicPartitionsResponse(topics=topics, next_cursor=next_cursor))


def _topic_page(
    topic: Topic, indexes: range, live: set[int], leader_errors: dict[int, int]
) -> DescribeTopicPartitionsResponseTopic:
    return DescribeTopicPartitionsResponseTopic(
        name=topic.name,
        topic_id=topic.id,
        is_internal=topic.name in INTERNAL_TOPICS,
        partitions=[
            DescribeTopicPartitionsResponsePartition(
                partition_index=index,
                leader_id=NO_NODE if leader_errors[partition.leader] else partition.leader,
                leader_epoch=partition.leader_epoch,
                replica_nodes=list(partition.replicas),
                isr_nodes=list(partition.isr),
                eligible_leader_replicas=list(partition.eligible),
                last_known_elr=list(partition.suspects),
                offline_replicas=[node for node in partition.replicas if node not in live],
            )
            for index, partition in ((index, topic.partitions[index]) for index in indexes)
        ],
        topic_authorized_operations=TOPIC_OPERATIONS,
    )


def _refused(
    name: str, code: ErrorCode, operations: int = OPERATIONS_OMITTED
) -> DescribeTopicPartitionsResponseTopic:
    return DescribeTopicPartitionsResponseTopic(
        error_code=code, name=name, topic_authorized_operations=operations
    )
