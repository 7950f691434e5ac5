"""What a user asks for. These fields and their descriptions become the StreamBenchmark CRD.

The operator imports this module, so it imports no driver.
"""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from streamcluster_bench import durations
from streamcluster_bench.model import Model

STAMP_SIZE = 16
"""Bytes at the start of every record's value that name its run, producer and sequence."""

PresetName = Literal["quick"]
DriverName = Literal["aiokafka"]
Compression = Literal["none", "gzip", "snappy", "lz4", "zstd"]


def _duration(value: object) -> str:
    text = str(value).replace(" ", "")
    durations.seconds(text)
    return text


def _positive_duration(value: object) -> str:
    text = _duration(value)
    if durations.seconds(text) == 0:
        raise ValueError("must be longer than 0s")
    return text


def _acks(value: object) -> str:
    text = str(value).strip().lower()
    return "all" if text == "-1" else text


def _setting(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _number(value: object) -> object:
    if isinstance(value, bool):  # pydantic would read `yes` as 1
        raise ValueError("must be a number")
    return value


_DURATION_SCHEMA = WithJsonSchema({"type": "string", "pattern": durations.PATTERN})
Duration = Annotated[str, BeforeValidator(_duration), _DURATION_SCHEMA]
PositiveDuration = Annotated[str, BeforeValidator(_positive_duration), _DURATION_SCHEMA]
Acks = Annotated[
    Literal["0", "1", "all"],
    BeforeValidator(_acks),
    WithJsonSchema({"x-kubernetes-int-or-string": True, "enum": [0, 1, -1, "0", "1", "-1", "all"]}),
]
Setting = Annotated[
    str, BeforeValidator(_setting), WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})
]
_NUMBER = BeforeValidator(_number)

Rate = Annotated[int, Field(ge=1, le=100_000_000), _NUMBER]
Count = Annotated[int, Field(ge=1, le=1_000), _NUMBER]
Partitions = Annotated[int, Field(ge=1, le=100_000), _NUMBER]
RecordSize = Annotated[int, Field(ge=STAMP_SIZE, le=16 << 20), _NUMBER]
BatchSize = Annotated[int, Field(ge=1, le=64 << 20), _NUMBER]
Keys = Annotated[int, Field(ge=0, le=1_000_000), _NUMBER]
Share = Annotated[float, Field(ge=0, le=1), _NUMBER]


class BenchmarkSpec(Model):
    """A benchmark: a preset, and any fields that override it."""

    preset: PresetName = "quick"
    """The workload to start from. Every other field that is set overrides it."""
    bootstrap_servers: str | None = None
    """Comma-separated host:port addresses of any Kafka-protocol cluster."""
    driver: DriverName | None = None
    """The Kafka client that sends and reads the records."""

    rate: Rate | None = None
    """Records per second, over all producers together."""
    warmup: Duration | None = None
    """How long the load runs before measuring starts, like 5s or 2m."""
    duration: PositiveDuration | None = None
    """How long each round is measured, like 30s or 5m."""
    rounds: Count | None = None
    """How many measured rounds follow the warm-up, back to back."""
    drain_timeout: PositiveDuration | None = None
    """How long to wait at the end, without progress, for outstanding records, like 60s."""

    topics: Count | None = None
    """How many topics the run creates. It removes them afterwards."""
    partitions: Partitions | None = None
    """Partitions in each topic."""
    replication_factor: Count | None = None
    """Replicas of each partition."""
    topic_config: dict[str, Setting] | None = None
    """Topic settings by Kafka's names, like min.insync.replicas, added to the preset's."""

    record_size: RecordSize | None = None
    """Bytes in each record's value."""
    random_share: Share | None = None
    """The share of each value, from 0 to 1, that is random and so cannot be compressed."""
    keys: Keys | None = None
    """How many distinct keys the records take in turn. 0 sends records without keys."""

    producers: Count | None = None
    """How many producers share the rate. Each writes to every topic."""
    acks: Acks | None = None
    """Replicas that must hold a record before it is acknowledged: 0, 1 or all.
    With all, the producers are idempotent."""
    linger: Duration | None = None
    """How long a producer gathers records before it sends them, like 5ms."""
    batch_size: BatchSize | None = None
    """The most bytes in one record batch."""
    compression: Compression | None = None
    """The codec that producers compress batches with."""

    consumers: Count | None = None
    """How many consumers read the topics, as one group."""
    commit_interval: PositiveDuration | None = None
    """How often the consumers commit their offsets, like 5s."""
    partition_fetch_size: BatchSize | None = None
    """The most bytes that a consumer fetches from one partition at a time."""
