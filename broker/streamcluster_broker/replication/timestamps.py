"""Keeps a topic's timestamps as near to the leader's clock as its settings ask."""

from streamcluster_broker.config.topic import TopicConfig
from streamcluster_wire.batch import BatchInfo, timestamps_outside
from streamcluster_wire.errors import ErrorCode, RecordsError

_LARGEST = 2**63 - 1
# Below any timestamp.
ALWAYS_CHECK = -_LARGEST - 2


def check_timestamps(batch: memoryview, info: BatchInfo, config: TopicConfig, now_ms: int) -> int:
    """Raises `RecordsError`. Returns a timestamp up to which later batches need no check."""
    has_floor = config.timestamp_before_max_ms < _LARGEST
    earliest = now_ms - config.timestamp_before_max_ms
    latest = min(now_ms + config.timestamp_after_max_ms, _LARGEST)
    if info.max_timestamp > latest or (has_floor and info.min_timestamp < earliest):
        reason = f"is out of range: the topic takes {earliest} to {latest}"
        outside = timestamps_outside(batch, earliest, latest, config.max_decompressed_bytes)
        raise RecordsError(
            ErrorCode.INVALID_TIMESTAMP,
            [(index, f"the timestamp {ms} of record {index} {reason}") for index, ms in outside],
        )
    return ALWAYS_CHECK if has_floor else latest
