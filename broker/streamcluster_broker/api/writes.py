"""Why a leader does not take a client's batch, whichever protocol brought it."""

from streamcluster_broker.replication.leader import Leader
from streamcluster_wire.errors import BatchError, ErrorCode

ACKS_ALL = -1


def internal_topic() -> BatchError:
    return BatchError(ErrorCode.INVALID_TOPIC_EXCEPTION, "the topic is internal")


def too_large(leader: Leader, size: int) -> BatchError:
    limit = leader.config.max_message_bytes
    message = f"the batch has {size} bytes, and max.message.bytes is {limit}"
    return BatchError(ErrorCode.MESSAGE_TOO_LARGE, message)


def too_few_replicas() -> BatchError:
    message = "fewer replicas are in sync than min.insync.replicas"
    return BatchError(ErrorCode.NOT_ENOUGH_REPLICAS, message)
