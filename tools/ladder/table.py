"""The table: a row for each rate of each system. A step that failed keeps its row."""

from collections.abc import Iterator, Mapping

from streamcluster_bench.measure.verdict import holds_rate
from streamcluster_bench.result import Result, Step, Verdict
from tools.ladder.systems import System

_PERCENTILES = {"p25": "p25", "p50": "p50", "p90": "p90", "p99": "p99", "p99.9": "p999"}


def steps_of(result: Result) -> list[Step]:
    """A result of one step does not list it."""
    if result.steps:
        return result.steps
    shared = {name: getattr(result, name) for name in Step.model_fields if hasattr(result, name)}
    return [Step(**shared, flush=result.settings["flush"] == "always")]


def markdown(steps: Mapping[System, list[Step]]) -> Iterator[str]:
    headings = ["Rate", "System", "Durability", *(f"{name}, µs" for name in _PERCENTILES), "Held"]
    yield f"| {' | '.join(headings)} |"
    yield f"|---:|---|---|{'---:|' * len(_PERCENTILES)}---|"
    rows = [(system, step) for system, own in steps.items() for step in own]
    rows.sort(key=lambda row: (row[1].target_records_per_second or 0, row[1].flush))
    for system, step in rows:
        latency = step.end_to_end.latency_ms
        figures = [
            f"{getattr(latency, name) * 1000:,.0f}" if latency else "none"
            for name in _PERCENTILES.values()
        ]
        lead = [f"{step.target_records_per_second:,}", system.title, system.durability[step.flush]]
        yield f"| {' | '.join([*lead, *figures, _held(step)])} |"


def _held(step: Step) -> str:
    received = step.consume.records_per_second
    if step.verdict is not Verdict.SUSTAINED:
        text = f"**{step.verdict}**: {received:,.0f}/s"
    elif not holds_rate(received, step.target_records_per_second or 0):
        text = f"caught up late: {received:,.0f}/s"
    else:
        text = "yes"
    return f"{text}; {step.limited_by} saturated" if step.limited_by else text
