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
    """Milliseconds from the time each record was due, over every measured record.
    Kafka's own perf tools give only some of the percentiles."""

    mean: float
    """The mean."""
    p25: float | None = None
    """The 25th percentile."""
    p50: float
    """The median."""
    p75: float | None = None
    """The 75th percentile."""
    p90: float | None = None
    """The 90th percentile."""
    p95: float
    """The 95th percentile."""
    p99: float
    """The 99th percentile."""
    p999: float
    """The 99.9th percentile."""
    p9999: float | None = None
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
    records_per_client_cpu_second: float | None = None
    """Only where producing and consuming take turns, so that their CPU can be told apart."""
    records_per_broker_cpu_second: float | None = None
    """The same for the brokers' processes, where they can be seen."""


class Produce(Throughput):
    """What the brokers acknowledged while the run was measured."""

    latency_ms: Latency | None = None
    """From due to acknowledged. Absent if nothing was acknowledged."""
    records_per_batch: float | None = None
    """The mean size of what was handed to the client as one batch; it may join those that wait.
    Absent for a client that makes its own batches."""


class EndToEnd(Model):
    """From a record being due at its producer to its arrival at a consumer."""

    latency_ms: Latency | None = None
    """From due to first received. Absent if nothing was received, or only afterwards."""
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


class Search(Model):
    """The search for the highest rate under a latency target."""

    records_per_second: int | None = None
    """The highest rate that held the target for a whole run. Absent if none did."""
    latency_target_ms: float
    """The target for the end-to-end latency."""
    percentile: str
    """The percentile that had to meet it, like p99."""


class Backlog(Model):
    """A backlog that was built with the consumers paused, then drained under the same load."""

    records: int
    """Its size when the consumers resumed."""
    build_seconds: float
    """How long the consumers were paused."""
    drain_seconds: float | None = None
    """How long they took to catch up. Absent if they did not."""
    drain_records_per_second: float
    """What they read meanwhile."""


class FaultReport(Model):
    """What restarting a broker in mid-run cost."""

    broker: int
    """The broker that was restarted."""
    at_seconds: float
    """When, counted from the start of measuring."""
    produce_gap_ms: float
    """The longest that any record waited for its acknowledgement from then on."""
    consume_gap_ms: float
    """The longest that any record took to reach a consumer from then on."""
    records_lost: int
    """Acknowledged but never received."""


class Summary(Model):
    """The main figures of a run. Of several steps they show the first that failed, or else the
    last; `records` and the verdict cover them all."""

    verdict: Verdict
    """One of: sustained, rate missed, threshold missed, records lost."""
    reason: str
    """The verdict's grounds, in one sentence."""
    limited_by: str | None = None
    """generator or network, when that was saturated, so the figures understate the cluster."""
    target_records_per_second: int | None = None
    """The rate that was asked for. Absent when running flat out."""
    queueing: bool = False
    """Whether the load was flat out or not held, so that the latencies measure queueing."""
    scaled_down: list[str] | None = None
    """What was reduced so that the workload fitted the cluster."""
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
    """The load generator's CPU, over all workers."""
    search: Search | None = None
    backlog: Backlog | None = None
    fault: FaultReport | None = None


class Interval(Model):
    """One point of the series. Records count in the interval in which they were confirmed."""

    seconds: float
    """The interval's end, counted from the start of measuring."""
    produce_records_per_second: float
    consume_records_per_second: float
    failed_records_per_second: float = 0
    produce_latency_ms: Latency | None = None
    end_to_end_latency_ms: Latency | None = None
    send_latency_ms: Latency | None = None
    """From handed to the client until acknowledged, which is what OMB calls publish latency."""
    send_delay_ms: Latency | None = None
    """From due until handed to the client."""
    backlog: int
    """Records that were due but not yet received."""
    generator_cpu_cores: float | None = None
    broker_cpu_cores: float | None = None


class Step(Model):
    """One load of a run that has several: a rung of a ladder, or a trial of a search."""

    target_records_per_second: int | None = None
    flush: bool = False
    """Whether the topic had flush.messages=1 added."""
    shards: int | None = None
    """How many processes wrote, for the disk driver."""
    trial: bool = False
    """A short try in a search. Its verdict is not the run's."""
    verdict: Verdict
    reason: str
    limited_by: str | None = None
    produce: Produce
    consume: Throughput
    end_to_end: EndToEnd


class Check(Model):
    """One of the spec's thresholds."""

    metric: str
    min: float | None = None
    max: float | None = None
    value: float | None = None
    """Absent if the run could not see it, which fails the check."""
    passed: bool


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


class Security(Model):
    """How the clients reached the cluster."""

    tls: bool
    sasl: str | None = None
    """The mechanism."""
    client_certificate: bool = False

    def __str__(self) -> str:
        parts = ("TLS" * self.tls, "a client certificate" * self.client_certificate, self.sasl)
        return " with ".join(filter(None, parts)) or "plaintext"


class Result(Summary):
    """Everything that a run found."""

    name: str
    """The preset's, or the OMB workload's."""
    started_at: str
    settings: dict[str, Any]
    """The preset with every override applied."""
    security: Security | None = None
    """Absent in a disk run."""
    errors: dict[str, int]
    """How often the client gave up with each error."""
    network: Network | None = None
    steps: list[Step] | None = None
    thresholds: list[Check] | None = None
    series: list[Interval]
    """A point each second, or each 10 s in a run over 10 minutes."""
    ten_second_series: list[Interval] | None = None
    """Absent if `series` has that step already."""
    rounds: list[Round]
    across_rounds: AcrossRounds
    histograms: dict[str, str]
    """The measured latencies in microseconds, as encoded HdrHistograms that can be merged:
    produce, endToEnd, sendLatency and sendDelay, each if there is one."""
    environment: Environment
    notes: list[str]
    """What a reader should know before quoting the figures."""

    def summary(self) -> Summary:
        return Summary(**{name: getattr(self, name) for name in Summary.model_fields})
