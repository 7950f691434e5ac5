"""Every topic setting of Apache Kafka 4.4, and what StreamCluster does with it."""

import re
from collections.abc import Mapping

from msgspec import Struct, structs

from streamcluster_broker.config.broker import BROKER_SETTINGS, MIB
from streamcluster_broker.config.setting import (
    ConfigError,
    Setting,
    Value,
    long,
    quoted,
    spell,
    suggestion,
    switch,
    whole,
)


class TopicSetting(Struct, frozen=True):
    """It is fixed if it has a `refusal`. The `doc` of one without effect says so."""

    setting: Setting
    # The broker setting that gives its default.
    broker_name: str | None = None
    # Why no value but the default is accepted.
    refusal: str | None = None


def _honoured(name: str, broker_name: str, doc: str | None = None) -> TopicSetting:
    setting = BROKER_SETTINGS[broker_name]
    return TopicSetting(structs.replace(setting, name=name, doc=doc or setting.doc), broker_name)


def _throttled(side: str) -> TopicSetting:
    name = f"{side}.replication.throttled.replicas"
    doc = f"The partition:node pairs, or *, that {side}.replication.throttled.rate limits."
    return TopicSetting(Setting(name=name, kind="list", default=(), doc=doc))


def _inert(name: str, default: Value, setting: Setting) -> TopicSetting:
    doc = f"No effect: {setting.doc}."
    return TopicSetting(structs.replace(setting, name=name, default=default, doc=doc))


def _fixed(name: str, default: Value, setting: Setting) -> TopicSetting:
    doc = f"Only {spell(default)} is accepted: {setting.doc}."
    described = structs.replace(setting, name=name, default=default, doc=doc)
    return TopicSetting(described, refusal=setting.doc)


_MAX_VALUE_LENGTH = 8000
_THROTTLED_REPLICAS = re.compile(r"|\*|[0-9]+:[0-9]+(,[0-9]+:[0-9]+)*")
_ONE_LEVEL = "the broker compresses at one fast level, so as not to stall"
_NO_TIERS = "there is no tiered storage"

TOPIC_SETTINGS = {
    entry.setting.name: entry
    for entry in (
        _honoured("cleanup.policy", "log.cleanup.policy"),
        _honoured("compression.type", "compression.type"),
        _honoured("delete.retention.ms", "log.cleaner.delete.retention.ms"),
        _honoured("flush.messages", "log.flush.interval.messages"),
        _honoured("flush.ms", "log.flush.interval.ms"),
        _honoured("max.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms"),
        _honoured("max.decompressed.message.bytes", "max.decompressed.message.bytes"),
        _honoured("max.message.bytes", "message.max.bytes"),
        _honoured("message.timestamp.after.max.ms", "log.message.timestamp.after.max.ms"),
        _honoured("message.timestamp.before.max.ms", "log.message.timestamp.before.max.ms"),
        _honoured("message.timestamp.type", "log.message.timestamp.type"),
        _honoured("min.cleanable.dirty.ratio", "log.cleaner.min.cleanable.ratio"),
        _honoured("min.compaction.lag.ms", "log.cleaner.min.compaction.lag.ms"),
        _honoured(
            "min.insync.replicas",
            "min.insync.replicas",
            "In-sync replicas needed to commit, up to the replica count.",
        ),
        _honoured("retention.bytes", "log.retention.bytes"),
        _honoured(
            "retention.ms", "log.retention.ms", "Age at which records are deleted; -1 is never."
        ),
        _honoured("segment.bytes", "log.segment.bytes"),
        _honoured("segment.jitter.ms", "log.roll.jitter.ms"),
        _honoured("segment.ms", "log.roll.ms", "Age at which a new segment starts."),
        _throttled("follower"),
        _throttled("leader"),
        _fixed("errors.deadletterqueue.group.enable", False, switch("there are no share groups")),
        _fixed("remote.storage.enable", False, switch(_NO_TIERS)),
        _fixed(
            "unclean.leader.election.enable",
            False,
            switch("a replica that may lack acknowledged records is never elected"),
        ),
        _inert("compression.gzip.level", -1, whole(_ONE_LEVEL, -1, 9)),
        _inert("compression.lz4.level", 9, whole(_ONE_LEVEL, 1, 17)),
        _inert("compression.zstd.level", 3, whole(_ONE_LEVEL, -131_072, 22)),
        _inert("file.delete.delay.ms", 60_000, long("a segment is deleted without delay")),
        _inert("index.interval.bytes", 4096, whole("the index sets its own spacing")),
        _inert("local.retention.bytes", -2, long(_NO_TIERS, -2)),
        _inert("local.retention.ms", -2, long(_NO_TIERS, -2)),
        _inert("preallocate", False, switch("segments grow as they are written")),
        _inert("remote.copy.lag.bytes", -1, long(_NO_TIERS, -1)),
        _inert("remote.copy.lag.ms", 0, long(_NO_TIERS, -1)),
        _inert("remote.log.copy.disable", False, switch(_NO_TIERS)),
        _inert("remote.log.delete.on.disable", False, switch(_NO_TIERS)),
        _inert("segment.index.bytes", 10 * MIB, whole("an index grows with its segment", 4)),
    )
}


def topic_setting(name: str) -> TopicSetting:
    if name not in TOPIC_SETTINGS:
        hint = suggestion(name, TOPIC_SETTINGS)
        raise ConfigError(f"Unknown topic config name: {quoted(name)}{hint}")
    return TOPIC_SETTINGS[name]


def check_topic_config(values: Mapping[str, str | None]) -> dict[str, str]:
    """The values as they are to be recorded, in Kafka's spelling, or a `ConfigError`."""
    checked = {}
    for name, text in values.items():
        entry = topic_setting(name)
        value = entry.setting.parse(text)
        if entry.refusal and value != entry.setting.default:
            raise ConfigError(f"{name}: {quoted(spell(value))} is not supported; {entry.refusal}")
        checked[name] = spell(value)
        if len(checked[name]) > _MAX_VALUE_LENGTH:
            raise ConfigError(f"{name}: longer than {_MAX_VALUE_LENGTH} characters")
        if name.endswith(".throttled.replicas") and not _THROTTLED_REPLICAS.fullmatch(spell(value)):
            fault = f"must be * or pairs of partition:node, not {quoted(spell(value))}"
            raise ConfigError(f"{name}: {fault}")
    if checked.get("compression.gzip.level") == "0":
        raise ConfigError("compression.gzip.level: must be from 1 to 9, or -1, not '0'")
    least, most = checked.get("min.compaction.lag.ms"), checked.get("max.compaction.lag.ms")
    if least and most and int(least) > int(most):
        raise ConfigError(f"min.compaction.lag.ms: {least} is over max.compaction.lag.ms, {most}")
    return checked
