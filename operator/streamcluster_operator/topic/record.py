"""The record of the topics that go with their resources. It does the work of a finalizer.

It is a ConfigMap that the cluster owns. So a deletion is noticed however long the operator was
away, nothing holds up the end of a namespace, and the record goes with the cluster.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from streamcluster_operator.kinds import CONFIG_MAP, Owner, owned_by
from streamcluster_operator.resources.model import Manifest
from streamcluster_operator.topic.facts import Declared

_DEFINITION = "definition"
_TOPIC_ID = re.compile(r"[-_A-Za-z0-9]{22}")


class Record(NamedTuple):
    # Names by topic id.
    topics: dict[str, str]
    # The uid of the StreamTopic CRD. Resources that went with their CRD delete nothing.
    definition: str = ""

    @classmethod
    def of(cls, config_map: Manifest | None, cluster: Owner) -> "Record":
        """One that an earlier cluster of this name left, or a backup restored, counts as empty."""
        if config_map is None or not owned_by(config_map, cluster.uid):
            return cls({})
        data = config_map.get("data", {})
        topics = {key: name for key, name in data.items() if _TOPIC_ID.fullmatch(key)}
        return cls(topics, data.get(_DEFINITION, ""))

    def config_map(self, cluster: Owner) -> Manifest:
        data = self.topics | {_DEFINITION: self.definition}
        return cluster.child(CONFIG_MAP, record_name(cluster), data=data)

    def abandoned(self, declared: Iterable[Declared], definition: str) -> dict[str, str]:
        """Those that no resource names any more. Any resource that does keeps its topic alive."""
        if not definition or definition != self.definition:
            return {}
        named = {each.topic for each in declared}
        return {topic_id: name for topic_id, name in self.topics.items() if name not in named}


def record_name(cluster: Owner) -> str:
    return f"{cluster.name}-topics"
