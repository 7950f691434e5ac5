"""What all the groups of a shard share."""

from streamcluster_broker.acl.authorizer import Authorizer
from streamcluster_broker.api.call import Cluster
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.config.group_settings import group_value
from streamcluster_broker.groups.consumer.catalog import Catalog
from streamcluster_broker.groups.consumer.jobs import Jobs
from streamcluster_broker.runtime import Runtime


class Context:
    def __init__(
        self,
        runtime: Runtime,
        cluster: Cluster,
        config: BrokerConfig,
        authorizer: Authorizer | None,
    ) -> None:
        self.runtime = runtime
        self.config = config
        self.authorizer = authorizer
        self.jobs = Jobs(runtime)
        self._cluster = cluster
        self._catalog = Catalog(0, {})
        self._catalogued: object = None

    @property
    def catalog(self) -> Catalog:
        topics = self._cluster.state.topics
        acl_version = self.authorizer.version if self.authorizer else 0
        if topics is not self._catalogued or acl_version != self._catalog.acl_version:
            self._catalogued = topics
            self._catalog = self._catalog.following(topics, acl_version)
        return self._catalog

    def heartbeat_interval_ms(self, group_id: str) -> int:
        """Settings may be made one at a time, but none may let a member time out as told."""
        interval_ms = self.setting(group_id, "consumer.heartbeat.interval.ms")
        return min(interval_ms, self.setting(group_id, "consumer.session.timeout.ms") // 2)

    def setting(self, group_id: str, name: str) -> int:
        own = self._cluster.state.group_config.get(group_id, {})
        return int(group_value(self.config, own, name))
