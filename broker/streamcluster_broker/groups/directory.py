"""Which partition of the offsets topic a group lives in, and whether this shard leads it."""

from streamcluster_broker.api.call import Cluster
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups.classic import ClassicGroup
from streamcluster_broker.groups.partition import GroupPartition
from streamcluster_broker.metadata.keys import partition_for
from streamcluster_broker.metadata.state import OFFSETS_TOPIC
from streamcluster_wire.errors import ErrorCode


class Directory:
    def __init__(self, cluster: Cluster, config: BrokerConfig) -> None:
        self.partitions: dict[int, GroupPartition] = {}
        self._cluster = cluster
        self._config = config

    @property
    def group_count(self) -> int:
        return sum(len(partition.groups) for partition in self.partitions.values())

    def find(self, group_id: str) -> GroupPartition | None:
        topic = self._cluster.state.topics.get(OFFSETS_TOPIC)
        if topic is None:
            return None
        return self.partitions.get(partition_for(group_id, len(topic.partitions)))

    def for_reading(self, group_id: str) -> GroupPartition | ErrorCode:
        partition = self.find(group_id)
        if partition is None:
            return ErrorCode.NOT_COORDINATOR
        if not partition.has_loaded(group_id):
            return ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
        return partition

    def for_writing(self, group_id: str) -> GroupPartition | ErrorCode:
        partition = self.for_reading(group_id)
        if not isinstance(partition, ErrorCode) and group_id in partition.dying:
            return ErrorCode.COORDINATOR_NOT_AVAILABLE
        return partition

    def keep_alive(self, group_id: str, member_id: str) -> None:
        """A group may wait for its last records for longer than its members' sessions."""
        if (partition := self.find(group_id)) and (group := partition.groups.get(group_id)):
            group.keep_alive(member_id)

    def create(self, partition: GroupPartition, group_id: str) -> ClassicGroup | ErrorCode:
        if self.group_count >= self._config.max_groups:
            return ErrorCode.POLICY_VIOLATION
        return partition.table.create(group_id)
