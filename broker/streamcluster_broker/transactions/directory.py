"""Which shard coordinates a transactional id."""

from streamcluster_broker.metadata.keys import partition_for
from streamcluster_broker.metadata.state import NO_NODE, TRANSACTIONS_TOPIC, ClusterState


def coordinator_of(state: ClusterState, transactional_id: str) -> int:
    """A node id, or NO_NODE."""
    topic = state.topics.get(TRANSACTIONS_TOPIC)
    if topic is None:
        return NO_NODE
    return topic.partitions[partition_for(transactional_id, len(topic.partitions))].leader
