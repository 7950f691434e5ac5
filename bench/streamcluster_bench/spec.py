"""What a user asks for. These fields and their descriptions become the StreamBenchmark CRD.

The operator imports this module, so it imports no driver.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from streamcluster_bench import values
from streamcluster_bench.model import Model
from streamcluster_bench.values import STAMP_SIZE as STAMP_SIZE
from streamcluster_bench.values import WORD, Count, Duration, PositiveDuration

PresetName = Literal[
    "quick",
    "omb-100k",
    "omb-200k",
    "omb-max",
    "omb-small",
    "perf-test",
    "native",
    "ladder",
    "echo",
    "burst",
    "disk",
]
PeerName = Literal["aeron-ipc", "aeron-archive", "chronicle-queue"]
DriverName = Literal[
    "columnar", "native", "aiokafka", "aiokafka-batch", "librdkafka", "kafka-perf", "disk", PeerName
]
Compression = Literal["none", "gzip", "snappy", "lz4", "zstd"]
Percentile = Literal["p50", "p75", "p90", "p95", "p99", "p999", "p9999"]

ALTERNATIVES = (("rate", "rates"), ("warmup", "warmupRecords"), ("duration", "records"))
"""Pairs of fields that say one thing in two ways."""


class ThresholdSpec(Model):
    """A bound on one figure of the result."""

    metric: values.Metric
    """The figure's path in the result, like endToEnd.latencyMs.p99."""
    min: values.Bound | None = None
    """The lowest value that passes."""
    max: values.Bound | None = None
    """The highest value that passes."""

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min {self.min:g} is above max {self.max:g}")
        return self


class FaultSpec(Model):
    """Restarts a broker in mid-run, to measure the gap in service and the records lost."""

    broker: values.AnyNumber | None = None
    """The broker to restart. By default 0."""
    at: Duration | None = None
    """When, counted from the start of measuring. By default after a third of the measured time."""


