"""The broker settings that StreamCluster honours. `BROKER_SETTINGS` is their catalogue."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple, get_type_hints

from msgspec import Struct, structs

from streamcluster_broker.config.setting import (
    INT_MAX,
    LONG_MAX,
    ConfigError,
    Setting,
    long,
    quoted,
    spell,
    suggestion,
    switch,
    whole,
)
from streamcluster_broker.settings import ConfigValue

__all__ = [
    "BROKER_SETTINGS",
    "LIVE_SETTINGS",
    "BrokerConfig",
    "ConfigError",
    "live_settings",
    "parse_broker_config",
]

KIB = 1024
MIB = 1024 * KIB
MINUTE_MS = 60_000
HOUR_MS = 60 * MINUTE_MS
RACK_AWARE_SELECTOR = "org.apache.kafka.common.replica.RackAwareReplicaSelector"
LEADER_SELECTOR = "org.apache.kafka.common.replica.LeaderSelector"


class Altered(NamedTuple):
    """What admin clients have set for one node and for all, and the value that this hides."""

    name: str
    own: str | None
    shared: str | None
    beneath: Any


class BrokerConfig(Struct, kw_only=True):
    """Attributes are Kafka's names with underscores. Those in `_ms` are the ones in force.

    A shard's parts share one of these, which `LiveConfig` changes in place: read a live setting
    where it is used, or have `Shard` pass the change on.
    """

    num_partitions: Annotated[int, whole("Partitions of a topic made without a count.", 1)] = 1
    default_replication_factor: Annotated[
        int,
        whole("Replicas of a topic made without a factor; fewer by default if brokers are.", 1),
    ] = 3
    min_insync_replicas: Annotated[
        int,
        whole("In-sync replicas that a topic needs to commit, up to its replica count.", 1),
    ] = 2
    auto_create_topics_enable: Annotated[
        bool, switch("Create a topic when a client first asks for it.")
    ] = True
    delete_topic_enable: Annotated[bool, switch("Let clients delete topics.")] = True
    auto_leader_rebalance_enable: Annotated[
        bool, switch("Return leadership to the preferred replica once it is in sync.")
    ] = True

    rebalance_bytes_per_second: Annotated[
        int, long("Most backlog that a broker sends, or gets, for the cluster's own moves.", KIB)
    ] = 100 * MIB

    message_max_bytes: Annotated[int, whole("Largest record batch, as sent.")] = MIB + 12
    max_decompressed_bytes: Annotated[
        int, whole("Largest record batch once decompressed.", KIB)
    ] = 64 * MIB
    max_decompressed_message_bytes: Annotated[
        int, whole("Largest record in a compressed batch, once decompressed.", 1, INT_MAX - 8)
    ] = INT_MAX - 8
    compression_type: Annotated[
        str,
        Setting(
            kind="string",
            doc="The codec that batches are stored in; producer keeps each as it was sent.",
            choices=("producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"),
        ),
    ] = "producer"
    socket_request_max_bytes: Annotated[int, whole("Largest request.", KIB)] = 100 * MIB
    queued_max_request_bytes: Annotated[
        int, long("Most bytes of arriving requests in one shard; the largest always fits.", MIB)
    ] = 128 * MIB
    request_receive_timeout_ms: Annotated[
        int, whole("Close a client connection whose request takes this long to arrive.", 100)
    ] = 30_000
    fetch_max_bytes: Annotated[
        int, whole("Most record bytes in a fetch reply; its first batch always fits.", KIB)
    ] = 55 * MIB
    max_incremental_fetch_session_cache_slots: Annotated[
        int, whole("Most fetch sessions in one shard; further clients send full requests.")
    ] = 1000
    replica_selector_class: Annotated[
        str,
        Setting(
            kind="string",
            doc="Whether a consumer that sets client.rack reads from a follower in that rack.",
            choices=(RACK_AWARE_SELECTOR, LEADER_SELECTOR),
        ),
    ] = RACK_AWARE_SELECTOR
    connections_max_idle_ms: Annotated[
        int, long("Close a client connection that has been silent this long.", 1)
    ] = 10 * MINUTE_MS
    max_connections: Annotated[int, whole("Most client connections to one shard.", 1)] = 10_000
    connections_max_reauth_ms: Annotated[
        int, long("A SASL client must authenticate again within this time; 0 is never.")
    ] = 0
    connection_failed_authentication_delay_ms: Annotated[
        int, whole("A client whose authentication fails waits this long for the answer.", 0, 10_000)
    ] = 100

    replica_lag_time_max_ms: Annotated[
        int, long("A follower that stays behind this long leaves the in-sync set.", 100)
    ] = 10_000
    broker_session_timeout_ms: Annotated[
        int, whole("A broker that is silent this long loses its leaderships.", 100)
    ] = 2000
    broker_heartbeat_interval_ms: Annotated[
        int, whole("Time between a broker's heartbeats to its peers.", 10)
    ] = 200

    log_retention_ms: Annotated[
        int, long("Age at which records are deleted; -1 is never. Wins over the next two.", -1)
    ] = 168 * HOUR_MS
    log_retention_minutes: Annotated[
        int | None, whole("The same in minutes. Wins over log.retention.hours.", -1)
    ] = None
    log_retention_hours: Annotated[int, whole("The same in hours.", -1)] = 168
    log_retention_bytes: Annotated[
        int, long("Size above which a partition's oldest records are deleted; -1 is none.", -1)
    ] = -1
    log_retention_check_interval_ms: Annotated[
        int, long("Time between checks for records to delete.", 1)
    ] = 5 * MINUTE_MS
    log_segment_bytes: Annotated[int, whole("Size at which a new segment starts.", MIB)] = (
        1024 * MIB
    )
    log_roll_ms: Annotated[
        int, long("Age at which a new segment starts. Wins over log.roll.hours.", 1)
    ] = 168 * HOUR_MS
    log_roll_hours: Annotated[int, whole("The same in hours.", 1)] = 168
    log_roll_jitter_ms: Annotated[
        int, long("Up to this much is taken off each segment's age limit, to spread the rolls.")
    ] = 0
    log_cleanup_policy: Annotated[
        tuple[str, ...],
        Setting(
            kind="list",
            doc="delete drops old segments; compact keeps each key's latest record.",
            choices=("compact", "delete"),
        ),
    ] = ("delete",)
    log_cleaner_delete_retention_ms: Annotated[
        int, long("How long compaction keeps a tombstone.")
    ] = 24 * HOUR_MS
    log_cleaner_min_compaction_lag_ms: Annotated[
        int, long("Records younger than this are not compacted.")
    ] = 0
    log_cleaner_max_compaction_lag_ms: Annotated[
        int, long("Records that are this old are compacted, however little else is new.", 1)
    ] = LONG_MAX
    log_cleaner_backoff_ms: Annotated[int, long("Time between checks for logs to compact.", 1)] = (
        15_000
    )
    log_cleaner_dedupe_buffer_size: Annotated[
        int, long("Most bytes in which one shard's compaction remembers keys, 32 for each.", KIB)
    ] = 48 * MIB
    log_cleaner_min_cleanable_ratio: Annotated[
        float,
        Setting(
            kind="double",
            doc="Share of a log that must be new before it is compacted again.",
            minimum=0,
            maximum=1,
        ),
    ] = 0.5
    log_flush_interval_messages: Annotated[
        int, long("1 flushes before each acknowledgement; more leaves it to the timed flush.", 1)
    ] = LONG_MAX
    log_flush_interval_ms: Annotated[
        int, long("Longest wait of a write for its flush, which is never more than about a second.")
    ] = LONG_MAX
    log_message_timestamp_type: Annotated[
        str,
        Setting(
            kind="string",
            doc="Whether a record carries the producer's time or the leader's.",
            choices=("CreateTime", "LogAppendTime"),
        ),
    ] = "CreateTime"
    log_message_timestamp_before_max_ms: Annotated[
        int, long("Refuse a producer's timestamp that is further behind the leader's clock.")
    ] = LONG_MAX
    log_message_timestamp_after_max_ms: Annotated[
        int, long("Refuse a producer's timestamp that is further ahead of the leader's clock.")
    ] = HOUR_MS
    log_dir_min_free_bytes: Annotated[
        int | None,
        long("Refuse writes below this much free disk; unset, the lesser of 1 GiB and 5%."),
    ] = None
    log_paced_writeback: Annotated[
        bool, switch("Write dirty pages out steadily, before the kernel does so in bursts.")
    ] = True

    offsets_topic_num_partitions: Annotated[
        int, whole("Partitions of the offsets topic; fixed once it exists.", 1, 1000)
    ] = 12
    offsets_topic_replication_factor: Annotated[
        int, whole("Replicas of the offsets topic; fewer by default if brokers are.", 1)
    ] = 3
    offsets_topic_segment_bytes: Annotated[
        int, whole("Segment size of the offsets topic when it is made.", MIB)
    ] = 4 * MIB  # A new coordinator replays all of the newest segment, which is never compacted.
    offsets_retention_minutes: Annotated[
        int, whole("How long an empty group's offsets are kept.", 1)
    ] = 7 * 24 * 60
    offsets_retention_check_interval_ms: Annotated[
        int, whole("How often a coordinator looks for offsets that have expired.", 1)
    ] = 600_000
    offset_metadata_max_bytes: Annotated[
        int, whole("Longest note on a committed offset.", 0, 32_767)
    ] = 4096
    group_initial_rebalance_delay_ms: Annotated[
        int, whole("How long a new group waits for more members.")
    ] = 3000
    group_min_session_timeout_ms: Annotated[
        int, whole("Shortest session timeout that a member may ask for.")
    ] = 6000
    group_max_session_timeout_ms: Annotated[
        int, whole("Longest session timeout that a member may ask for.", 1)
    ] = 30 * MINUTE_MS
    group_consumer_session_timeout_ms: Annotated[
        int, whole("A silent member of a consumer-protocol group is removed after this long.", 1)
    ] = 45_000
    group_consumer_min_session_timeout_ms: Annotated[
        int, whole("Shortest consumer.session.timeout.ms that a group may be given.", 1)
    ] = 45_000
    group_consumer_max_session_timeout_ms: Annotated[
        int, whole("Longest consumer.session.timeout.ms that a group may be given.", 1)
    ] = 60_000
    group_consumer_heartbeat_interval_ms: Annotated[
        int, whole("Time between the heartbeats of a member of a consumer-protocol group.", 1)
    ] = 5000
    group_consumer_min_heartbeat_interval_ms: Annotated[
        int, whole("Shortest consumer.heartbeat.interval.ms that a group may be given.", 1)
    ] = 5000
    group_consumer_max_heartbeat_interval_ms: Annotated[
        int, whole("Longest consumer.heartbeat.interval.ms that a group may be given.", 1)
    ] = 15_000
    group_consumer_assignment_interval_ms: Annotated[
        int, whole("Least time between two assignments of a consumer-protocol group.")
    ] = 1000
    group_consumer_min_assignment_interval_ms: Annotated[
        int, whole("Shortest consumer.assignment.interval.ms that a group may be given.")
    ] = 0
    group_consumer_max_assignment_interval_ms: Annotated[
        int, whole("Longest consumer.assignment.interval.ms that a group may be given.")
    ] = 15_000
    group_consumer_assignors: Annotated[
        tuple[str, ...],
        Setting(
            kind="list",
            doc="The assignors that members may ask for; the first is the default.",
            choices=("uniform", "range"),
        ),
    ] = ("uniform", "range")
    group_consumer_migration_policy: Annotated[
        str,
        Setting(
            kind="string",
            doc="Which way a group with members may change between the two protocols.",
            choices=("bidirectional", "upgrade", "downgrade", "disabled"),
        ),
    ] = "bidirectional"
    group_consumer_max_size: Annotated[
        int, whole("Most members of one consumer-protocol group.", 1)
    ] = 10_000
    group_max_size: Annotated[int, whole("Most members of one classic group.", 1)] = 10_000
    max_groups: Annotated[int, whole("Most groups that one shard coordinates.", 1)] = 10_000

    producer_id_expiration_ms: Annotated[
        int, whole("How long a partition remembers a silent producer with no open transaction.", 1)
    ] = 24 * HOUR_MS
    transaction_max_timeout_ms: Annotated[
        int, whole("Longest transaction timeout that a producer may ask for.", 1)
    ] = 15 * MINUTE_MS
    transactional_id_expiration_ms: Annotated[
        int, whole("How long an unused transactional id is kept.", 1)
    ] = 168 * HOUR_MS
    transaction_state_log_num_partitions: Annotated[
        int, whole("Partitions of the transactions topic; fixed once it exists.", 1, 1000)
    ] = 12
    transaction_state_log_replication_factor: Annotated[
        int, whole("Replicas of the transactions topic; fewer by default if brokers are.", 1)
    ] = 3
    transaction_state_log_min_isr: Annotated[
        int | None, whole("Its own min.insync.replicas when it is made; unset, the broker's.", 1)
    ] = None
    transaction_state_log_segment_bytes: Annotated[
        int, whole("Segment size of the transactions topic when it is made.", MIB)
    ] = 4 * MIB
    max_transactional_ids: Annotated[
        int, whole("Most transactional ids that one shard coordinates.", 1)
    ] = 100_000

    # The names that were set, as opposed to left at their defaults.
    given: frozenset[str] = frozenset()
    # Those of them that come from the register.
    recorded: frozenset[str] = frozenset()
    altered: tuple[Altered, ...] = ()

    def value_of(self, name: str) -> Any:
        return getattr(self, name.replace(".", "_"))


def _catalogue() -> dict[str, Setting]:
    defaults = BrokerConfig()
    return {
        name: structs.replace(hint.__metadata__[0], name=name, default=defaults.value_of(name))
        for attribute, hint in get_type_hints(BrokerConfig, include_extras=True).items()
        if (name := attribute.replace("_", ".")) not in ("given", "recorded", "altered")
    }


BROKER_SETTINGS = _catalogue()
# They size buffers, or set clocks that run before the register has been read.
_READ_AT_START = {
    "broker.heartbeat.interval.ms",
    "broker.session.timeout.ms",
    "log.paced.writeback",
    "queued.max.request.bytes",
    "socket.request.max.bytes",
}
# Every other one changes on running brokers.
LIVE_SETTINGS = frozenset(BROKER_SETTINGS.keys() - _READ_AT_START)

# A setting in milliseconds, and what stands in for it when it is absent, strongest first.
COARSER_UNITS = {
    "log.retention.ms": {"log.retention.minutes": MINUTE_MS, "log.retention.hours": HOUR_MS},
    "log.roll.ms": {"log.roll.hours": HOUR_MS},
}
_REPLICATION_FACTORS = (
    "default.replication.factor",
    "offsets.topic.replication.factor",
    "transaction.state.log.replication.factor",
)
_ORDERED = (
    ("group.min.session.timeout.ms", "group.max.session.timeout.ms"),
    ("group.consumer.min.session.timeout.ms", "group.consumer.max.session.timeout.ms"),
    ("group.consumer.min.heartbeat.interval.ms", "group.consumer.max.heartbeat.interval.ms"),
    ("group.consumer.min.assignment.interval.ms", "group.consumer.max.assignment.interval.ms"),
)


def parse_broker_config(
    values: Mapping[str, ConfigValue], brokers: int = 3, *, factors_must_fit: bool = True
) -> BrokerConfig:
    """The settings in force in a cluster of `brokers`, or a `ConfigError`."""
    parsed: dict[str, Any] = {n: broker_setting(n).parse(value) for n, value in values.items()}
    check_retention(parsed)
    for name, units in COARSER_UNITS.items():
        for coarser, unit_ms in units.items():
            if coarser in parsed:
                parsed.setdefault(name, max(-1, parsed[coarser] * unit_ms))
    for name in _REPLICATION_FACTORS:
        if parsed.setdefault(name, min(3, brokers)) > brokers and factors_must_fit:
            raise ConfigError(f"{name}: {parsed[name]} is more than the {brokers} broker(s)")
    fields = {name.replace(".", "_"): value for name, value in parsed.items()}
    config = BrokerConfig(given=frozenset(values), **fields)
    if config.broker_session_timeout_ms < 2 * config.broker_heartbeat_interval_ms:
        raise ConfigError(
            f"broker.session.timeout.ms: {config.broker_session_timeout_ms} is less than twice "
            f"broker.heartbeat.interval.ms ({config.broker_heartbeat_interval_ms})"
        )
    if not config.group_consumer_assignors:
        raise ConfigError("group.consumer.assignors: needs at least one assignor")
    for lesser, greater in _ORDERED:
        if config.value_of(lesser) > config.value_of(greater):
            raise ConfigError(
                f"{lesser}: {config.value_of(lesser)} is more than "
                f"{greater} ({config.value_of(greater)})"
            )
    return config


def check_retention(values: Mapping[str, object]) -> None:
    for name in ("log.retention.ms", *COARSER_UNITS["log.retention.ms"]):
        if values.get(name) == 0:
            raise ConfigError(f"{name}: 0 would delete every record; use -1 to keep them all")


def live_settings(config: Mapping[str, ConfigValue]) -> dict[str, str]:
    """The live ones among these, spelt as the register records them, or a `ConfigError`."""
    names = sorted(LIVE_SETTINGS.intersection(config))
    return {name: spell(BROKER_SETTINGS[name].parse(config[name])) for name in names}


def broker_setting(name: str) -> Setting:
    if name not in BROKER_SETTINGS:
        hint = suggestion(name, BROKER_SETTINGS)
        raise ConfigError(f"{quoted(name)} is not a broker setting of StreamCluster{hint}")
    return BROKER_SETTINGS[name]
