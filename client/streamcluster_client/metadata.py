"""What the client last heard of brokers and leaders."""

from streamcluster_client.addresses import Address
from streamcluster_client.partition import Partition
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import NO_UUID
from streamcluster_wire.messages.cluster import MetadataResponse, MetadataResponseTopic

NO_NODE = -1


class Metadata:
    def __init__(self) -> None:
        self.nodes: dict[int, Address] = {}
        self.partition_counts: dict[str, int] = {}
        # The error code of each topic that was asked for and not found.
        self.topic_errors: dict[str, int] = {}
        self._topic_ids: dict[str, bytes] = {}
        # Node and epoch.
        self._leaders: dict[Partition, tuple[int, int]] = {}

    def leader(self, partition: Partition) -> int:
        node, _ = self._leaders.get(partition, (NO_NODE, -1))
        return node if node in self.nodes else NO_NODE

    def doubt(self, partition: Partition) -> None:
        """Believe the next answer, even with a lower epoch, as after a restore."""
        if partition in self._leaders:
            self._leaders[partition] = (self._leaders[partition][0], -1)

    def take_hint(self, partition: Partition, node: int, epoch: int) -> bool:
        """Believe a broker that names a newer leader, and say whether that node leads now."""
        if node in self.nodes and epoch > self._leaders.get(partition, (NO_NODE, -1))[1]:
            self._leaders[partition] = (node, epoch)
        return NO_NODE != node == self.leader(partition)

    def update(self, response: MetadataResponse) -> None:
        self.nodes = {node.node_id: Address(node.host, node.port) for node in response.brokers}
        for topic in response.topics:
            name = topic.name or ""
            if topic.partitions:
                self._update_topic(name, topic)
            else:
                self.topic_errors[name] = topic.error_code or ErrorCode.LEADER_NOT_AVAILABLE

    def _update_topic(self, name: str, topic: MetadataResponseTopic) -> None:
        # A broker that lags must not undo what another has told, but a new topic starts afresh.
        is_same = NO_UUID != topic.topic_id == self._topic_ids.get(name)
        known = self.partition_counts[name] if is_same else 0
        self._topic_ids[name] = topic.topic_id
        self.topic_errors.pop(name, None)
        self.partition_counts[name] = max(len(topic.partitions), known)
        for each in topic.partitions:
            partition = Partition(name, each.partition_index)
            if not is_same or each.leader_epoch >= self._leaders.get(partition, (0, -1))[1]:
                self._leaders[partition] = (each.leader_id, each.leader_epoch)