class BenchmarkSpec(Model):
    """A benchmark: a preset, and any fields that override it."""

    preset: Annotated[PresetName, WORD] = "quick"
    """The workload to start from. Every other field that is set overrides it."""
    bootstrap_servers: str | None = None
    """Comma-separated host:port addresses of any Kafka-protocol cluster."""
    driver: Annotated[DriverName, WORD] | None = None
    """The Kafka client that sends and reads the records, or disk for the storage engine alone.
    native is the columnar client on StreamCluster's own protocol. Aeron's and Chronicle Queue's
    drivers measure those in place of a cluster, on the command line only."""
    polling: Annotated[Literal["events", "busy"], WORD] | None = None
    """With busy, workers spin on their sockets and never sleep. For columnar and native."""
    unix_socket: bool | None = None
    """For the native driver: use a broker's Unix socket where it is on the same machine."""

    rate: values.Pace | None = None
    """Records per second over all producers; or max, for flat out; or search, for the highest
    rate that holds latencyTarget."""
    rates: Annotated[list[values.Rate], Field(min_length=1, max_length=100)] | None = None
    """In place of rate: a ladder of rates, each with its own warm-up and rounds."""
    burst: values.Many | None = None
    """How many records fall due together. The mean rate stays the same."""
    warmup: Duration | None = None
    """How long the load runs before measuring starts, like 5s or 2m."""
    duration: PositiveDuration | None = None
    """How long each round is measured, like 30s or 5m."""
    warmup_records: values.WarmupRecords | None = None
    """In place of warmup: how many records are sent before measuring starts."""
    records: values.Records | None = None
    """In place of duration: how many records each round measures."""
    time_cap: PositiveDuration | None = None
    """At a set rate, cuts warmupRecords and records to what is due in this time, like 2s."""
    rounds: Count | None = None
    """How many measured rounds follow the warm-up, back to back."""
    drain_timeout: PositiveDuration | None = None
    """How long to wait at the end, without progress, for outstanding records, like 60s."""

    latency_target: PositiveDuration | None = None
    """The end-to-end latency that a search must stay under, like 10ms."""
    latency_percentile: Annotated[Percentile, WORD] | None = None
    """The percentile that must meet latencyTarget. p999 is the 99.9th."""
    search_from: values.Rate | None = None
    """The first rate that a search tries."""
    search_trial: PositiveDuration | None = None
    """How long a search tries each rate. A full run then confirms the rate that it found."""

    reading: Annotated[Literal["live", "afterwards"], WORD] | None = None
    """live reads while producing. With afterwards, the warm-up and each round first produce and
    then consume."""
    backlog: values.Volume | None = None
    """Consumers pause after the warm-up until this much is unread, like 10Gi. The drain is timed
    under the same load, and duration follows it."""
    backlog_drain_ratio: values.PositiveShare | None = None
    """The share of the backlog, from 0.01 to 1, that must be read for it to count as drained."""
    echo: bool | None = None
    """A peer copies each record to a second topic, which the consumers read. With two workers,
    the second is the peer."""
    flush: Annotated[Literal["never", "always", "both"], WORD] | None = None
    """always adds flush.messages=1 to the topics. both runs everything without it, then with it."""
    workers: Count | None = None
    """How many processes, or pods on Kubernetes, share the load. There must be at least as many
    topics, or partitions in a topic."""
    shards: Annotated[list[values.Shards], Field(min_length=1, max_length=32)] | None = None
    """For the disk driver, how many processes write in each step: a number, or cores.
    partitions, producers and consumers then count for each shard."""

    topic: Annotated[str, Field(pattern=r"^[a-zA-Z0-9._-]+$", max_length=249)] | None = None
    """An existing topic to use. Nothing is then created or removed, and no group is joined."""
    topics: values.Many | None = None
    """How many topics the run creates. It removes them afterwards."""
    partitions: values.Many | None = None
    """Partitions in each topic."""
    replication_factor: Count | None = None
    """Replicas of each partition."""
    topic_config: dict[str, values.Setting] | None = None
    """Topic settings by Kafka's names, like min.insync.replicas, added to the preset's."""

    record_size: values.RecordSize | None = None
    """The size of each record's value, like 256 or 1Ki. At least 16 bytes."""
    random_share: values.Share | None = None
    """The share of each value, from 0 to 1, that is random and so cannot be compressed."""
    payload: Annotated[Literal["bytes", "protobuf"], WORD] | None = None
    """protobuf times the encoding and decoding of each record too, and needs 64 bytes or more."""
    keys: values.AnyNumber | None = None
    """How many distinct keys the records take in turn. 0 sends records without keys."""

    producers: Count | None = None
    """Producers for each topic. All producers share the rate."""
    acks: values.Acks | None = None
    """Replicas that must hold a record before it is acknowledged: 0, 1 or all."""
    idempotent: bool | None = None
    """Whether brokers drop a producer's repeated sends. By default true when acks is all."""
    linger: Duration | None = None
    """How long a producer gathers records before it sends them, like 5ms."""
    batch_size: values.BatchSize | None = None
    """The most bytes in one record batch, like 128Ki."""
    in_flight: Count | None = None
    """The most unanswered requests on a producer's connection. At most 5 if idempotent."""
    compression: Annotated[Compression, WORD] | None = None
    """The codec that producers compress batches with."""

    subscriptions: Count | None = None
    """How many consumer groups read each topic. Each gets every record."""
    consumers: Count | None = None
    """Consumers for each topic, in each subscription."""
    commit_interval: Duration | None = None
    """How often the consumers commit their offsets, like 5s. 0s is never."""
    partition_fetch_size: values.BatchSize | None = None
    """The most bytes that a consumer fetches from one partition at a time."""
    fetch_min_size: values.BatchSize | None = None
    """The bytes that a broker gathers before it answers a fetch."""
    fetch_wait: Duration | None = None
    """The longest that a broker waits for fetchMinSize, like 500ms."""
    poll_records: values.AnyNumber | None = None
    """The most records that one poll returns. 0 sets no limit."""

    max_bytes: values.PositiveVolume | None = None
    """The most bytes of record values that the producers may send in the whole run, like 50Gi."""
    max_partitions: values.Many | None = None
    """The most partitions that the run may create. By default 4,000 replicas for each broker,
    and at most 10,000 partitions."""
    scale_down: bool | None = None
    """Reduces a workload that is too large for the cluster, instead of refusing it."""
    thresholds: Annotated[list[ThresholdSpec], Field(max_length=100)] | None = None
    """Bounds on the result. A run that misses one fails."""
    fault: FaultSpec | None = None
    """Restarts a broker in mid-run, to measure the gap in service and the records lost."""

    @model_validator(mode="after")
    def _check_alternatives(self) -> Self:
        given = self.model_dump(by_alias=True, exclude_none=True)
        for one, other in ALTERNATIVES:
            if one in given and other in given:
                raise ValueError(f"set {one} or {other}, not both")
        return self
