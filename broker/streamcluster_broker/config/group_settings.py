"""The settings that admin clients may give one group."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec import Struct, structs

from streamcluster_broker.config.broker import BROKER_SETTINGS, BrokerConfig
from streamcluster_broker.config.setting import ConfigError, Setting, quoted, suggestion


class GroupSetting(Struct, frozen=True):
    setting: Setting
    # The broker setting that gives its default, and those that give its least and greatest value.
    broker_name: str
    bounds: tuple[str, str]

    def limits(self, config: BrokerConfig) -> tuple[int, int]:
        return config.value_of(self.bounds[0]), config.value_of(self.bounds[1])


def _of_consumers(name: str) -> GroupSetting:
    broker_name = f"group.consumer.{name}"
    setting = structs.replace(BROKER_SETTINGS[broker_name], name=f"consumer.{name}")
    bounds = f"group.consumer.min.{name}", f"group.consumer.max.{name}"
    return GroupSetting(setting, broker_name, bounds)


GROUP_SETTINGS = {
    entry.setting.name: entry
    for entry in map(
        _of_consumers, ("assignment.interval.ms", "heartbeat.interval.ms", "session.timeout.ms")
    )
}


def group_setting(name: str) -> GroupSetting:
    if name not in GROUP_SETTINGS:
        hint = suggestion(name, GROUP_SETTINGS)
        if name.startswith(("share.", "streams.")):
            hint = f"; there are no {name.partition('.')[0]} groups"
        raise ConfigError(f"Unknown group config name: {quoted(name)}{hint}")
    return GROUP_SETTINGS[name]


def group_value(config: BrokerConfig, overrides: Mapping[str, str], name: str) -> Any:
    """The group's own value, within today's bounds, or else the broker's."""
    entry = GROUP_SETTINGS[name]
    if name in overrides:
        with suppress(ValueError):
            least, greatest = entry.limits(config)
            return min(max(int(overrides[name]), least), greatest)
    return config.value_of(entry.broker_name)


def check_group_value(config: BrokerConfig, name: str, text: str) -> str:
    """The value as it is to be recorded, or a `ConfigError`."""
    entry = group_setting(name)
    least, greatest = entry.limits(config)
    return str(structs.replace(entry.setting, minimum=least, maximum=greatest).parse(text))
