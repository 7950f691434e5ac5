"""The perf-test workload, with Kafka's own tools: produce flat out, then consume."""

import statistics
import time
import uuid
from functools import partial

from streamcluster_bench.perf_tools.output import parse_consumed, parse_produced, parse_windows
from tools.compare import names
from tools.compare.generator import Generator
from tools.compare.sides import BROKERS, Side
from tools.compare.topics import Topic, fresh_topic
from tools.compare.window import Window
from tools.compare.workload import Measurement
from tools.kafka import tool_command

_PARTITIONS = 16
_RECORD_SIZE = 256
_STORED_SIZE = _RECORD_SIZE + 10
_PRODUCER = ["batch.size=65536", "linger.ms=5"]
_FIRST_GUESS_PER_SECOND = 100_000
_MARGIN = 1.05
_READING_SHARE = 0.5


class PerfTest:
    """The tools take a count and not a time, so each pass is sized by the side's best rate."""

    def __init__(self, acks: str, disk_bytes: int) -> None:
        self._acks = acks
        self._most_records = disk_bytes // (BROKERS * _STORED_SIZE)
        self._rates: dict[str, float] = {}
        self._generator = Generator()
        self.was_cut_short = False

    def run(self, side: Side, resting: list[Side], seconds: float) -> list[Measurement]:
        with fresh_topic(side, _PARTITIONS) as topic:
            produced = self._produce(side, resting, topic, seconds)
            read = partial(self._consume, side, resting, topic, produced.records)
            # Some machines evict what nobody has read, so only later reads are sure to be warm.
            first = read(names.FIRST_READ[self._acks], 0)
            return [produced, first, read(names.CONSUME[self._acks], seconds * _READING_SHARE)]

    def _produce(
        self, side: Side, resting: list[Side], topic: Topic, seconds: float
    ) -> Measurement:
        window = Window(side, resting, topic, self._generator.cpu_seconds)
        records, elapsed, faults = 0, 0.0, 0
        latencies: dict[str, float] = {}
        # A pass that ends early, because the side has sped up, is topped up with another.
        while elapsed < seconds and records < self._most_records and not faults:
            rate = self._rates.get(side.name, _FIRST_GUESS_PER_SECOND)
            planned = rate * max(seconds - elapsed, seconds / 10) * _MARGIN
            count = min(round(planned), self._most_records - records)
            arguments = ["--num-records", str(count), "--record-size", str(_RECORD_SIZE)]
            arguments += [
                "--throughput",
                "-1",
                "--command-property",
                f"acks={self._acks}",
                *_PRODUCER,
            ]
            output = self._tool("kafka-producer-perf-test", side, topic, arguments, window)
            (sent, mean_rate), latency = parse_produced(output)
            # The mean includes the tool's start, and would size a longer pass too small.
            seen = [each.per_second for each in parse_windows(output)]
            usual = statistics.median(seen) if seen else 0
            self._rates[side.name] = max(self._rates.get(side.name, 0), mean_rate, usual)
            of_pass = {"p50, ms (queueing)": latency.p50, "p99, ms (queueing)": latency.p99}
            latencies = latencies or of_pass
            records += sent
            elapsed += sent / mean_rate
            faults += count - sent
        self.was_cut_short |= elapsed < seconds and not faults
        cost = window.close(records)
        fault = f"{faults:,} sends failed" if faults else None
        phase = names.PRODUCE[self._acks]
        return Measurement(phase, records, records / elapsed, cost, latencies, fault)

    def _consume(
        self,
        side: Side,
        resting: list[Side],
        topic: Topic,
        records: int,
        phase: str,
        seconds: float,
    ) -> Measurement:
        """Reads the topic again and again, since reading it once is over too soon."""
        window = Window(side, resting, topic, self._generator.cpu_seconds)
        deadline = time.monotonic() + seconds
        reads: list[tuple[int, float]] = []
        while not reads or time.monotonic() < deadline:
            arguments = ["--num-records", str(records), "--timeout", "60000"]
            arguments += ["--group", f"{topic.name}-{uuid.uuid4().hex}"]
            output = self._tool("kafka-consumer-perf-test", side, topic, arguments, window)
            reads.append(parse_consumed(output))
        cost = window.close(records)
        total, elapsed = sum(count for count, _ in reads), sum(took for _, took in reads)
        fault = "not every record was read" if any(n < records for n, _ in reads) else None
        return Measurement(phase, total, total / elapsed, cost, fault=fault)

    def _tool(
        self, name: str, side: Side, topic: Topic, arguments: list[str], window: Window
    ) -> str:
        target = ["--bootstrap-server", side.bootstrap, "--topic", topic.name]
        return self._generator.run(tool_command(name, *target, *arguments), window.watch)
