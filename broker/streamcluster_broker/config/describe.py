"""Where each setting's value comes from, as Kafka's admin clients expect to be told."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import structs

from streamcluster_broker.config.broker import BROKER_SETTINGS, COARSER_UNITS, BrokerConfig
from streamcluster_broker.config.group_settings import GROUP_SETTINGS, group_value
from streamcluster_broker.config.loggers import log_levels
from streamcluster_broker.config.setting import Setting, spell
from streamcluster_broker.config.throttles import THROTTLE_SETTINGS
from streamcluster_broker.config.topic_settings import TOPIC_SETTINGS


class Source(IntEnum):
    TOPIC = 1
    NODE = 2
    CLUSTER = 3
    BROKER_FILE = 4
    DEFAULT = 5
    LOGGER = 6
    GROUP = 8


class Origin(NamedTuple):
    name: str
    value: str | None
    source: Source


class Described(NamedTuple):
    setting: Setting
    value: str | None
    # Strongest first.
    origins: list[Origin]

    @property
    def source(self) -> Source:
        return self.origins[0].source if self.origins else Source.DEFAULT


def describe_broker(config: BrokerConfig) -> Iterator[Described]:
    for name, setting in BROKER_SETTINGS.items():
        yield Described(setting, _value(config, name), _origins(config, name))


def describe_throttles(own: Mapping[str, str], shared: Mapping[str, str]) -> Iterator[Described]:
    """Those that admin clients have set, for one node and for all."""
    for name, setting in THROTTLE_SETTINGS.items():
        layers = (own, Source.NODE), (shared, Source.CLUSTER)
        if origins := [Origin(name, made[name], source) for made, source in layers if name in made]:
            yield Described(setting, origins[0].value, origins)


def describe_loggers() -> Iterator[Described]:
    for name, level in log_levels().items():
        setting = Setting(name=name, kind="string", doc="")
        yield Described(setting, level, [Origin(name, level, Source.LOGGER)])


def describe_group(config: BrokerConfig, overrides: Mapping[str, str]) -> Iterator[Described]:
    for name, entry in GROUP_SETTINGS.items():
        value, origins = (
            spell(group_value(config, overrides, name)),
            _origins(config, entry.broker_name),
        )
        if name in overrides:
            origins.insert(0, Origin(name, value, Source.GROUP))
        yield Described(entry.setting, value, origins)


def describe_topic(
    config: BrokerConfig, overrides: Mapping[str, str], min_isr: int | None = None
) -> Iterator[Described]:
    """`min_isr` is what the topic has recorded, which a later settings file does not change."""
    for name, default in _topic_defaults(structs.astuple(config)).items():
        own = overrides.get(name)
        if name == "min.insync.replicas" and min_isr is not None and str(min_isr) != default.value:
            own = str(min_isr)
        if own is None:
            yield default
        else:
            origins = [Origin(name, own, Source.TOPIC), *default.origins]
            yield Described(default.setting, own, origins)


# One request may describe thousands of topics.
@lru_cache(maxsize=1)
def _topic_defaults(values: tuple[Any, ...]) -> dict[str, Described]:
    config = BrokerConfig(**dict(zip(BrokerConfig.__struct_fields__, values, strict=True)))
    defaults = {}
    for name, entry in TOPIC_SETTINGS.items():
        if entry.broker_name:
            value, origins = _value(config, entry.broker_name), _origins(config, entry.broker_name)
        else:
            value, origins = _default(entry.setting), []
        defaults[name] = Described(entry.setting, value, origins)
    return defaults


def _value(config: BrokerConfig, name: str) -> str | None:
    value = config.value_of(name)
    return None if value is None else spell(value)


def _default(setting: Setting) -> str | None:
    return None if setting.default is None else spell(setting.default)


def _origins(config: BrokerConfig, name: str) -> list[Origin]:
    def source(synonym: str) -> Source:
        return Source.CLUSTER if synonym in config.recorded else Source.BROKER_FILE

    synonyms = name, *COARSER_UNITS.get(name, ())
    changed, values = [], {}
    for altered in config.altered:
        if altered.name == name:
            layers = (altered.own, Source.NODE), (altered.shared, Source.CLUSTER)
            changed = [Origin(name, text, layer) for text, layer in layers if text is not None]
            values[name] = spell(altered.beneath)
    return [
        *changed,
        *(
            Origin(synonym, values.get(synonym, _value(config, synonym)), source(synonym))
            for synonym in synonyms
            if synonym in config.given
        ),
        Origin(synonyms[-1], _default(BROKER_SETTINGS[synonyms[-1]]), Source.DEFAULT),
    ]
