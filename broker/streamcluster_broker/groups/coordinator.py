"""One shard's group coordinator. It serves the groups of the offsets partitions that it leads."""

from streamcluster_broker.acl.authorizer import Authorizer
from streamcluster_broker.api.call import Cluster, Handlers
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups.admin_api import AdminApi
from streamcluster_broker.groups.budget import SHARD_BYTES, Budget
from streamcluster_broker.groups.commit_api import CommitApi
from streamcluster_broker.groups.consumer.api import ConsumerApi
from streamcluster_broker.groups.consumer.context import Context
from streamcluster_broker.groups.directory import Directory
from streamcluster_broker.groups.finder import Finder
from streamcluster_broker.groups.journal import Journal
from streamcluster_broker.groups.member_api import MemberApi
from streamcluster_broker.groups.offset_api import OffsetApi
from streamcluster_broker.groups.partition import GroupPartition
from streamcluster_broker.groups.progress import commits_within_limits
from streamcluster_broker.groups.topic_finder import TopicFinder
from streamcluster_broker.observe.readings import Offsets
from streamcluster_broker.runtime import Runtime
from streamcluster_wire.messages import commits, consumer_groups, groups
from streamcluster_wire.messages.cluster import FindCoordinatorRequest


class GroupCoordinator:
    def __init__(
        self,
        runtime: Runtime,
        cluster: Cluster,
        config: BrokerConfig,
        authorizer: Authorizer | None = None,
    ) -> None:
        self._runtime = runtime
        self._cluster = cluster
        self._config = config
        self._context = Context(runtime, cluster, config, authorizer)
        self._budget = Budget(SHARD_BYTES)
        self._directory = Directory(cluster, config)
        self._finder = Finder(runtime, cluster, config)
        self._topic_ids: set[bytes] = set()

    @property
    def group_count(self) -> int:
        return self._directory.group_count

    def commits(self) -> tuple[dict[str, Offsets], int]:
        led = self._directory.partitions.values()
        return commits_within_limits(each.offsets for each in led if each.loaded)

    def handlers(self) -> Handlers:
        members = MemberApi(self._directory, self._config)
        consumers = ConsumerApi(self._directory, self._context)
        topics = TopicFinder(self._cluster)
        committer = CommitApi(self._runtime, topics, self._config, self._directory)
        offsets = OffsetApi(topics, self._directory)
        admin = AdminApi(self._directory)
        return {
            FindCoordinatorRequest: self._finder.find,
            groups.JoinGroupRequest: members.join,
            groups.SyncGroupRequest: members.sync,
            groups.HeartbeatRequest: members.heartbeat,
            groups.LeaveGroupRequest: members.leave,
            consumer_groups.ConsumerGroupHeartbeatRequest: consumers.heartbeat,
            consumer_groups.ConsumerGroupDescribeRequest: consumers.describe,
            commits.OffsetCommitRequest: committer.commit,
            commits.TxnOffsetCommitRequest: committer.commit_in_transaction,
            commits.OffsetFetchRequest: offsets.fetch,
            commits.OffsetDeleteRequest: offsets.delete,
            groups.DescribeGroupsRequest: admin.describe,
            groups.ListGroupsRequest: admin.list,
            groups.DeleteGroupsRequest: admin.delete,
        }

    def lead(self, partition: int, journal: Journal) -> None:
        """Load a partition afresh.

        `cluster.state` must already be the one that made this shard its leader: an older one might
        lack a topic that the last leader knew, whose offsets would then be dropped.
        """
        self.resign(partition)
        self.state_changed()
        led = GroupPartition(partition, self._context, self._cluster, journal, self._budget)
        self._directory.partitions[partition] = led
        led.load()

    def resign(self, partition: int) -> None:
        if (led := self._directory.partitions.pop(partition, None)) is not None:
            led.close()

    def state_changed(self) -> None:
        for led in self._directory.partitions.values():
            led.follow_settings()
        known = self._topic_ids
        self._topic_ids = {topic.id for topic in self._cluster.state.topics.values()}
        if not known <= self._topic_ids:
            for led in self._directory.partitions.values():
                led.drop_deleted_topics()
