"""The three comparisons. In each round the contenders take turns, in an order that alternates."""

import argparse
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from streamcluster_bench.result import Result, Verdict
from tools.compare import bench, machine, memory
from tools.compare.errors import CompareError
from tools.compare.rounds import say
from tools.compare.sides import Side
from tools.compare.topics import wait_until
from tools.native import perf_tools, plain_copy
from tools.native.findings import (
    COLUMNAR,
    COPY,
    NATIVE,
    NEW_PERF_TOOLS,
    PERF_TOOLS,
    UNIX,
    Comparison,
)
from tools.native.perf_tools import RECORD_SIZE

STORED_SIZE = RECORD_SIZE + 10
WARMUP_SHARE = 0.2
_DRIVERS = {NATIVE: "native", COLUMNAR: "columnar"}
_SMALL_BATCH = 10
_SMALL_BATCH_BYTES = 61 + _SMALL_BATCH * (RECORD_SIZE + 9)
_ECHO_RATE = 5_000
_SPARE_BYTES = 1 << 30
_LEFT_OVER_BYTES = 64 << 20

_Pair = tuple[float, float]


@dataclass
class Parts:
    side: Side
    scratch: Path
    options: argparse.Namespace
    server_cpus: set[int]
    faults: list[str] = field(default_factory=list)
    """Runs that were not sustained. Their figures stay in the table."""

    def bulk(self) -> Iterator[Comparison]:
        records, replicas = self.options.records, len(self.side.pids)
        contenders: dict[str, Callable[[], _Pair]] = {
            NATIVE: partial(self._rates, NATIVE, records, {}),
            UNIX: partial(self._rates, NATIVE, records, {"unixSocket": True}),
            COLUMNAR: partial(self._rates, COLUMNAR, records, {}),
        }
        targets = {PERF_TOOLS: 4, COPY: 0.8} if replicas == 1 else {}
        with perf_tools.started(self.options.perf_batch_size) as tools:
            say("Warming Kafka's perf tools")
            contenders[PERF_TOOLS] = partial(tools.rates, self.side, records)
            contenders[PERF_TOOLS]()
            if replicas == 1:
                contenders[NEW_PERF_TOOLS] = partial(tools.rates, self.side, records, is_warm=False)
                contenders[COPY] = partial(self._copy, records)
            pair = _flows(f"{RECORD_SIZE} B, RF {replicas}", targets)
            self._alternate(contenders, pair, records * replicas * STORED_SIZE)
        yield from pair

    def small(self) -> Iterator[Comparison]:
        records, fields = self.options.small_records, {"batchSize": _SMALL_BATCH_BYTES}
        contenders = {name: partial(self._rates, name, records, fields) for name in _DRIVERS}
        pair = _flows(f"Batches of {_SMALL_BATCH}, RF 1", {COLUMNAR: 1.3})
        self._alternate(contenders, pair, records * STORED_SIZE)
        yield from pair

    def echo(self) -> Iterator[Comparison]:
        workers = self.options.echo_workers
        for polling in self.options.polling:
            title = f"`echo` at {_ECHO_RATE:,}/s, `polling: {polling}`, `workers: {workers}`"
            pair = [
                Comparison(f"{title}: {percentile}, µs", {COLUMNAR: 0.7}, lower_is_better=True)
                for percentile in ("p50", "p99")
            ]
            contenders = {name: partial(self._echo, name, polling, workers) for name in _DRIVERS}
            self._alternate(contenders, pair, 0)
            yield from pair

    def _alternate(
        self, contenders: Mapping[str, Callable[[], _Pair]], pair: list[Comparison], size: int
    ) -> None:
        for number in range(self.options.rounds):
            for name in reversed(list(contenders)) if number % 2 else contenders:
                wait_until(lambda: self.side.disk_bytes() < _LEFT_OVER_BYTES, "data to be removed")
                machine.flush()
                with memory.touched(round(size * (1 + WARMUP_SHARE)) + _SPARE_BYTES):
                    figures = contenders[name]()
                for comparison, figure in zip(pair, figures, strict=True):
                    comparison.rounds.setdefault(name, []).append(figure)
                    say(f"Round {number + 1}, {comparison.title}, {name}: {figure:,.0f}")

    def _rates(self, name: str, records: int, more: Mapping[str, object]) -> _Pair:
        sized = {"records": records, "warmupRecords": round(records * WARMUP_SHARE), "rounds": 1}
        result = self._run("native", name, {**sized, **more})
        per_batch = result.produce.records_per_batch or 0
        if "batchSize" in more and round(per_batch) != _SMALL_BATCH:
            self.faults.append(f"{name} sent batches of {per_batch:g}, not {_SMALL_BATCH}")
        return result.produce.records_per_second, result.consume.records_per_second

    def _copy(self, records: int) -> _Pair:
        size = records * RECORD_SIZE
        there, back = plain_copy.bytes_per_second(self.scratch, size, self.server_cpus)
        return there / RECORD_SIZE, back / RECORD_SIZE

    def _echo(self, name: str, polling: str, workers: int) -> _Pair:
        seconds = self.options.echo_seconds
        fields = {"rate": _ECHO_RATE, "polling": polling, "workers": workers}
        times = {"warmup": f"{seconds / 4:f}s", "duration": f"{seconds:f}s"}
        latency = self._run("echo", name, fields | times).end_to_end.latency_ms
        if latency is None:
            raise CompareError(f"no echo came back to {name}")
        return latency.p50 * 1000, latency.p99 * 1000

    def _run(self, preset: str, name: str, fields: Mapping[str, object]) -> Result:
        fields = {"driver": _DRIVERS[name], "replicationFactor": len(self.side.pids), **fields}
        options = [f"--bootstrap={self.side.bootstrap}"]
        options += [f"--set={assignment}" for assignment in self.options.set]
        result = bench.run(preset, fields, self.scratch / "result.json", *options)
        if result.verdict is not Verdict.SUSTAINED:
            self.faults.append(f"{name} in a round of `{preset}`: {result.reason}")
        return result


def _flows(title: str, targets: dict[str, float]) -> list[Comparison]:
    return [Comparison(f"{title}: {flow}, records/s", targets) for flow in ("produce", "consume")]
