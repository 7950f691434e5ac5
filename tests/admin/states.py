"""Cluster states for the tests of topic changes."""

from streamcluster_broker.metadata.draft import Draft
from streamcluster_broker.metadata.state import Broker, ClusterState
from streamcluster_broker.metadata.topic_changes import CreateTopic


def draft_of(brokers=3, shards=1, fenced=(), racks=None):
    registered = {
        number: Broker(
            id=number,
            incarnation=1,
            disk_id="disk",
            shards=shards,
            rack=racks and racks[number],
            host=f"broker-{number}",
            port=9092,
            peer_host=f"broker-{number}",
            peer_port=9192,
            metrics_port=9293,
            fenced=number in fenced,
        )
        for number in range(brokers)
    }
    return Draft(ClusterState(cluster_id="test", controller=0, brokers=registered))


def creation(name="t", partitions=1, factor=3, **fields):
    fields.setdefault("topic_id", name.encode()[-16:].rjust(16, b"#"))
    return CreateTopic(name=name, partitions=partitions, replication_factor=factor, **fields)


def create(draft, name="t", partitions=1, factor=3, **fields):
    outcome = creation(name, partitions, factor, **fields).apply(draft)
    assert outcome.error == 0, outcome.message
    return draft.state.topics[name]
