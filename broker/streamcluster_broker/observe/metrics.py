"""The broker's metrics. Shards keep plain numbers; they become Prometheus text only at a scrape."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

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
    log_bytes: int = 0
    partitions: int = 0
    leaders: int = 0
    under_replicated: int = 0
    groups: int = 0
    loop_delay_seconds: float = 0.0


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
    _Series("bytes_in_total", "bytes_in", "Bytes received from clients."),
    _Series("bytes_out_total", "bytes_out", "Bytes sent to clients."),
    _Series("records_in_total", "records_in", "Records appended as leader."),
    _Series("replicated_bytes_total", "replicated_bytes", "Bytes received on replication links."),
    _Series("log_bytes", "log_bytes", "Size of the logs."),
    _Series("partitions", "partitions", "Replicas hosted."),
    _Series("leaders", "leaders", "Partitions led."),
    _Series("under_replicated_partitions", "under_replicated", "Led with a replica out of sync."),
    _Series("groups", "groups", "Consumer groups coordinated."),
    _Series("event_loop_delay_seconds", "loop_delay_seconds", "How late timers recently ran."),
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


class BrokerCollector:
    """A prometheus-client collector over one snapshot of a broker.

    The libraries are imported on first use, since every shard imports this module.
    """

    def __init__(self, ready: bool, shards: Sequence[ShardStats]) -> None:
        self._ready = ready
        self._shards = shards

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        yield GaugeMetricFamily("streamcluster_ready", "1 if ready for clients.", int(self._ready))
        usages = [_process_usage(stats.pid) if stats.pid else {} for stats in self._shards]
        for series in _SERIES:
            kind = CounterMetricFamily if series.name.endswith("_total") else GaugeMetricFamily
            labels = ["shard", series.label] if series.label else ["shard"]
            family = kind(f"streamcluster_{series.name}", series.doc, labels=labels)
            for stats, usage in zip(self._shards, usages, strict=True):
                value = getattr(stats, series.field, usage.get(series.field))
                if isinstance(value, dict):
                    for key, count in sorted(value.items()):
                        family.add_metric([str(stats.shard), key], count)
                elif value is not None:
                    family.add_metric([str(stats.shard)], value)
            yield family

    def render(self) -> bytes:
        from prometheus_client import CollectorRegistry, generate_latest

        registry = CollectorRegistry()
        registry.register(self)
        return generate_latest(registry)
