"""The broker settings that admin clients may change, for one node or for all."""

from collections.abc import Mapping
from contextlib import suppress

from msgspec import structs

from streamcluster_broker.config.broker import BROKER_SETTINGS, Altered, BrokerConfig
from streamcluster_broker.config.setting import ConfigError
from streamcluster_broker.config.throttles import THROTTLE_SETTINGS
from streamcluster_broker.config.topic_settings import TOPIC_SETTINGS

DYNAMIC_SETTINGS = {
    name: BROKER_SETTINGS[name]
    for name in (
        *(entry.broker_name for entry in TOPIC_SETTINGS.values() if entry.broker_name),
        "log.cleaner.backoff.ms",
        "log.cleaner.dedupe.buffer.size",
        "log.dir.min.free.bytes",
        "max.connections",
        "producer.id.expiration.ms",
        "rebalance.bytes.per.second",
    )
}
ALTERABLE_SETTINGS = DYNAMIC_SETTINGS | THROTTLE_SETTINGS
# Replicas that disagreed on one of these could lose records.
CLUSTER_WIDE = frozenset({"log.cleanup.policy", "min.insync.replicas"})


def overlaid(
    config: BrokerConfig, own: Mapping[str, str], shared: Mapping[str, str]
) -> BrokerConfig:
    """A copy with these changes in place of any earlier. What this build cannot read is skipped."""
    values = {each.name: each.beneath for each in config.altered}
    altered = []
    for name in sorted(DYNAMIC_SETTINGS.keys() & {*own, *shared}):
        beneath = values.get(name, config.value_of(name))
        with suppress(ConfigError):
            values[name] = DYNAMIC_SETTINGS[name].parse(own.get(name, shared.get(name)))
            altered.append(Altered(name, own.get(name), shared.get(name), beneath))
    fields = {name.replace(".", "_"): value for name, value in values.items()}
    return structs.replace(config, altered=tuple(altered), **fields)
