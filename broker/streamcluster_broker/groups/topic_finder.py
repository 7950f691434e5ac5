"""Finds the topic that a request names."""

from streamcluster_broker.api.call import Cluster
from streamcluster_broker.metadata.state import Topic


class TopicFinder:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._indexed: dict[str, Topic] = {}
        self._by_id: dict[bytes, Topic] = {}

    def find(self, name_or_id: str | bytes) -> Topic | None:
        topics = self._cluster.state.topics
        if isinstance(name_or_id, str):
            return topics.get(name_or_id)
        if topics is not self._indexed:
            self._indexed = topics
            self._by_id = {topic.id: topic for topic in topics.values()}
        return self._by_id.get(name_or_id)
