"""Which replica a consumer reads: the leader, or an in-sync follower in its rack (KIP-392)."""

from enum import IntEnum

from streamcluster_broker.api.leaders import epoch_error
from streamcluster_broker.config.broker import RACK_AWARE_SELECTOR
from streamcluster_broker.metadata.state import NO_NODE, broker_of
from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.manager import NO_LEADERS, ReplicaManager
from streamcluster_broker.replication.mirror import Mirror
from streamcluster_wire.errors import ErrorCode

Source = Leader | Mirror

# In place of a replica's id: a tool that compares replicas, and so may read any of them.
DEBUGGING_CONSUMER = -2
ISOLATION_LEVELS = READ_UNCOMMITTED, READ_COMMITTED = 0, 1


class Reach(IntEnum):
    """Where a client stands, seen from this broker."""

    UNKNOWN = 0  # leaders serve it
    NEAR = 1  # followers do too
    FAR = 2  # leaders send it to a follower in its rack, if there is one


def reach_of(replicas: ReplicaManager, rack: str) -> Reach:
    if replicas.config.replica_selector_class != RACK_AWARE_SELECTOR:
        return Reach.UNKNOWN
    state, me = replicas.state, broker_of(replicas.node_id)
    if me in state.brokers and state.rack_of(me) == rack:
        return Reach.NEAR
    has_rack = any(state.rack_of(broker) == rack for broker in state.brokers)
    return Reach.FAR if has_rack else Reach.UNKNOWN


def find_source(
    replicas: ReplicaManager, topic_key: str | bytes, index: int, client_epoch: int, reach: Reach
) -> Source | ErrorCode:
    if leader := replicas.leaders.get(topic_key, NO_LEADERS).get(index):
        return epoch_error(client_epoch, leader.epoch) or leader
    topic = replicas.find_topic(topic_key)
    replica = replicas.replicas.get((topic.id, index)) if topic else None
    follower = replica.follower if replica else None
    if follower is None or reach is not Reach.NEAR:
        return replicas.why_not_leader(topic_key, index)
    return (
        epoch_error(client_epoch, follower.epoch)
        or follower.admit_reader()
        or ErrorCode.NOT_LEADER_OR_FOLLOWER
    )


def follower_in_rack(
    replicas: ReplicaManager, leader: Leader, index: int, rack: str, offset: int
) -> int:
    """One that is in sync, holds all that is committed and can serve `offset`; or NO_NODE."""
    state, log = replicas.state, leader.log
    if not log.start_offset <= offset <= log.high_watermark:
        return NO_NODE
    best, most = NO_NODE, log.high_watermark - 1
    for node in state.topics[leader.topic].partitions[index].isr:
        broker, feed = broker_of(node), replicas.feed_to(node, leader)
        if (
            feed
            and feed.acknowledged > most
            and feed.standing.may_serve
            and feed.standing.start_offset <= offset
            and state.rack_of(broker) == rack
            and broker not in replicas.unreached
        ):
            best, most = node, feed.acknowledged
    return best


def out_of_range_error(source: Source, offset: int) -> ErrorCode:
    """Some clients jump at OFFSET_OUT_OF_RANGE, so a follower gives it only if the leader would."""
    if isinstance(source, Mirror) and offset >= source.leaders_start:
        # Retention may have moved its start, and the leader must not send the client back.
        source.report()
        return ErrorCode.NOT_LEADER_OR_FOLLOWER
    return ErrorCode.OFFSET_OUT_OF_RANGE


def end_of_epoch(source: Source, epoch: int) -> tuple[int, int]:
    """The last epoch up to this one, and where it ends. -1 for both if it is yet to come."""
    if epoch == source.epoch:
        return epoch, source.log.end_offset
    if not 0 <= epoch < source.epoch:
        return -1, -1
    known, end_offset = source.log.end_of_epoch(epoch)
    return epoch if known < 0 else known, end_offset
