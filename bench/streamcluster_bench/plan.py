"""A spec laid over its preset: every setting decided, durations in seconds."""

import re
from dataclasses import dataclass, fields
from importlib import resources
from typing import Any

import yaml

from streamcluster_bench import durations
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.spec import BenchmarkSpec

_MIN_ISR = "min.insync.replicas"
_ADDRESS = re.compile(r"(?:PLAINTEXT://)?(\[[0-9a-f:.]+\]|[\w.-]+)(?::([0-9]+))?", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Plan:
    """The fields are those of `BenchmarkSpec`, which describes them."""

    preset: str
    driver: str
    rate: int
    warmup: float
    duration: float
    rounds: int
    drain_timeout: float
    topics: int
    partitions: int
    replication_factor: int
    topic_config: dict[str, str]
    record_size: int
    random_share: float
    keys: int
    producers: int
    acks: str
    linger: float
    batch_size: int
    compression: str
    consumers: int
    commit_interval: float
    partition_fetch_size: int

    addresses: list[Address]
    settings: dict[str, Any]
    """The same, as a user would write it."""
    departures: list[str]
    """The settings that differ from the preset's."""

    @property
    def bootstrap(self) -> str:
        return ",".join(map(str, self.addresses))

    @property
    def is_idempotent(self) -> bool:
        return self.acks == "all"


def make_plan(spec: BenchmarkSpec) -> Plan:
    preset = _preset(spec.preset)
    chosen = preset.model_copy(update=spec.model_dump(exclude_none=True))
    chosen.topic_config = _fitted_topic_config(preset, chosen) | (spec.topic_config or {})

    values = chosen.model_dump(exclude={"bootstrap_servers"})
    for field in fields(Plan):
        if field.type is float and isinstance(values[field.name], str):
            values[field.name] = durations.seconds(values[field.name])
    settings = chosen.model_dump(by_alias=True)
    departures = [
        f"{name} {settings[name]} (preset: {value})"
        for name, value in preset.model_dump(by_alias=True, exclude_unset=True).items()
        if settings[name] != value
    ]
    addresses = _addresses(spec.bootstrap_servers or "")
    return Plan(**values, addresses=addresses, settings=settings, departures=departures)


def _preset(name: str) -> BenchmarkSpec:
    source = resources.files("streamcluster_bench.presets") / f"{name}.yaml"
    return BenchmarkSpec.model_validate(yaml.safe_load(source.read_bytes()))


def _fitted_topic_config(preset: BenchmarkSpec, chosen: BenchmarkSpec) -> dict[str, str]:
    """The preset's minimum ISR must not refuse every write to a topic with fewer replicas."""
    config = dict(preset.topic_config or {})
    if _MIN_ISR in config and chosen.replication_factor:
        config[_MIN_ISR] = str(min(int(config[_MIN_ISR]), chosen.replication_factor))
    return config


def _addresses(text: str) -> list[Address]:
    addresses = []
    for part in text.replace(",", " ").split():
        match = _ADDRESS.fullmatch(part)
        port = int(match[2] or 9092) if match else 0
        if not match or not 0 < port < 65536:
            raise BenchmarkError(f"{part!r} is not a bootstrap address; write host:port")
        addresses.append(Address(match[1].strip("[]"), port))
    if not addresses:
        raise BenchmarkError("no cluster to measure: give --bootstrap, or bootstrapServers in spec")
    return addresses
