"""Loads that `streamcluster bench run` sends and reads with the columnar client, at acks=all."""

from dataclasses import dataclass, field, replace

from streamcluster_bench.result import Verdict
from tools.compare import bench, names
from tools.compare.generator import Generator
from tools.compare.sides import BROKERS, Side
from tools.compare.topics import fresh_topic
from tools.compare.window import Window
from tools.compare.workload import Measurement

_CONNECT_SECONDS = 1
# A look at the brokers takes a core for some milliseconds, which would show in a p99.9.
_POLL_SECONDS = 5
_RECORD_FRAMING = 10


@dataclass(frozen=True)
class Shape:
    partitions: int
    record_size: int
    batch_size: str
    linger: str
    topic_config: dict[str, str] = field(default_factory=dict)


# The `native` preset's records and batches.
BULK = Shape(partitions=16, record_size=256, batch_size="1Mi", linger="5ms")
# The `quick` preset's, with OpenMessaging Benchmark's linger.
LIVE = Shape(partitions=12, record_size=1024, batch_size="128Ki", linger="1ms")
FLUSHED = replace(LIVE, topic_config={"flush.messages": "1"})


class Columnar:
    """One producer, and one consumer that reads meanwhile. Without a rate it runs flat out."""

    def __init__(self, phase: str, shape: Shape, disk_bytes: int, rate: int | None = None) -> None:
        self._phase = phase
        self._shape = shape
        self._rate = rate
        self._stored_size = BROKERS * (shape.record_size + _RECORD_FRAMING)
        self._most_bytes = disk_bytes // self._stored_size * shape.record_size
        self._generator = Generator(_POLL_SECONDS)
        self.was_cut_short = False
        self.generator_bound: set[str] = set()

    def run(self, side: Side, resting: list[Side], seconds: float) -> list[Measurement]:
        out = side.directory.with_suffix(".json")
        out.unlink(missing_ok=True)
        with fresh_topic(side, self._shape.partitions, self._shape.topic_config) as topic:
            fields = {"bootstrapServers": side.bootstrap, "topic": topic.name}
            command = bench.command("quick", {**fields, **self._settings(seconds)}, out)
            window = Window(side, resting, topic, self._generator.cpu_seconds)
            result = bench.result_in(out, self._phase, self._generator.run(command, window.watch))
            records = result.records.acknowledged
            cost = window.close(records)
        self.was_cut_short |= result.measured_seconds < seconds * 0.99
        if self._rate and result.limited_by == "generator":
            self.generator_bound.add(side.name)
        extra = {names.STORED: records * self._stored_size / cost.seconds / 1e6}
        if self._rate and (latency := result.end_to_end.latency_ms):
            extra |= {names.P50: latency.p50, names.P99: latency.p99, names.P999: latency.p999}
        delivered = min(result.produce.records_per_second, result.consume.records_per_second)
        fault = None if result.verdict is Verdict.SUSTAINED else result.reason.rstrip(".")
        return [Measurement(self._phase, records, delivered, cost, extra, fault)]

    def _settings(self, seconds: float) -> dict[str, object]:
        return {
            "driver": "columnar",
            "acks": "all",
            "rate": self._rate or "max",
            "warmup": f"{_CONNECT_SECONDS}s",
            "duration": f"{seconds:f}s",
            "recordSize": self._shape.record_size,
            "batchSize": self._shape.batch_size,
            "linger": self._shape.linger,
            "maxBytes": self._most_bytes,
        }
