"""The figures by which runs are compared, and which of them can fail a comparison."""

import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from streamcluster_bench.report.facts import step_name
from streamcluster_bench.report.grids import at
from streamcluster_bench.result import Result, Round, Step, Verdict

_MAIN_PERCENTILES = ("p50", "p99")


@dataclass(frozen=True)
class Measure:
    label: str
    unit: str
    gate: bool = field(default=False, compare=False)
    """Whether a worse figure is a regression. The baseline decides."""
    step: str = ""
    """Steps of different runs are matched by this name: their rate, flush and shards."""

    @property
    def higher_is_better(self) -> bool:
        return self.unit.startswith("records")

    @property
    def name(self) -> str:
        label = self.label[0].lower() + self.label[1:]
        return f"{label} at {self.step}" if self.step else label


@dataclass(frozen=True)
class Reading:
    value: float
    """The median of the rounds, where there are several."""
    low: float
    high: float
    rounds: int = 1
    queueing: bool = False


_Found = Iterator[tuple[Measure, Reading | None]]


def measures(result: Result) -> dict[Measure, Reading]:
    return {measure: reading for measure, reading in _measures(result) if reading}


def _measures(result: Result) -> _Found:
    steps = [step for step in result.steps or [] if not step.trial]
    if result.search:
        # Finding no rate is a rate of zero here, so that it fails against any baseline.
        found = result.search.records_per_second or 0
        yield Measure("Highest rate", "records/s", gate=True), _reading(found)
    if len(steps) > 1 and not result.search:
        for step in steps:
            paced = step.target_records_per_second and step.verdict is not Verdict.RATE_MISSED
            yield from _load(result, step, [], step_name(step), queueing=not paced)
        # The rest describes one step, and not always the same one.
        return
    yield from _load(result, result, result.rounds, "", result.queueing)
    yield from _usage(result)
    if backlog := result.backlog:
        drain = _reading(backlog.drain_records_per_second)
        yield Measure("Backlog drain", "records/s", gate=True), drain
    if fault := result.fault:
        yield Measure("Produce gap", "ms"), _reading(fault.produce_gap_ms)
        yield Measure("Consume gap", "ms"), _reading(fault.consume_gap_ms)


def _load(
    run: Result, load: Result | Step, rounds: list[Round], step: str, queueing: bool
) -> _Found:
    # Searches end at different rates, so only the rate found can be held against another.
    gate = run.search is None
    produced = [each.produce_records_per_second for each in rounds]
    yield (
        Measure("Produce rate", "records/s", gate, step),
        _reading(load.produce.records_per_second, produced),
    )
    read = [each.consume_records_per_second for each in rounds]
    yield (
        Measure("Consume rate", "records/s", gate, step),
        _reading(load.consume.records_per_second, read),
    )
    # A backlog is what sets a run's latency, and a restart what sets its tail.
    gated = () if run.search or run.backlog else ("p50",) if run.fault else _MAIN_PERCENTILES
    sides = {
        "Produce": (load.produce.latency_ms, [each.produce_latency_ms for each in rounds]),
        "End-to-end": (load.end_to_end.latency_ms, [each.end_to_end_latency_ms for each in rounds]),
    }
    for side, (latency, by_round) in sides.items():
        for name in _MAIN_PERCENTILES if step else (*_MAIN_PERCENTILES, "p99.9", "max"):
            reading = _reading(at(latency, name), [at(each, name) for each in by_round], queueing)
            yield Measure(f"{side} {name}", "ms", name in gated, step), reading


def _usage(result: Result) -> _Found:
    per_second = "records/CPU-s"
    if brokers := result.brokers:
        yield Measure("Broker efficiency", per_second), _reading(brokers.records_per_cpu_second)
        yield Measure("Broker CPU", "cores"), _reading(brokers.cpu_cores)
        yield Measure("Broker peak memory", "MiB"), _reading(brokers.peak_memory_bytes / 2**20)
    yield Measure("Generator CPU", "cores"), _reading(result.generator.cpu_cores)
    for label, side in ("Producing", result.produce), ("Consuming", result.consume):
        yield Measure(f"{label}, client", per_second), _reading(side.records_per_client_cpu_second)
        yield Measure(f"{label}, brokers", per_second), _reading(side.records_per_broker_cpu_second)


def _reading(
    whole: float | None, by_round: Sequence[float | None] = (), queueing: bool = False
) -> Reading | None:
    seen = [each for each in by_round if each is not None]
    if len(seen) > 1:
        return Reading(statistics.median(seen), min(seen), max(seen), len(seen), queueing)
    return None if whole is None else Reading(whole, whole, whole, 1, queueing)
