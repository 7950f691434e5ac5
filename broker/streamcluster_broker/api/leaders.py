"""Finding a request's partition among those that this shard leads, or pointing to who does."""

from streamcluster_broker.metadata.state import NO_NODE, broker_of
from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.manager import NO_LEADERS, ReplicaManager
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.produce import LeaderIdAndEpoch, NodeEndpoint

_REDIRECTS = (ErrorCode.NOT_LEADER_OR_FOLLOWER, ErrorCode.FENCED_LEADER_EPOCH)
_NO_HINT = LeaderIdAndEpoch()


def find_leader(
    replicas: ReplicaManager, topic_key: str | bytes, index: int, client_epoch: int
) -> Leader | ErrorCode:
    leader = replicas.leaders.get(topic_key, NO_LEADERS).get(index)
    if leader is None:
        return replicas.why_not_leader(topic_key, index)
    return epoch_error(client_epoch, leader.epoch) or leader


def epoch_error(client_epoch: int, epoch: int) -> ErrorCode | None:
    if client_epoch < 0 or client_epoch == epoch:
        return None
    return ErrorCode.FENCED_LEADER_EPOCH if client_epoch < epoch else ErrorCode.UNKNOWN_LEADER_EPOCH


def leader_hint(
    replicas: ReplicaManager,
    topic_key: str | bytes,
    index: int,
    error: int,
    endpoints: list[NodeEndpoint],
    listener: str,
) -> LeaderIdAndEpoch:
    """Saves the client a Metadata request (KIP-951). Adds the leader's address to `endpoints`."""
    # A leader steps down before it applies the revision that names its heir.
    state, known = replicas.newest, replicas.find_topic(topic_key)
    topic = known and state.topics.get(known.name)
    if error not in _REDIRECTS or known is None or topic is None or topic.id != known.id:
        return _NO_HINT
    # The topic may have been made again, smaller, while the request waited.
    if not 0 <= index < len(topic.partitions):
        return _NO_HINT
    partition = topic.partitions[index]
    node = partition.leader
    if node == NO_NODE or (address := state.address_of(node, listener)) is None:
        return _NO_HINT
    if all(endpoint.node_id != node for endpoint in endpoints):
        (host, port), rack = address, state.rack_of(broker_of(node))
        endpoints.append(NodeEndpoint(node_id=node, host=host, port=port, rack=rack))
    return LeaderIdAndEpoch(leader_id=node, leader_epoch=partition.leader_epoch)
