"""The settings of one log, with Kafka's defaults."""

from msgspec import Struct

DAY_MS = 24 * 60 * 60 * 1000


class LogConfig(Struct, frozen=True, kw_only=True):
    segment_bytes: int = 1 << 30
    segment_ms: int = 7 * DAY_MS
    # A negative retention means no limit.
    retention_ms: int = 7 * DAY_MS
    retention_bytes: int = -1
    # The two halves of Kafka's cleanup.policy.
    delete: bool = True
    compact: bool = False
    delete_retention_ms: int = DAY_MS
    min_compaction_lag_ms: int = 0
    min_cleanable_dirty_ratio: float = 0.5
    producer_expiration_ms: int = DAY_MS
