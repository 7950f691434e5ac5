"""The charts of one run."""

from collections.abc import Callable
from dataclasses import replace

from streamcluster_bench.report import plot
from streamcluster_bench.report.chart_parts import (
    NO_SERIES,
    TIME,
    by_percentile,
    curve,
    end_to_end,
    over_time,
    rate_against_latency,
    rate_by_shards,
    rung_line,
    shard_lines,
)
from streamcluster_bench.report.facts import on_disk
from streamcluster_bench.report.grids import at
from streamcluster_bench.report.plot import Chart, Point, Series, draw
from streamcluster_bench.result import Interval, Latency, Result, Step

_PRODUCE, _CONSUME, _BROKERS, _GENERATOR = range(4)
_GREY, _RED = 8, 9


def of_run(result: Result) -> list[Chart]:
    """A run of several steps is about those, so they come first."""
    timed = [_throughput(result), _latency(result)]
    rest = [_cpu(result), _backlog(result)]
    if len(steps := result.steps or []) < 2:
        return [*timed, _curves(result), _moments(result), *rest]
    first = _shards(steps) if any(step.shards for step in steps) else _rungs(steps)
    return [first, _curves(result), *timed, *rest]


def _events(result: Result) -> list[tuple[float, str]]:
    fault = result.fault
    return [(fault.at_seconds, f"broker {fault.broker} restarted")] if fault else []


def _throughput(result: Result) -> Chart:
    read = over_time(result, lambda each: each.consume_records_per_second)
    written = over_time(result, lambda each: each.produce_records_per_second)
    series = [Series("consumed", read, _CONSUME, "broad"), Series("produced", written, _PRODUCE)]
    if any(each.failed_records_per_second for each in result.series):
        failed = over_time(result, lambda each: each.failed_records_per_second)
        series.append(Series("failed", failed, _RED))
    if (target := result.target_records_per_second) and result.series:
        line: list[Point] = [(0, target), (result.series[-1].seconds, target)]
        series.insert(0, Series("target", line, _GREY, "dashed"))
    return draw(
        "Throughput",
        series,
        x=TIME,
        y=("records/s", plot.linear),
        absent=NO_SERIES,
        events=_events(result),
    )


def _latency(result: Result) -> Chart:
    series = [
        *_pair("end to end", result, lambda each: end_to_end(result, each), _CONSUME),
        *_pair("produce", result, lambda each: each.produce_latency_ms, _PRODUCE),
    ]
    return draw(
        "Latency",
        series,
        x=TIME,
        y=("ms", plot.fitting),
        absent="No latency was recorded over time.",
        caption="This is queueing time: the load was flat out or not held." * result.queueing,
        events=_events(result),
    )


def _pair(
    name: str, result: Result, pick: Callable[[Interval], Latency | None], colour: int
) -> list[Series]:
    tail = over_time(result, lambda each: at(pick(each), "p99"))
    return [
        Series(f"{name} p99", tail, colour, "broad" if colour == _CONSUME else "solid"),
        Series("p50", over_time(result, lambda each: at(pick(each), "p50")), colour, "dashed"),
    ]


def _curves(result: Result) -> Chart:
    series = [
        replace(curve("end to end", result, "endToEnd", _CONSUME), style="broad"),
        curve("produce", result, "produce", _PRODUCE),
    ]
    return by_percentile("Latency by percentile", series)


def _moments(result: Result) -> Chart:
    written = [
        (each.produce_records_per_second, at(each.produce_latency_ms, "p99"))
        for each in result.series
    ]
    read = [
        (each.consume_records_per_second, at(end_to_end(result, each), "p99"))
        for each in result.series
    ]
    return draw(
        "Rate against latency",
        [
            Series("end to end p99", read, _CONSUME, "dots"),
            Series("produce p99", written, _PRODUCE, "dots"),
        ],
        x=("records/s", plot.linear),
        y=("ms", plot.fitting),
        absent="No latency was recorded over time.",
        caption="A dot for each interval of the run.",
    )


def _rungs(steps: list[Step]) -> Chart:
    series = []
    for flush, prefix, colour in (False, "", _CONSUME), (True, "flushed ", _GENERATOR):
        own = [step for step in steps if step.flush == flush]
        series.append(rung_line(f"{prefix}p99", own, "p99", colour, dashed=False))
        series.append(rung_line(f"{prefix}p50", own, "p50", colour, dashed=True))
    return rate_against_latency(series, steps)


def _shards(steps: list[Step]) -> Chart:
    read = sorted((step.shards or 1, step.consume.records_per_second) for step in steps)
    lines = shard_lines("written", steps, _PRODUCE)
    return rate_by_shards([*lines, Series("read", read, _CONSUME, marked=True)])


def _cpu(result: Result) -> Chart:
    brokers = over_time(result, lambda each: each.broker_cpu_cores)
    generator = over_time(result, lambda each: each.generator_cpu_cores)
    unseen = all(cores is None for _, cores in brokers) and not on_disk(result)
    return draw(
        "CPU",
        [Series("all brokers", brokers, _BROKERS), Series("generator", generator, _GENERATOR)],
        x=TIME,
        y=("busy cores", plot.linear),
        absent="CPU over time was not recorded.",
        caption="The brokers' CPU over time could not be seen." * unseen,
        events=_events(result),
    )


def _backlog(result: Result) -> Chart:
    points = [(each.seconds, each.backlog) for each in result.series]
    return draw(
        "Backlog",
        [Series("due but not yet received", points, _CONSUME)],
        x=TIME,
        y=("records", plot.counting),
        absent=NO_SERIES,
        events=_events(result),
    )
