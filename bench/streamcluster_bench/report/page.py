"""A run, or a comparison, as one HTML page that needs no network and no script."""

from dataclasses import dataclass
from functools import cache

import jinja2
from markupsafe import Markup

from streamcluster_bench.report import comparison_text, facts, grids
from streamcluster_bench.report.comparison import Comparison
from streamcluster_bench.report.comparison_charts import of_runs
from streamcluster_bench.report.plot import short
from streamcluster_bench.report.run_charts import of_run
from streamcluster_bench.report.words import PERCENTILES, figure, flattened, plain, whole
from streamcluster_bench.result import Latency, Result

_HARMFUL = ("failed", "lost", "duplicated", "reordered")


@dataclass(frozen=True)
class _Headline:
    label: str
    value: str | None
    unit: str
    aside: str


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("streamcluster_bench.report"),
        autoescape=True,
        finalize=_printable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _printable(value: object) -> object:
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def render(result: Result) -> str:
    step = facts.shown_step(result)
    records = [
        (name, grids.Cell(whole(count), "bad" if count and name in _HARMFUL else ""))
        for name, count in result.records.model_dump().items()
    ]
    return (
        _templates()
        .get_template("run.html")
        .render(
            result=result,
            verdict=grids.verdict_cell(result.verdict),
            workload=facts.workload(result),
            findings=facts.findings(result),
            cautions=facts.cautions(result),
            step=step and facts.step_name(step),
            headlines=_headlines(result),
            charts=of_run(result),
            thresholds=grids.thresholds(result),
            steps=grids.steps(result),
            main=grids.main(result, list(PERCENTILES)),
            rounds=grids.rounds(result),
            across_rounds=facts.across_rounds(result),
            records=records,
            notes=facts.notes(result),
            usage=facts.usage(result),
            settings=flattened(result.settings),
            environment=facts.environment(result),
        )
    )


def render_comparison(comparison: Comparison) -> str:
    return (
        _templates()
        .get_template("comparison.html")
        .render(
            comparison=comparison,
            verdict=comparison_text.outcome(comparison),
            rule=comparison_text.rule(comparison),
            runs=[(name, result, facts.workload(result)) for name, result in comparison.runs],
            grids=comparison_text.figure_grids(comparison),
            differences=comparison_text.difference_grid(comparison),
            charts=of_runs(comparison.runs),
        )
    )


def _headlines(result: Result) -> list[_Headline]:
    def tail(side: str, latency: Latency | None) -> _Headline:
        if latency is None:
            return _Headline(f"{side} p99", None, "", "not timed in this run")
        rest = "queueing" if result.queueing else f"max {figure(latency.max)}"
        aside = f"p50 {figure(latency.p50)}, {rest}"
        return _Headline(f"{side} p99", figure(latency.p99), "ms", aside)

    headlines = [
        _Headline(
            label, whole(side.records_per_second), "/s", f"{figure(side.megabytes_per_second)} MB/s"
        )
        for label, side in (("Produced", result.produce), ("Consumed", result.consume))
    ]
    headlines += [
        tail("Produce", result.produce.latency_ms),
        tail("End-to-end", result.end_to_end.latency_ms),
    ]
    cpu = _Headline(
        "Broker CPU", None, "", "no brokers" if facts.on_disk(result) else "cannot be seen"
    )
    if brokers := result.brokers:
        each = brokers.records_per_cpu_second
        aside = "all brokers" if each is None else f"{short(float(f'{each:.3g}'))} records/CPU-s"
        cpu = _Headline("Broker CPU", f"{brokers.cpu_cores:.2f}", "cores", aside)
    records = result.records
    lost = _Headline("Records lost", whole(records.lost), "", f"of {whole(records.acknowledged)}")
    return [*headlines, cpu, lost]
