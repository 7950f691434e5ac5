"""The settings of one log, with Kafka's defaults."""

from zlib import crc32

from msgspec import Struct

DAY_MS = 24 * 60 * 60 * 1000
NEVER_MS = 2**63 - 1


class LogConfig(Struct, frozen=True, kw_only=True):
    segment_bytes: int = 1 << 30
    segment_ms: int = 7 * DAY_MS
    segment_jitter_ms: int = 0
    flush_ms: int = NEVER_MS
    # A negative retention means no limit.
    retention_ms: int = 7 * DAY_MS
    retention_bytes: int = -1
    # The two halves of Kafka's cleanup.policy.
    delete: bool = True
    compact: bool = False
    delete_retention_ms: int = DAY_MS
    min_compaction_lag_ms: int = 0
    max_compaction_lag_ms: int = NEVER_MS
    min_cleanable_dirty_ratio: float = 0.5
    producer_expiration_ms: int = DAY_MS
    # A coordinator replays it, so its compaction must not wait for that of others.
    internal: bool = False

    def roll_ms(self, folder: str, base_offset: int) -> int:
        """The age at which the segment with this base offset is closed."""
        age = min(self.segment_ms, self.max_compaction_lag_ms) if self.compact else self.segment_ms
        if self.segment_jitter_ms:
            age -= crc32(f"{folder}/{base_offset}".encode()) % min(self.segment_jitter_ms, age)
        return age
