"""Turns what the tools reported into a result, and claims no more than they can show."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from streamcluster_bench.measure import verdict
from streamcluster_bench.perf_tools.output import Sent
from streamcluster_bench.plan import Plan
from streamcluster_bench.procedure import figures
from streamcluster_bench.result import (
    EndToEnd,
    Environment,
    GeneratorUsage,
    Interval,
    Latency,
    Produce,
    Records,
    Result,
    Round,
    Throughput,
    Verdict,
)

# The tool's clock runs on while it waits for the last batches and closes its producer.
_CLOSING_SECONDS = 0.25
_MOST_CLOSING_SHARE = 0.05
_NOTES = [
    "Kafka's perf tools took these figures. Their latencies are in whole milliseconds, sampled "
    "beyond 500,000 records, and run from the send and not from when a record was due, so they "
    "understate a stall.",
    "Records were read flat out after each round, so there is no end-to-end latency.",
    "Loss is judged by counts alone: duplicates and reordering cannot be seen, and a duplicate or "
    "another writer's record can hide a loss.",
    "Each round starts new JVMs. Their warming is in its rate, its latency and its CPU time.",
]


@dataclass(frozen=True)
class Pass:
    """One run of the producer, and one of the consumer."""

    offered: int
    sent: Sent
    windows: list[Sent]
    latency: Latency
    errors: Counter[str]
    produce_cpu_seconds: float
    read: int
    read_seconds: float
    consume_cpu_seconds: float
    wall_seconds: float
    """Of both JVMs, from start to exit, which is what their CPU time covers."""
    version: str | None


def interval_of(seconds: float, window: Sent, backlog: int) -> Interval:
    return Interval(
        seconds=round(seconds, 3),
        produce_records_per_second=window.per_second,
        consume_records_per_second=0,
        backlog=backlog,
    )


def result_of(
    plan: Plan, passes: list[Pass], started_at: str, environment: Environment, notes: list[str]
) -> Result:
    """The last passes are the rounds. Any before them is the warm-up."""
    measured = passes[-plan.rounds :]
    rounds = [
        Round(
            produce_records_per_second=round(each.sent.per_second, 1),
            consume_records_per_second=round(each.read / each.read_seconds, 1),
            produce_latency_ms=each.latency,
        )
        for each in measured
    ]
    producing = [(p.sent.records, p.sent.seconds, p.produce_cpu_seconds) for p in measured]
    consuming = [(p.read, p.read_seconds, p.consume_cpu_seconds) for p in measured]
    series = _series(measured)
    peak = max(each.produce_records_per_second for each in series)
    produce = Produce(**_throughput(plan, producing, peak), latency_ms=_worst(measured))
    peak = max(each.consume_records_per_second for each in rounds)
    cpu_seconds = sum(p.produce_cpu_seconds + p.consume_cpu_seconds for p in measured)
    seconds = sum(each.wall_seconds for each in measured)
    records = _records(passes)
    outcome, reason = _judge(plan, measured, produce, records)
    if len(measured) > 1:
        notes = [*notes, "The tools' percentiles cannot be merged, so each is its worst round's."]
    if plan.pace == "max" and plan.records is None:
        notes = [*notes, "The tools take a count, so each round was sized by the rate before it."]
    return Result(
        name=plan.name,
        started_at=started_at,
        settings=plan.settings,
        verdict=outcome,
        reason=reason,
        target_records_per_second=plan.rates[0] if plan.pace == "fixed" else None,
        queueing=plan.pace == "max" or outcome is Verdict.RATE_MISSED,
        measured_seconds=round(sum(each.sent.seconds for each in measured), 3),
        produce=produce,
        consume=Throughput(**_throughput(plan, consuming, peak)),
        end_to_end=EndToEnd(),
        records=records,
        generator=GeneratorUsage(
            cpu_seconds=round(cpu_seconds, 3), cpu_cores=round(cpu_seconds / seconds, 3)
        ),
        errors=dict(sum((each.errors for each in passes), Counter())),
        series=series,
        rounds=rounds,
        across_rounds=figures.across(rounds),
        histograms={},
        environment=environment,
        notes=[*_NOTES, *notes],
    )


def _throughput(plan: Plan, parts: list[tuple[int, float, float]], peak: float) -> dict[str, Any]:
    records, seconds, cpu_seconds = map(sum, zip(*parts, strict=True))
    rate = records / seconds if seconds else 0
    return {
        "records_per_second": round(rate, 1),
        "megabytes_per_second": round(rate * plan.record_size / 1e6, 3),
        "peak_records_per_second": round(peak, 1),
        "records_per_client_cpu_second": round(records / cpu_seconds) if cpu_seconds else None,
    }


def _worst(measured: list[Pass]) -> Latency:
    """Upper bounds on the percentiles of all rounds together, and their true mean."""
    each_round = [each.latency.model_dump(exclude_none=True) for each in measured]
    worst = {name: max(latency[name] for latency in each_round) for name in each_round[0]}
    total = sum(each.latency.mean * each.sent.records for each in measured)
    mean = total / max(sum(each.sent.records for each in measured), 1)
    return Latency(**worst | {"mean": round(mean, 3)})


def _records(passes: list[Pass]) -> Records:
    offered = sum(each.offered for each in passes)
    acknowledged = sum(each.sent.records for each in passes)
    received = sum(min(each.read, each.sent.records) for each in passes)
    return Records(
        sent=offered,
        acknowledged=acknowledged,
        failed=offered - acknowledged,
        received=received,
        lost=acknowledged - received,
        duplicated=0,
        reordered=0,
        redelivered=0,
    )


def _series(measured: list[Pass]) -> list[Interval]:
    """The producer's progress in each round, then the consumer's whole read as one point."""
    series, seconds = [], 0.0
    for each in measured:
        began, backlog = seconds, 0
        for window in each.windows:
            seconds, backlog = seconds + window.seconds, backlog + window.records
            series.append(interval_of(seconds, window, backlog))
        rest, left = each.sent.records - backlog, began + each.sent.seconds - seconds
        if left > 0:
            seconds += left
            series.append(interval_of(seconds, Sent(rest, round(rest / left, 1)), backlog + rest))
        seconds += each.read_seconds
        reading = interval_of(seconds, Sent(0, 0), max(each.sent.records - each.read, 0))
        reading.consume_records_per_second = round(each.read / each.read_seconds, 1)
        series.append(reading)
    return series


def _judge(
    plan: Plan, measured: list[Pass], produce: Produce, records: Records
) -> tuple[Verdict, str]:
    target = plan.rates[0] if plan.pace == "fixed" else None
    rate = produce.records_per_second
    if target and all(_held(plan, each, target) for each in measured):
        rate = target
    elif target:
        rate = min(each.sent.per_second for each in measured)
    evidence = verdict.Evidence(
        target=target,
        produce_rate=rate,
        consume_rate=None,
        caught_up=False,  # there is no overtime to show it
        slowest_seconds=max(each.latency.max for each in measured) / 1000,
        records=records,
        is_idempotent=plan.idempotent,
        read_to_end=False,
    )
    return verdict.judge(evidence)


def _held(plan: Plan, load: Pass, target: int) -> bool:
    closing = min((plan.linger + _CLOSING_SECONDS) / load.sent.seconds, _MOST_CLOSING_SHARE)
    return verdict.holds_rate(load.sent.per_second / (1 - closing), target)
