"""The settings in force on a running broker: admin clients', over the owner's, over the file."""

import logging
from collections.abc import Mapping

from msgspec import structs

from streamcluster_broker.config.broker import (
    BROKER_SETTINGS,
    LIVE_SETTINGS,
    BrokerConfig,
    parse_broker_config,
)
from streamcluster_broker.config.dynamic import overlaid
from streamcluster_broker.config.setting import ConfigError
from streamcluster_broker.metadata.state import NO_NODE, ClusterState

logger = logging.getLogger(__name__)


def readable_settings(recorded: Mapping[str, str]) -> dict[str, str]:
    """Without the names and values that only another release understands."""
    return {name: text for name, text in recorded.items() if _is_readable(name, text)}


class LiveConfig:
    """`config` is always the same object, so that reading a setting costs nothing extra."""

    def __init__(self, from_file: BrokerConfig, node: int = NO_NODE) -> None:
        self._from_file = self._intended = from_file
        self._node = node
        self._source: tuple[Mapping[str, str] | None, int] = (None, 0)
        self._layers: tuple[Mapping[str, str], Mapping[str, str]] = ({}, {})
        self.config = structs.replace(from_file)

    def follow(self, state: ClusterState) -> bool:
        """Take up this revision's settings; whether any changed."""
        source = state.settings, state.wanted_brokers or len(state.brokers)
        layers = state.dynamic_config.get(self._node, {}), state.dynamic_config.get(NO_NODE, {})
        if source == self._source and layers == self._layers:
            return False
        if state.settings is not None and source != self._source:
            self._intended = self._read_intent(state.settings, source[1])
        self._source, self._layers = source, layers
        wanted = overlaid(self._intended, *layers)
        changed = wanted != self.config
        for field in BrokerConfig.__struct_fields__:
            setattr(self.config, field, getattr(wanted, field))
        return changed

    def _read_intent(self, settings: Mapping[str, str], brokers: int) -> BrokerConfig:
        readable = readable_settings(settings)
        if unknown := sorted(settings.keys() - readable.keys()):
            logger.warning(
                "ignoring settings that this build does not know: %s", ", ".join(unknown)
            )
        try:
            live = parse_broker_config(readable, brokers, factors_must_fit=False)
        except ConfigError as error:
            logger.error("keeping the settings as they were: %s", error)
            return self._intended
        return structs.replace(
            self._from_file,
            given=(self._from_file.given - LIVE_SETTINGS) | live.given,
            recorded=live.given,
            **{name.replace(".", "_"): live.value_of(name) for name in LIVE_SETTINGS},
        )


def _is_readable(name: str, text: str) -> bool:
    if name not in LIVE_SETTINGS:
        return False
    try:
        BROKER_SETTINGS[name].parse(text)
    except ConfigError:
        return False
    return True
