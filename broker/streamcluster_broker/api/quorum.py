"""DescribeQuorum, by which tools find the controller.

There is no Raft log. The controller is shown as the only voter, at the register's revision.
"""

from streamcluster_broker.api.call import Call, Cluster, Handlers
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.quorum import (
    DescribeQuorumRequest,
    DescribeQuorumResponse,
    QuorumListener,
    QuorumNode,
    QuorumPartition,
    QuorumTopic,
    ReplicaState,
)

METADATA_TOPIC = "__cluster_metadata"


class QuorumApi:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def handlers(self) -> Handlers:
        return {DescribeQuorumRequest: self._describe}

    def _describe(self, call: Call, request: DescribeQuorumRequest) -> None:
        state = self._cluster.state
        controller = state.brokers.get(state.controller)
        asked = [
            (topic.topic_name, [each.partition_index for each in topic.partitions])
            for topic in request.topics
        ]
        if asked != [(METADATA_TOPIC, [0])]:
            why = f"Only partition 0 of {METADATA_TOPIC} can be described."
            call.reply(_refusal(request, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, why))
        elif controller is None:
            call.reply(_refusal(request, ErrorCode.NOT_LEADER_OR_FOLLOWER, "No controller yet."))
        else:
            partition = QuorumPartition(
                leader_id=controller.id,
                leader_epoch=state.controller_epoch,
                high_watermark=state.revision,
                current_voters=[
                    ReplicaState(replica_id=controller.id, log_end_offset=state.revision)
                ],
            )
            listener = QuorumListener(name="PLAINTEXT", host=controller.host, port=controller.port)
            call.reply(
                DescribeQuorumResponse(
                    topics=[QuorumTopic(topic_name=METADATA_TOPIC, partitions=[partition])],
                    nodes=[QuorumNode(node_id=controller.id, listeners=[listener])],
                )
            )


def _refusal(request: DescribeQuorumRequest, code: ErrorCode, why: str) -> DescribeQuorumResponse:
    return DescribeQuorumResponse(
        topics=[
            QuorumTopic(
                topic_name=topic.topic_name,
                partitions=[
                    QuorumPartition(
                        partition_index=each.partition_index, error_code=code, error_message=why
                    )
                    for each in topic.partitions
                ],
            )
            for topic in request.topics
        ]
    )
