"""The settings in force on a running broker: those in the register, over its settings file."""

import logging
from collections.abc import Mapping

from msgspec import structs

from streamcluster_broker.config.broker import (
    BROKER_SETTINGS,
    LIVE_SETTINGS,
    BrokerConfig,
    parse_broker_config,
)
from streamcluster_broker.config.setting import ConfigError
from streamcluster_broker.metadata.state import ClusterState

logger = logging.getLogger(__name__)


def readable_settings(recorded: Mapping[str, str]) -> dict[str, str]:
    """Without the names and values that only another release understands."""
    return {name: text for name, text in recorded.items() if _is_readable(name, text)}


class LiveConfig:
    """`config` is always the same object, so that reading a setting costs nothing extra."""

    def __init__(self, from_file: BrokerConfig) -> None:
        self._from_file = from_file
        self._source: tuple[Mapping[str, str] | None, int] = (None, 0)
        self.config = structs.replace(from_file)

    def follow(self, state: ClusterState) -> bool:
        """Take up this revision's settings; whether any changed."""
        source = state.settings, state.wanted_brokers or len(state.brokers)
        if state.settings is None or source == self._source:
            return False
        self._source = source
        readable = readable_settings(state.settings)
        if unknown := sorted(state.settings.keys() - readable.keys()):
            logger.warning(
                "ignoring settings that this build does not know: %s", ", ".join(unknown)
            )
        try:
            live = parse_broker_config(readable, source[1], factors_must_fit=False)
        except ConfigError as error:
            logger.error("keeping the settings as they were: %s", error)
            return False
        before = structs.replace(self.config)
        for name in LIVE_SETTINGS:
            setattr(self.config, name.replace(".", "_"), live.value_of(name))
        self.config.given = (self._from_file.given - LIVE_SETTINGS) | live.given
        self.config.recorded = live.given
        return self.config != before


def _is_readable(name: str, text: str) -> bool:
    if name not in LIVE_SETTINGS:
        return False
    try:
        BROKER_SETTINGS[name].parse(text)
    except ConfigError:
        return False
    return True
