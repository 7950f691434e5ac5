"""The perf-test workload, with Kafka's own tools: produce flat out, then consume."""

import resource
import subprocess
import tempfile
import time

from streamcluster_bench.perf_tools.output import parse_consumed, parse_produced, parse_windows
from tools.compare.sides import BROKERS, Side
from tools.compare.topics import Topic, fresh_topic
from tools.compare.window import POLL_SECONDS, Window
from tools.compare.workload import Measurement
from tools.kafka import tool_command

_PARTITIONS = 16
_RECORD_SIZE = 256
_STORED_SIZE = _RECORD_SIZE + 10
_PRODUCER = ["acks=1", "batch.size=65536", "linger.ms=5"]
_FIRST_GUESS_PER_SECOND = 100_000
_MARGIN = 1.05


class PerfTest:
    """The tools take a count and not a time, so each pass is sized by the side's best rate."""

    def __init__(self, disk_bytes: int) -> None:
        self._most_records = disk_bytes // (BROKERS * _STORED_SIZE)
        self._rates: dict[str, float] = {}
        self._tool_cpu = 0.0
        self.was_cut_short = False

    def ease(self) -> bool:
        return False

    def run(self, side: Side, resting: list[Side], seconds: float) -> list[Measurement]:
        with fresh_topic(side, _PARTITIONS) as topic:
            produced = self._produce(side, resting, topic, seconds)
            return [produced, self._consume(side, resting, topic, produced.records, seconds)]

    def _produce(
        self, side: Side, resting: list[Side], topic: Topic, seconds: float
    ) -> Measurement:
        window = Window(side, resting, topic, lambda: self._tool_cpu)
        records, elapsed, faults = 0, 0.0, 0
        latencies: dict[str, float] = {}
        # A pass that ends early, because the side has sped up, is topped up with another.
        while elapsed < seconds and records < self._most_records and not faults:
            rate = self._rates.get(side.name, _FIRST_GUESS_PER_SECOND)
            planned = rate * max(seconds - elapsed, seconds / 4) * _MARGIN
            count = min(round(planned), self._most_records - records)
            arguments = ["--num-records", str(count), "--record-size", str(_RECORD_SIZE)]
            arguments += ["--throughput", "-1", "--command-property", *_PRODUCER]
            output = self._tool("kafka-producer-perf-test", side, topic, arguments, window)
            (sent, mean_rate), latency = parse_produced(output)
            # The mean includes the tool's start, and would size a longer pass too small.
            seen = [each.per_second for each in parse_windows(output)]
            self._rates[side.name] = max(self._rates.get(side.name, 0), mean_rate, *seen)
            of_pass = {"p50 ms (queueing)": latency.p50, "p99 ms (queueing)": latency.p99}
            latencies = latencies or of_pass
            records += sent
            elapsed += sent / mean_rate
            faults += count - sent
        self.was_cut_short |= elapsed < seconds and not faults
        cost = window.close(records)
        fault = f"{faults:,} sends failed" if faults else None
        return Measurement("perf-test, produce", records, records / elapsed, cost, latencies, fault)

    def _consume(
        self, side: Side, resting: list[Side], topic: Topic, records: int, seconds: float
    ) -> Measurement:
        """Reads the topic again and again, since reading it once is over too soon."""
        window = Window(side, resting, topic, lambda: self._tool_cpu)
        deadline = time.monotonic() + seconds
        reads: list[tuple[int, float]] = []
        while not reads or time.monotonic() < deadline:
            arguments = ["--num-records", str(records), "--timeout", "60000"]
            arguments += ["--group", f"{topic.name}-{len(reads)}"]
            output = self._tool("kafka-consumer-perf-test", side, topic, arguments, window)
            reads.append(parse_consumed(output))
        cost = window.close(records)
        total, elapsed = sum(count for count, _ in reads), sum(took for _, took in reads)
        fault = "not every record was read" if any(n < records for n, _ in reads) else None
        return Measurement("perf-test, consume", total, total / elapsed, cost, fault=fault)

    def _tool(
        self, name: str, side: Side, topic: Topic, arguments: list[str], window: Window
    ) -> str:
        target = ["--bootstrap-server", side.bootstrap, "--topic", topic.name]
        with tempfile.TemporaryFile("w+") as output:
            command = tool_command(name, *target, *arguments)
            tool = subprocess.Popen(command, stdout=output, stderr=output)
            reaped_before = _reaped_cpu_seconds()
            try:
                while not _ends_within(tool, POLL_SECONDS):
                    window.watch()
                self._tool_cpu += _reaped_cpu_seconds() - reaped_before
            finally:
                tool.kill()
                tool.wait()
            output.seek(0)
            return output.read()


def _ends_within(process: subprocess.Popen[bytes], seconds: float) -> bool:
    try:
        process.wait(seconds)
    except subprocess.TimeoutExpired:
        return False
    return True


def _reaped_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
