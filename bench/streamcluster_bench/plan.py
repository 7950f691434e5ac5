"""A spec laid over its preset: every setting decided, durations in seconds."""

import math
import re
from dataclasses import dataclass, fields
from typing import Any, Literal

from pydantic.alias_generators import to_camel

from streamcluster_bench import durations
from streamcluster_bench.credentials import Credentials
from streamcluster_bench.effective import departures, effective_settings
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.peers.catalog import PEERS
from streamcluster_bench.spec import BenchmarkSpec

_FLUSHES = {"never": [False], "always": [True], "both": [False, True]}
_ADDRESS = re.compile(r"(?:PLAINTEXT://)?(\[[0-9a-f:.]+\]|[\w.-]+)(?::([0-9]+))?", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Threshold:
    metric: str
    """A dotted path into the result, like endToEnd.latencyMs.p99."""
    min: float | None
    max: float | None


@dataclass(frozen=True)
class Fault:
    broker: int
    at: float
    """Seconds after measuring begins."""


@dataclass(frozen=True)
class Plan:
    """Most fields are those of `BenchmarkSpec`, which describes them. Workers get it as msgpack."""

    name: str
    """The preset's, or the OMB workload's."""
    driver: str
    polling: Literal["events", "busy"]
    unix_socket: bool

    pace: Literal["fixed", "max", "search"]
    rates: list[int]
    """At a fixed pace, one for each step. Otherwise empty."""
    burst: int
    warmup: float
    duration: float
    warmup_records: int | None
    records: int | None
    """Of each round. Where a count is set, it replaces the time."""
    time_cap: float
    """0 is none."""
    rounds: int
    drain_timeout: float
    latency_target: float
    latency_percentile: str
    search_from: int
    search_trial: float

    reading: Literal["live", "afterwards"]
    backlog: int
    backlog_drain_ratio: float
    echo: bool
    flushes: list[bool]
    """The steps run once for each, on new topics. True adds flush.messages=1."""
    workers: int
    shards: list[int]
    """For the disk driver, how many processes write in each step. Otherwise empty."""

    topic: str | None
    topics: int
    partitions: int
    replication_factor: int
    topic_config: dict[str, str]

    record_size: int
    random_share: float
    payload: Literal["bytes", "protobuf"]
    sample_value: bytes | None
    """What an OMB workload's payloadFile holds."""
    keys: int

    producers: int
    """For each topic."""
    acks: str
    idempotent: bool
    linger: float
    batch_size: int
    in_flight: int
    compression: str

    subscriptions: int
    consumers: int
    """For each topic, in each subscription."""
    commit_interval: float
    """0 commits nothing."""
    partition_fetch_size: int
    fetch_min_size: int
    fetch_wait: float
    poll_records: int
    """0 sets no limit."""

    max_bytes: int | None
    """Of record values, over the whole run."""
    max_partitions: int | None
    scale_down: bool
    thresholds: list[Threshold]
    fault: Fault | None

    addresses: list[Address]
    folder: str | None
    """Where the disk driver or a peer writes."""
    settings: dict[str, Any]
    """The same, as a user would write it."""
    notes: list[str]
    """Departures from the preset, and settings that are not used."""
    scaled_down: list[str]
    credentials: Credentials
    """Taken out before the plan is sent: each worker has its own."""

    def capped(self, count: int | None, rate: int | None) -> int | None:
        """A count of records to warm up with or to measure, within the cap on time."""
        if count and rate and self.time_cap:
            return min(count, math.ceil(round(self.time_cap * rate, 6)))
        return count

    @property
    def needs_cluster(self) -> bool:
        return self.driver != "disk" and self.driver not in PEERS

    @property
    def bootstrap(self) -> str:
        return ",".join(map(str, self.addresses))


def make_plan(spec: BenchmarkSpec, name: str | None = None) -> Plan:
    """A workload with a `name` of its own is not described as a departure from its preset."""
    settings = effective_settings(spec)
    values: dict[str, Any] = {
        field.name: settings.get(to_camel(field.name)) for field in fields(Plan)
    }
    for field in fields(Plan):
        if field.type is float and not isinstance(values[field.name], float):
            values[field.name] = durations.seconds(values[field.name] or "0s")

    rate, fault = settings.get("rate"), settings.get("fault")
    decided: dict[str, Any] = {
        "name": name or spec.preset,
        "pace": rate if isinstance(rate, str) else "fixed",
        "rates": [rate] if isinstance(rate, int) else settings.get("rates", []),
        "flushes": list(_FLUSHES[settings["flush"]]),
        "shards": settings.get("shards", []),
        "thresholds": [
            Threshold(each.metric, each.min, each.max) for each in spec.thresholds or []
        ],
        "fault": Fault(fault["broker"], durations.seconds(fault["at"])) if fault else None,
        "addresses": parse_addresses(spec.bootstrap_servers or ""),
        "settings": settings,
        "notes": _notes(spec, compare=name is None),
        "scaled_down": [],
        "credentials": Credentials(),
    }
    return Plan(**(values | decided))


def parse_addresses(text: str) -> list[Address]:
    if "@" in text:  # what comes before may be a password
        shown = f"...@{text.rpartition('@')[2]}"
        raise BenchmarkError(f"{shown!r} is not a bootstrap address; write host:port")
    addresses = []
    for part in text.replace(",", " ").split():
        match = _ADDRESS.fullmatch(part)
        port = int(match[2] or 9092) if match else 0
        if not match or not 0 < port < 65536:
            shown = re.sub("=.*", "=...", part)  # as may a property that ran into the line
            raise BenchmarkError(f"{shown!r} is not a bootstrap address; write host:port")
        addresses.append(Address(match[1].strip("[]"), port))
    return addresses


def _notes(spec: BenchmarkSpec, *, compare: bool) -> list[str]:
    notes = []
    if compare and (changes := departures(spec)):
        notes.append(f"Changed from the {spec.preset} preset: {', '.join(changes)}.")
    if spec.topic:
        fixed = ("partitions", "replication_factor", "topic_config", "commit_interval")
        if unused := [to_camel(name) for name in fixed if getattr(spec, name)]:
            notes.append(f"Not used with an existing topic: {', '.join(unused)}.")
    return notes
