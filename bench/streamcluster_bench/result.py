"""What a run found. `Summary` goes in a StreamBenchmark's status; `Result` extends it.

The operator imports this module, so it imports no driver.
"""

from enum import StrEnum
from typing import Any

from streamcluster_bench.model import Model


class Verdict(StrEnum):
    SUSTAINED = "sustained"
    RATE_MISSED = "rate missed"
    THRESHOLD_MISSED = "threshold missed"
    RECORDS_LOST = "records lost"


class Latency(Model):
    """Milliseconds from the time each record was due, over every measured record."""

    mean: float
    """The mean."""
    p25: float
    """The 25th percentile."""
    p50: float
    """The median."""
    p75: float
    """The 75th percentile."""
    p90: float
    """The 90th percentile."""
    p95: float
    """The 95th percentile."""
    p99: float
    """The 99th percentile."""
    p999: float
    """The 99.9th percentile."""
    p9999: float
    """The 99.99th percentile."""
    max: float
    """The slowest record."""


class Throughput(Model):
    """What moved while the run was measured."""

    records_per_second: float
    """The mean rate."""
    megabytes_per_second: float
    """The mean rate in millions of bytes of record values."""
    peak_records_per_second: float
    """The rate in the busiest interval of the series."""


class Produce(Throughput):
    """What the brokers acknowledged while the run was measured."""

    latency_ms: Latency | None = None
    """From due to acknowledged. Absent if nothing was acknowledged."""
    records_per_batch: float | None = None
    """The mean size of a batch."""


class EndToEnd(Model):
    """From a record being due at its producer to its arrival at a consumer."""

    latency_ms: Latency | None = None
    """From due to first received. Absent if nothing was received."""
    one_clock: bool = True
    """Whether both ends were timed on the same clock."""


class Records(Model):
    """The fate of every record of the run, warm-up included."""

    sent: int
    """Handed to the client."""
    acknowledged: int
    """Confirmed by the brokers."""
    failed: int
    """Sent, but refused or never confirmed."""
    received: int
    """Distinct records that the consumers read."""
    lost: int
    """Acknowledged but never received."""
    duplicated: int
    """Extra copies in the log: the same record at another offset."""
    reordered: int
    """Found in a partition after a later record of the same producer."""
    redelivered: int
    """Read again at the same offset, as after a rebalance. Not a fault of the log."""


class BrokerUsage(Model):
    """What the brokers' processes used while the run was measured, by their own metrics."""

    cpu_seconds: float
    """CPU time of all brokers together."""
    cpu_cores: float
    """Mean busy cores of all brokers together."""
    records_per_cpu_second: float | None = None
    """Acknowledged records for each second of broker CPU."""
    memory_bytes: int
    """Resident memory of the largest broker at the end."""
    peak_memory_bytes: int
    """The highest resident memory that any one broker has had since it started."""
    restarts: int
    """Broker restarts seen. A broker's CPU time between its last sample and its end is missing."""


class GeneratorUsage(Model):
    """What the load generator used while the run was measured."""

    cpu_seconds: float
    """CPU time of producers and consumers together."""
    cpu_cores: float
    """Mean busy cores."""


class Network(Model):
    """The generator's traffic while the run was measured."""

    sent_gbps: float
    """Gigabits a second sent on the interface that leads to the cluster."""
    received_gbps: float
    """Gigabits a second received on that interface."""
    interface: str
    """That interface. Its counters include any other traffic on it."""
    link_gbps: float | None = None
    """The interface's speed, where it states one."""


class Summary(Model):
    """The main figures of a run."""

    verdict: Verdict
    """One of: sustained, rate missed, threshold missed, records lost."""
    reason: str
    """The verdict's grounds, in one sentence."""
    limited_by: str | None = None
    """generator or network, when that was saturated, so the figures understate the cluster."""
    target_records_per_second: int
    """The rate that was asked for."""
    measured_seconds: float
    """The length of all rounds together."""
    produce: Produce
    """What the brokers acknowledged."""
    consume: Throughput
    """What the consumers read."""
    end_to_end: EndToEnd
    """From due at the producer to received by a consumer."""
    records: Records
    """The fate of every record, warm-up included."""
    brokers: BrokerUsage | None = None
    """The brokers' CPU and memory. Absent where they cannot be seen."""
    generator: GeneratorUsage
    """The load generator's CPU."""


class Interval(Model):
    """One point of the series. Records count in the interval in which they were confirmed."""

    seconds: float
    """The interval's end, counted from the start of measuring."""
    produce_records_per_second: float
    consume_records_per_second: float
    produce_p99_ms: float | None = None
    end_to_end_p99_ms: float | None = None
    backlog: int
    """Records that were due but not yet received."""


class Round(Model):
    produce_records_per_second: float
    consume_records_per_second: float
    produce_latency_ms: Latency | None = None
    end_to_end_latency_ms: Latency | None = None


class Spread(Model):
    median: float
    min: float
    max: float


class AcrossRounds(Model):
    produce_records_per_second: Spread
    consume_records_per_second: Spread
    produce_p99_ms: Spread | None = None
    end_to_end_p99_ms: Spread | None = None


class Environment(Model):
    """The generator's machine. A field that the system does not show is absent."""

    versions: dict[str, str]
    system: str
    cpu_model: str | None = None
    cpuset: list[int] | None = None
    throttled_seconds: float | None = None
    """How long the generator's cgroup was throttled while the run was measured."""
    disk: str | None = None
    """What holds the brokers' data, when they run on this machine."""
    file_system: str | None = None
    kernel_settings: dict[str, str]
    """Socket-buffer and dirty-page settings."""


class Result(Summary):
    """Everything that a run found."""

    started_at: str
    settings: dict[str, Any]
    """The preset with every override applied."""
    errors: dict[str, int]
    """How often the client gave up with each error."""
    network: Network | None = None
    series: list[Interval]
    rounds: list[Round]
    across_rounds: AcrossRounds
    histograms: dict[str, str]
    """The measured latencies in microseconds, as encoded HdrHistograms that can be merged."""
    environment: Environment
    notes: list[str]
    """What a reader should know before quoting the figures."""

    def summary(self) -> Summary:
        return Summary(**{name: getattr(self, name) for name in Summary.model_fields})
