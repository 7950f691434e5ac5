"""The settings in force on a running broker: those in the register, over its settings file."""

from collections.abc import Mapping

from msgspec import structs

from streamcluster_broker.config.broker import (
    BROKER_SETTINGS,
    LIVE_SETTINGS,
    BrokerConfig,
    parse_broker_config,
)
from streamcluster_broker.config.setting import ConfigError


def readable_settings(recorded: Mapping[str, str]) -> dict[str, str]:
    """Without the names and values that only another release understands."""
    return {name: text for name, text in recorded.items() if _is_readable(name, text)}


def config_in_force(
    from_file: BrokerConfig, recorded: Mapping[str, str], brokers: int
) -> BrokerConfig:
    """A `ConfigError` if the recorded settings contradict each other by this build's rules."""
    live = parse_broker_config(readable_settings(recorded), brokers)
    fields = {name.replace(".", "_"): live.value_of(name) for name in LIVE_SETTINGS}
    given = (from_file.given - LIVE_SETTINGS) | live.given
    return structs.replace(from_file, given=given, recorded=live.given, **fields)


def _is_readable(name: str, text: str) -> bool:
    if name not in LIVE_SETTINGS:
        return False
    try:
        BROKER_SETTINGS[name].parse(text)
    except ConfigError:
        return False
    return True
