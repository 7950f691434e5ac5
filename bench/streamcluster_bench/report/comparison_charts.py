"""The charts of a comparison."""

from collections.abc import Sequence

from streamcluster_bench.report import plot
from streamcluster_bench.report.chart_parts import (
    NO_LATENCY,
    NO_SERIES,
    TIME,
    by_percentile,
    curve,
    over_time,
    rate_against_latency,
    rate_by_shards,
    rung_line,
    shard_lines,
)
from streamcluster_bench.report.grids import at
from streamcluster_bench.report.plot import Chart, Series, draw
from streamcluster_bench.result import Result

_COLOURS = 8


def of_runs(runs: Sequence[tuple[str, Result]]) -> list[Chart]:
    """The runs laid over each other, each in its colour."""
    each = [(name, result, index % _COLOURS) for index, (name, result) in enumerate(runs)]
    charts = [
        by_percentile(f"{side} latency by percentile", [curve(n, r, key, c) for n, r, c in each])
        for side, key in (("End-to-end", "endToEnd"), ("Produce", "produce"))
    ]
    rates, tails, rungs, shards, steps = [], [], [], [], []
    for name, result, colour in each:
        written = over_time(result, lambda point: point.produce_records_per_second)
        rates.append(Series(name, written, colour))
        tail = over_time(result, lambda point: at(point.end_to_end_latency_ms, "p99"))
        tails.append(Series(name, tail if result.end_to_end.latency_ms else [], colour))
        own = result.steps or []
        if any(step.shards for step in own):
            shards += shard_lines(name, own, colour)
        elif len(own) > 1:
            steps += own
            for flush in False, True:
                line = [step for step in own if step.flush == flush]
                label = f"{name}{', flushed' * flush} p99"
                rungs.append(rung_line(label, line, "p99", colour, dashed=flush))
    return [
        *([rate_against_latency(rungs, steps)] if rungs else []),
        *([rate_by_shards(shards)] if shards else []),
        *charts,
        draw("Produce rate", rates, x=TIME, y=("records/s", plot.linear), absent=NO_SERIES),
        draw("End-to-end p99", tails, x=TIME, y=("ms", plot.fitting), absent=NO_LATENCY),
    ]
