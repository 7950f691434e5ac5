"""A result's tables as plain cells, for the terminal and the page alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from streamcluster_bench.report.words import PERCENTILES, exact, figure, whole
from streamcluster_bench.result import Latency, Result, Step, Throughput, Verdict

_STEP_PERCENTILES = ("p25", "p50", "p90", "p99", "p99.9")


@dataclass(frozen=True)
class Cell:
    text: str
    tone: Literal["", "good", "bad"] = ""
    aside: str = ""
    """Said more quietly, under or after the text."""


@dataclass(frozen=True)
class Grid:
    title: str
    headings: list[str]
    rows: list[list[Cell]]
    """The first cell names its row."""
    figures: bool = True
    """Whether the other cells line up on the right."""


def cells(*texts: str) -> list[Cell]:
    return [Cell(text) for text in texts]


def verdict_cell(verdict: Verdict, aside: str = "") -> Cell:
    return Cell(verdict.value, "good" if verdict is Verdict.SUSTAINED else "bad", aside)


def _seen(names: Sequence[str], latencies: Sequence[Latency | None]) -> list[str]:
    """The percentiles that the driver gave."""
    return [name for name in names if any(at(each, name) is not None for each in latencies)]


def at(latency: Latency | None, name: str) -> float | None:
    value: float | None = getattr(latency, PERCENTILES[name]) if latency else None
    return value


def _times(latency: Latency | None, names: list[str]) -> list[str]:
    return [figure(at(latency, name)) for name in names]


def main(result: Result, percentiles: Sequence[str]) -> Grid:
    produce, end_to_end = result.produce.latency_ms, result.end_to_end.latency_ms
    names = _seen(percentiles, [produce, end_to_end])

    def row(label: str, side: Throughput, latency: Latency | None) -> list[Cell]:
        rates = whole(side.records_per_second), figure(side.megabytes_per_second)
        return cells(label, *rates, *_times(latency, names))

    rows = [
        row("Produce", result.produce, produce),
        row("End to end" if end_to_end else "Consume", result.consume, end_to_end),
    ]
    return Grid("", ["", "records/s", "MB/s", *(f"{name} ms" for name in names)], rows)


def step_latency(step: Step, among: Sequence[Step]) -> Latency | None:
    return step.end_to_end.latency_ms if end_to_end_timed(among) else step.produce.latency_ms


def end_to_end_timed(steps: Sequence[Step]) -> bool:
    return any(step.end_to_end.latency_ms for step in steps)


def steps(result: Result) -> list[Grid]:
    """One table for the steps without a flush, and one for those with."""
    every = result.steps or []
    if len(every) < 2:
        return []
    names = _seen(_STEP_PERCENTILES, [step_latency(step, every) for step in every])
    by_shards = any(step.shards for step in every)
    kind = "end-to-end" if end_to_end_timed(every) else "produce"
    title = f"Records/s, and {kind} latency in ms" if names else "Records/s"
    headings = ["shards" if by_shards else "target", "produced", "consumed", *names, "verdict"]

    def row(step: Step) -> list[Cell]:
        rate = step.target_records_per_second
        load = whole(step.shards) if by_shards else whole(rate) if rate else "flat out"
        asides = ["trial" if step.trial else "", step.limited_by and f"{step.limited_by}-bound"]
        times = _times(step_latency(step, every), names)
        verdict = verdict_cell(step.verdict, ", ".join(filter(None, asides)))
        sides = step.produce, step.consume
        return [*cells(load, *(whole(each.records_per_second) for each in sides), *times), verdict]

    endings = {False: ", without a flush", True: ", with flush.messages=1"}
    flushed = any(step.flush for step in every)
    return [
        Grid(title + (ending if flushed else ""), headings, rows)
        for flush, ending in endings.items()
        if (rows := [row(step) for step in every if step.flush == flush])
    ]


def thresholds(result: Result) -> Grid | None:
    if not result.thresholds:
        return None
    rows = [
        [
            *cells(check.metric, exact(check.min), exact(check.max)),
            Cell("not seen" if check.value is None else exact(check.value)),
            Cell("passed", "good") if check.passed else Cell("missed", "bad"),
        ]
        for check in result.thresholds
    ]
    return Grid("Thresholds", ["metric", "min", "max", "value", "check"], rows)


def rounds(result: Result) -> Grid | None:
    if len(result.rounds) < 2:
        return None
    rows = [
        cells(
            str(number),
            whole(each.produce_records_per_second),
            whole(each.consume_records_per_second),
            *_times(each.produce_latency_ms, ["p50", "p99"]),
            *_times(each.end_to_end_latency_ms, ["p50", "p99"]),
        )
        for number, each in enumerate(result.rounds, 1)
    ]
    times = [f"{side} {name} ms" for side in ("produce", "end-to-end") for name in ("p50", "p99")]
    return Grid("Rounds", ["round", "produced/s", "consumed/s", *times], rows)
