"""The broker's metrics. Shards keep plain numbers; they become Prometheus text only at a scrape."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec import Struct

from streamcluster_broker.metadata.state import NO_NODE, ClusterState, broker_of
from streamcluster_broker.observe.histogram import BOUNDS, Histogram
from streamcluster_broker.observe.readings import Offsets, Readings, consumer_lags, merge_watermarks
from streamcluster_broker.observe.sysfs import read_text

if TYPE_CHECKING:
    from prometheus_client import Metric

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class ShardStats(Struct, kw_only=True):
    shard: int = 0
    pid: int = 0
    connections: int = 0
    # By API name.
    requests: dict[str, int] = {}
    bytes_in: int = 0
    bytes_out: int = 0
    records_in: int = 0
    replicated_bytes: int = 0
    # By error name.
    errors: dict[str, int] = {}
    # By the type of resource.
    denials: dict[str, int] = {}
    log_bytes: int = 0
    partitions: int = 0
    leaders: int = 0
    under_replicated: int = 0
    groups: int = 0
    transactional_ids: int = 0
    open_transactions: int = 0
    # By outcome.
    transactions: dict[str, int] = {}
    transaction_timeouts: int = 0
    # These two by reason, and the next two by API name.
    authentication_failures: dict[str, int] = {}
    logins_ended: dict[str, int] = {}
    throttled: dict[str, int] = {}
    throttled_seconds: dict[str, float] = {}


class _Series(NamedTuple):
    # A name that ends in _total is a counter.
    name: str
    field: str
    doc: str
    # For a field that is a dict: the label that takes its keys.
    label: str | None = None


_SERIES = (
    _Series("connections", "connections", "Open client connections."),
    _Series("requests_total", "requests", "Client requests.", "api"),
    _Series("errors_total", "errors", "Produce and fetch errors, and malformed requests.", "error"),
    _Series("authorization_denials_total", "denials", "Refusals for lack of an ACL.", "resource"),
    _Series("bytes_in_total", "bytes_in", "Bytes received from clients."),
    _Series("bytes_out_total", "bytes_out", "Bytes sent to clients."),
    _Series("records_in_total", "records_in", "Records appended as leader."),
    _Series("replicated_bytes_total", "replicated_bytes", "Bytes received on replication links."),
    _Series("log_bytes", "log_bytes", "Size of the logs."),
    _Series("partitions", "partitions", "Replicas hosted."),
    _Series("leaders", "leaders", "Partitions led."),
    _Series("under_replicated_partitions", "under_replicated", "Led with a replica out of sync."),
    _Series("groups", "groups", "Consumer groups coordinated."),
    _Series("transactional_ids", "transactional_ids", "Transactional ids coordinated."),
    _Series("open_transactions", "open_transactions", "Ongoing, or with markers unwritten."),
    _Series("transactions_total", "transactions", "Transactions decided.", "outcome"),
    _Series("transaction_timeouts_total", "transaction_timeouts", "Aborts for a timeout."),
    _Series("authentication_failures_total", "authentication_failures", "Failed logins.", "reason"),
    _Series("logins_ended_total", "logins_ended", "Closed as expired or revoked.", "reason"),
    _Series("throttled_requests_total", "throttled", "Requests over a quota.", "api"),
    _Series("throttled_seconds_total", "throttled_seconds", "Time imposed for quotas.", "api"),
)
_USAGE_SERIES = (
    _Series("cpu_seconds_total", "cpu_seconds", "User and system CPU time."),
    _Series("resident_memory_bytes", "resident_bytes", "Resident memory."),
    _Series("peak_resident_memory_bytes", "peak_bytes", "Highest resident memory since the start."),
)


def _process_usage(pid: int) -> dict[str, float]:
    """Empty if the process has gone, and without the peak where there is no /proc."""
    import psutil

    try:
        process = psutil.Process(pid)
        times, resident = process.cpu_times(), process.memory_info().rss
    except psutil.Error:
        return {}
    usage = {"cpu_seconds": times.user + times.system, "resident_bytes": resident}
    for line in read_text(Path(f"/proc/{pid}/status")).splitlines():
        if line.startswith("VmHWM:"):
            usage["peak_bytes"] = int(line.split()[1]) * 1024
    return usage


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """A broker at one scrape. Nothing in it changes any more, so a thread may render it."""

    broker_id: int = 0
    ready: bool = False
    stats: Sequence[ShardStats] = ()
    readings: Sequence[Readings] = ()
    peer_watermarks: Sequence[Offsets] = ()
    state: ClusterState = field(default_factory=ClusterState)
    # By result.
    swaps: Mapping[str, int] = field(default_factory=dict)
    register_failures: int = 0
    register_usable: bool = True
    disk_total: int | None = None
    disk_free: int | None = None


def _family(
    name: str, doc: str, values: Mapping[Any, float] | float | None, *labels: str
) -> Metric:
    """`values` is one number, or numbers by a label's value or a tuple of those."""
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"streamcluster_{name}", doc, labels=labels)
    if isinstance(values, Mapping):
        for key, value in sorted(values.items()):
            family.add_metric(list(map(str, key if isinstance(key, tuple) else [key])), value)
    elif values is not None:
        family.add_metric([], values)
    return family


