"""The lines and charts that the page of one run and that of a comparison share."""

import math
from collections.abc import Callable

from streamcluster_bench.report import plot
from streamcluster_bench.report.grids import at, end_to_end_timed, step_latency
from streamcluster_bench.report.percentiles import distribution
from streamcluster_bench.report.plot import Chart, Point, Series, draw
from streamcluster_bench.report.words import PERCENTILES
from streamcluster_bench.result import Interval, Latency, Result, Step, Verdict

_POINTS_PER_NINE = 40
_MOST_NINES = 6
_FEW_INTERVALS = 20
TIME = ("seconds", plot.elapsed)
NO_SERIES = "This run recorded no figures over time."
NO_LATENCY = "No latency was recorded."


def over_time(result: Result, pick: Callable[[Interval], float | None]) -> list[Point]:
    """Each figure holds for a whole interval. Where those are wide, a slope would mislead."""
    ends: list[Point] = [(each.seconds, pick(each)) for each in result.series]
    if len(ends) > _FEW_INTERVALS:
        return ends
    starts = [0, *(seconds for seconds, _ in ends)]
    return [
        point for start, end in zip(starts, ends, strict=False) for point in [(start, end[1]), end]
    ]


def end_to_end(result: Result, interval: Interval) -> Latency | None:
    """Records that are read afterwards have an age, but no latency."""
    return interval.end_to_end_latency_ms if result.end_to_end.latency_ms else None


def curve(name: str, result: Result, histogram: str, colour: int) -> Series:
    if whole := distribution(result, histogram):
        # Beyond one record in all, every percentile is the maximum.
        end = min(math.log10(whole.count), _MOST_NINES)
        marks = [tick / _POINTS_PER_NINE for tick in range(math.ceil(end * _POINTS_PER_NINE) + 1)]
        points = [(each, whole.at(100 - 100 * 10**-each) / 1000) for each in marks]
        return Series(name, points, colour)
    latency = result.produce.latency_ms if histogram == "produce" else result.end_to_end.latency_ms
    stated = [
        (plot.nines(float(label[1:])), value)
        for label in PERCENTILES
        if label != "max" and (value := at(latency, label)) is not None
    ]
    return Series(name, stated, colour, marked=True)


def by_percentile(title: str, series: list[Series]) -> Chart:
    coarse = any(each.marked and each.points for each in series)
    return draw(
        title,
        series,
        x=("percentile", plot.percentile_scale),
        y=("ms", plot.logarithmic),
        absent=NO_LATENCY,
        caption="Dots are the stated percentiles of a run that has no histogram." * coarse,
    )


def _offered(step: Step) -> float:
    return step.target_records_per_second or step.produce.records_per_second


def rung_line(name: str, steps: list[Step], percentile: str, colour: int, dashed: bool) -> Series:
    steps = sorted(steps, key=_offered)
    points = [(_offered(step), at(step_latency(step, steps), percentile)) for step in steps]
    failed = frozenset(
        point
        for point, step in zip(points, steps, strict=True)
        if step.verdict is not Verdict.SUSTAINED
    )
    return Series(name, points, colour, "dashed" if dashed else "solid", True, failed)


def rate_against_latency(series: list[Series], steps: list[Step]) -> Chart:
    kind = "End-to-end" if end_to_end_timed(steps) else "Produce"
    rings = " A ring is a step that was not sustained." * any(each.failed for each in series)
    return draw(
        "Rate against latency",
        series,
        x=("records/s offered", plot.fitting),
        y=("ms", plot.fitting),
        absent=NO_LATENCY,
        caption=f"{kind} latency of each step.{rings}",
    )


def shard_lines(name: str, steps: list[Step], colour: int) -> list[Series]:
    return [
        Series(
            name + ", flushed" * flush,
            sorted(
                (step.shards or 1, step.produce.records_per_second)
                for step in steps
                if step.flush == flush
            ),
            colour,
            "dashed" if flush else "solid",
            marked=True,
        )
        for flush in (False, True)
    ]


def rate_by_shards(series: list[Series]) -> Chart:
    x, y = ("shards", plot.counting), ("records/s", plot.linear)
    return draw("Throughput by shards", series, x=x, y=y, absent="No step was measured.")
