"""Which shard coordinates a transactional id, and where on this shard it is kept."""

from streamcluster_broker.api.call import Cluster
from streamcluster_broker.metadata.keys import partition_for
from streamcluster_broker.metadata.state import NO_NODE, TRANSACTIONS_TOPIC, ClusterState
from streamcluster_broker.transactions.ledger import Ledger
from streamcluster_broker.transactions.partition import TransactionPartition
from streamcluster_wire.errors import ErrorCode


def coordinator_of(state: ClusterState, transactional_id: str) -> int:
    """A node id, or NO_NODE."""
    topic = state.topics.get(TRANSACTIONS_TOPIC)
    if topic is None:
        return NO_NODE
    return topic.partitions[partition_for(transactional_id, len(topic.partitions))].leader


class Directory:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.partitions: dict[int, TransactionPartition] = {}

    def ledgers(self) -> list[Ledger]:
        return [partition.ledger for partition in self.partitions.values()]

    def find(self, transactional_id: str) -> Ledger | ErrorCode:
        if not transactional_id:
            return ErrorCode.INVALID_REQUEST
        topic = self._cluster.state.topics.get(TRANSACTIONS_TOPIC)
        if topic is None:
            return ErrorCode.NOT_COORDINATOR
        partition = self.partitions.get(partition_for(transactional_id, len(topic.partitions)))
        return partition.ledger if partition else ErrorCode.NOT_COORDINATOR
