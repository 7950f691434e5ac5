import pytest

from streamcluster_broker.config.broker import ConfigError, parse_broker_config
from streamcluster_broker.config.describe import Source, describe_topic
from streamcluster_broker.config.topic import TopicConfig, topic_config
from streamcluster_broker.config.topic_settings import TOPIC_SETTINGS, check_topic_config
from streamcluster_broker.storage.config import LogConfig

BROKER = parse_broker_config({"log.retention.hours": 2, "log.roll.hours": 1})


def test_every_honoured_setting_takes_effect():
    overrides = {
        "cleanup.policy": "compact",
        "compression.type": "lz4",
        "delete.retention.ms": "11",
        "flush.messages": "1",
        "flush.ms": "19",
        "max.compaction.lag.ms": "20",
        "max.decompressed.message.bytes": "21",
        "max.message.bytes": "12",
        "message.timestamp.after.max.ms": "17",
        "message.timestamp.before.max.ms": "18",
        "message.timestamp.type": "LogAppendTime",
        "min.cleanable.dirty.ratio": "0.25",
        "min.compaction.lag.ms": "13",
        "min.insync.replicas": "3",
        "retention.bytes": "14",
        "retention.ms": "15",
        "segment.bytes": "2000000",
        "segment.jitter.ms": "22",
        "segment.ms": "16",
    }
    assert set(overrides) == {name for name, entry in TOPIC_SETTINGS.items() if entry.broker_name}
    assert topic_config(BROKER, overrides) == TopicConfig(
        log=LogConfig(
            segment_bytes=2_000_000,
            segment_ms=16,
            segment_jitter_ms=22,
            flush_ms=19,
            max_compaction_lag_ms=20,
            retention_ms=15,
            retention_bytes=14,
            delete=False,
            compact=True,
            delete_retention_ms=11,
            min_compaction_lag_ms=13,
            min_cleanable_dirty_ratio=0.25,
        ),
        max_message_bytes=12,
        max_decompressed_bytes=BROKER.max_decompressed_bytes,
        max_record_bytes=21,
        codec=3,
        constrains_compression=True,
        flush_each_write=True,
        log_append_time=True,
        timestamp_after_max_ms=17,
        timestamp_before_max_ms=18,
    )


def test_the_broker_fills_in_what_is_absent_or_unreadable():
    config = topic_config(BROKER, {"retention.ms": "soon", "from.a.later.release": "1"})
    assert (config.log.retention_ms, config.log.segment_ms) == (7_200_000, 3_600_000)
    assert not config.flush_each_write


def test_what_streams_connect_and_mirror_maker_set_is_accepted():
    values = {
        "cleanup.policy": "compact,delete",
        "compression.type": "producer",
        "max.compaction.lag.ms": "86400000",
        "message.timestamp.after.max.ms": "9223372036854775807",
        "message.timestamp.type": "CreateTime",
        "retention.ms": "-1",
        "segment.bytes": "52428800",
        "segment.index.bytes": "52428800",
        "unclean.leader.election.enable": "false",
    }
    assert check_topic_config(values) == values


def test_all_that_is_described_can_be_set_again():
    described = {entry.setting.name: entry.value for entry in describe_topic(BROKER, {})}
    assert check_topic_config(described) == described


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("unclean.leader.election.enable", "true", "never elected"),
        ("compression.type", "none", "or uncompressed or"),
        ("compression.gzip.level", "0", "from 1 to 9, or -1"),
        ("remote.storage.enable", "TRUE", "no tiered storage"),
        ("retension.ms", "1", "did you mean retention.ms?"),
        ("segment.bytes", "1000", "at least 1048576"),
        ("flush.ms", "often", "must be a whole number"),
        ("leader.replication.throttled.replicas", "0" * 40_000, "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_what_would_not_be_honoured_is_refused(name, value, message):
    with pytest.raises(ConfigError) as caught:
        check_topic_config({name: value})
    assert message in str(caught.value)


def test_origins_run_from_the_topic_to_the_default():
    described = {
        entry.setting.name: entry for entry in describe_topic(BROKER, {"retention.ms": "5"}, 1)
    }
    assert described["retention.ms"].origins == [
        ("retention.ms", "5", Source.TOPIC),
        ("log.retention.hours", "2", Source.BROKER_FILE),
        ("log.retention.hours", "168", Source.DEFAULT),
    ]
    assert described["segment.ms"].value == "3600000"
    assert described["min.insync.replicas"].value == "1", "the recorded minimum is the one in force"
