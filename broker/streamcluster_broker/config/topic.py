"""The settings in force for one topic: its own, over the broker's."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct

from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.config.setting import ConfigError
from streamcluster_broker.config.topic_settings import TOPIC_SETTINGS
from streamcluster_broker.storage.config import LogConfig
from streamcluster_wire.compression import Compression

_CODECS = {"uncompressed": 0} | {codec.name.lower(): int(codec) for codec in Compression if codec}


class TopicConfig(Struct, frozen=True, kw_only=True):
    log: LogConfig
    max_message_bytes: int
    max_decompressed_bytes: int
    max_record_bytes: int
    # None keeps the producer's.
    codec: int | None
    # Whether either of the last two asks for anything.
    constrains_compression: bool
    flush_each_write: bool
    log_append_time: bool
    # How far a producer's timestamp may be from the leader's clock.
    timestamp_before_max_ms: int
    timestamp_after_max_ms: int


def topic_config(
    broker: BrokerConfig, overrides: Mapping[str, str], internal: bool = False
) -> TopicConfig:
    """Never raises: a value that another release recorded and this one cannot read is skipped."""

    def value(name: str) -> Any:
        entry = TOPIC_SETTINGS[name]
        if name in overrides:
            with suppress(ConfigError):
                return entry.setting.parse(overrides[name])
        return broker.value_of(entry.broker_name or name)

    policy, max_record_bytes = value("cleanup.policy"), value("max.decompressed.message.bytes")
    codec = _CODECS.get(value("compression.type"))
    return TopicConfig(
        log=LogConfig(
            segment_bytes=value("segment.bytes"),
            segment_ms=value("segment.ms"),
            segment_jitter_ms=value("segment.jitter.ms"),
            flush_ms=value("flush.ms"),
            retention_ms=value("retention.ms"),
            retention_bytes=value("retention.bytes"),
            delete="delete" in policy,
            compact="compact" in policy,
            delete_retention_ms=value("delete.retention.ms"),
            min_compaction_lag_ms=value("min.compaction.lag.ms"),
            max_compaction_lag_ms=value("max.compaction.lag.ms"),
            min_cleanable_dirty_ratio=value("min.cleanable.dirty.ratio"),
            producer_expiration_ms=broker.producer_id_expiration_ms,
            internal=internal,
        ),
        max_message_bytes=value("max.message.bytes"),
        max_decompressed_bytes=broker.max_decompressed_bytes,
        max_record_bytes=max_record_bytes,
        codec=codec,
        constrains_compression=codec is not None
        or max_record_bytes < broker.max_decompressed_bytes,
        flush_each_write=value("flush.messages") == 1,
        log_append_time=value("message.timestamp.type") == "LogAppendTime",
        timestamp_before_max_ms=value("message.timestamp.before.max.ms"),
        timestamp_after_max_ms=value("message.timestamp.after.max.ms"),
    )
