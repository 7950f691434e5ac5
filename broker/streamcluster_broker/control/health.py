"""What the metadata says about one broker's partitions."""

from streamcluster_broker.metadata.state import NO_NODE, ClusterState, broker_of
from streamcluster_broker.status import PartitionCounts


def count_partitions(state: ClusterState, broker: int) -> PartitionCounts:
    hosted = led = catching_up = under_replicated = offline = 0
    for topic in state.topics.values():
        for partition in topic.partitions:
            under_replicated += partition.is_under_replicated
            offline += partition.leader == NO_NODE
            for node in partition.replicas:
                if broker_of(node) == broker:
                    hosted += 1
                    led += partition.leader == node
                    is_behind = node not in partition.isr and node not in partition.adding
                    catching_up += partition.leader != NO_NODE and is_behind
    return PartitionCounts(
        hosted=hosted,
        led=led,
        catching_up=catching_up,
        under_replicated=under_replicated,
        offline=offline,
    )


def is_formed(state: ClusterState) -> bool:
    """Until then a new topic could not be given all its replicas."""
    return 0 < state.founders <= len(state.brokers)