def _histograms(name: str, doc: str, histograms: Mapping[str, Histogram], label: str) -> Metric:
    from prometheus_client.core import HistogramMetricFamily

    family = HistogramMetricFamily(f"streamcluster_{name}", doc, labels=[label])
    bounds = [*map(str, BOUNDS), "+Inf"]
    for key, histogram in sorted(histograms.items()):
        buckets = list(zip(bounds, accumulate(histogram.counts), strict=True))
        family.add_metric([key], buckets, histogram.seconds)
    return family


class BrokerCollector:
    """A prometheus-client collector over one snapshot of a broker.

    The libraries are imported on first use, since every shard imports this module.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._seen = snapshot

    def collect(self) -> Iterator[Metric]:
        yield from self._of_broker()
        yield from self._of_shards(_SERIES + _USAGE_SERIES)
        yield from self._of_timings()
        yield from self._of_lags()
        yield from self._of_cluster()

    def render(self) -> bytes:
        from prometheus_client import CollectorRegistry, generate_latest

        registry = CollectorRegistry()
        registry.register(self)
        return generate_latest(registry)

    def _of_broker(self) -> Iterator[Metric]:
        seen = self._seen
        reserve = max((each.disk_reserve for each in seen.readings), default=None)
        is_controller = seen.state.controller == seen.broker_id
        yield _family("ready", "1 if ready for clients.", seen.ready)
        yield _family("controller", "1 if this broker is the controller.", is_controller)
        yield _family("disk_size_bytes", "Size of the data folder's file system.", seen.disk_total)
        yield _family("disk_free_bytes", "Its free space.", seen.disk_free)
        yield _family("disk_reserve_bytes", "The free space at which writes stop.", reserve)
        yield _family("register_swaps_total", "Answered writes of metadata.", seen.swaps, "result")
        yield _family("register_failures_total", "Failed reads and writes.", seen.register_failures)
        yield _family("register_usable", "1 if metadata can change.", seen.register_usable)

    def _of_shards(self, wanted: Sequence[_Series]) -> Iterator[Metric]:
        shards = self._seen.stats
        usages = [_process_usage(stats.pid) if stats.pid else {} for stats in shards]
        for series in wanted:
            values: dict[object, float] = {}
            for stats, usage in zip(shards, usages, strict=True):
                value = getattr(stats, series.field, usage.get(series.field))
                if isinstance(value, dict):
                    values.update(((stats.shard, key), count) for key, count in value.items())
                elif value is not None:
                    values[stats.shard] = value
            labels = ["shard", series.label] if series.label else ["shard"]
            yield _family(series.name, series.doc, values, *labels)

    def _of_timings(self) -> Iterator[Metric]:
        readings = self._seen.readings
        latencies: defaultdict[str, Histogram] = defaultdict(Histogram)
        # A sum without one of the shards would fall, and be taken for a restart.
        if len(readings) == len(self._seen.stats):
            for each in readings:
                for api, histogram in each.latencies.items():
                    latencies[api] += histogram
        delays = {str(each.shard): each.loop_delays for each in readings if each.loop_delays}
        yield _histograms("request_duration_seconds", "From request to reply.", latencies, "api")
        yield _histograms("event_loop_delay_seconds", "How late a timer ran.", delays, "shard")

    def _of_lags(self) -> Iterator[Metric]:
        seen = self._seen
        behind: Counter[int] = Counter()
        for each in seen.readings:
            behind.update(each.replica_lag)
        yield _family("replica_lag_records", "Records that a follower lacks.", behind, "follower")
        ours = (each.watermarks for each in seen.readings)
        names = {topic.id: name for name, topic in seen.state.topics.items()}
        lags = consumer_lags(seen.readings, merge_watermarks([*ours, *seen.peer_watermarks]), names)
        yield _family(
            "consumer_lag_records", "Records past the commits.", lags.records, "group", "topic"
        )
        yield _family(
            "consumer_lag_omitted_groups", "Groups whose lag is not all shown.", lags.omitted_groups
        )

    def _of_cluster(self) -> Iterator[Metric]:
        state = self._seen.state
        partitions = offline = below_minimum = moving = 0
        out_of_sync = Counter(dict.fromkeys(state.brokers, 0))
        for topic in state.topics.values():
            partitions += len(topic.partitions)
            for partition in topic.partitions:
                moving += bool(partition.target)
                if partition.leader == NO_NODE:
                    offline += 1
                else:
                    below_minimum += len(partition.isr) < topic.required_isr(partition)
                for node in partition.replicas:
                    if node not in partition.isr and node not in partition.adding:
                        out_of_sync[broker_of(node)] += 1
        yield _family(
            "cluster_out_of_sync_replicas", "Replicas out of sync.", out_of_sync, "broker"
        )
        for name, doc, value in (
            ("brokers", "Registered brokers.", len(state.brokers)),
            ("live_brokers", "Brokers that are not fenced.", len(state.live_brokers())),
            ("partitions", "Partitions of all topics.", partitions),
            ("offline_partitions", "Partitions without a leader.", offline),
            ("under_min_isr_partitions", "Led, but below the minimum ISR.", below_minimum),
            ("moving_partitions", "Partitions that are being reassigned.", moving),
        ):
            # A broker that has no metadata yet must not say that all is well.
            yield _family(f"cluster_{name}", doc, value if state.revision else None)


class UsageCollector(BrokerCollector):
    """Only CPU and memory. Rendering takes the GIL, so a full scrape shows in a latency's tail."""

    def collect(self) -> Iterator[Metric]:
        return self._of_shards(_USAGE_SERIES)
