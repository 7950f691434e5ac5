"""One result from all of a run's steps."""

import msgspec
from pydantic.alias_generators import to_camel

from streamcluster_bench.crew.dealing import splits_topics
from streamcluster_bench.load.ticker import Ticker
from streamcluster_bench.measure.tally import Fates
from streamcluster_bench.plan import Plan
from streamcluster_bench.probes.brokers import BrokerProbe
from streamcluster_bench.procedure.figures import Figures, across
from streamcluster_bench.result import Environment, Result, Search, Verdict


def conclude(
    plan: Plan,
    steps: list[Figures],
    brokers: BrokerProbe | None,
    environment: Environment,
    started: str,
) -> Result:
    shown = _deciding(steps)
    step, outcome, cost, rounds = shown.step, shown.outcome, shown.cost, shown.rounds()
    fates = Fates.merged([each.outcome.fates for each in steps])
    reason = step.reason
    if len(steps) > 1 and plan.pace != "search" and step.verdict is Verdict.SUSTAINED:
        reason = f"All {len(steps)} steps were sustained. In the last: {reason}"
    search = None
    if plan.pace == "search":
        is_found = step.verdict is Verdict.SUSTAINED and not shown.ask.is_trial
        search = Search(
            records_per_second=shown.ask.rate if is_found else None,
            latency_target_ms=plan.latency_target * 1000,
            percentile=plan.latency_percentile,
        )
    verdict = step.verdict
    if search and verdict is Verdict.SUSTAINED and search.records_per_second is None:
        verdict, reason = Verdict.RATE_MISSED, "The cap on bytes left no room to confirm a rate."
    environment.throttled_seconds = cost.generator.throttled_seconds
    histograms = msgspec.structs.asdict(shown.latencies).items()
    result = Result(
        name=plan.name,
        verdict=verdict,
        reason=reason,
        limited_by=step.limited_by,
        target_records_per_second=shown.ask.rate,
        queueing=shown.ask.rate is None or verdict is Verdict.RATE_MISSED,
        measured_seconds=round(shown.seconds, 3),
        produce=step.produce,
        consume=step.consume,
        end_to_end=step.end_to_end,
        records=fates.records(),
        brokers=brokers.usage(cost.brokers, cost.seconds, shown.produced)
        if brokers and cost.brokers
        else None,
        generator=cost.generator.cpu(),
        search=search,
        backlog=outcome.backlog,
        fault=outcome.fault,
        started_at=started,
        settings=plan.settings,
        errors=fates.errors,
        network=cost.generator.network(),
        steps=[each.step for each in steps] if len(steps) > 1 else None,
        series=shown.series[0],
        ten_second_series=shown.series[1],
        rounds=rounds,
        across_rounds=across(rounds),
        histograms={to_camel(name): each.encode() for name, each in histograms if each.count},
        environment=environment,
        notes=[],
    )
    result.notes = _notes(plan, result, shown, steps)
    return result


def _deciding(steps: list[Figures]) -> Figures:
    """A fault of the log counts even in a trial."""

    def is_unsound(each: Figures) -> bool:
        records = each.outcome.fates.records()
        return bool(each.plan.idempotent and (records.duplicated or records.reordered))

    lossy = (each for each in steps if each.step.verdict is Verdict.RECORDS_LOST)
    failed = (
        each
        for each in steps
        if each.step.verdict is not Verdict.SUSTAINED and (not each.step.trial or is_unsound(each))
    )
    return next(lossy, None) or next(failed, steps[-1])


def _notes(plan: Plan, result: Result, shown: Figures, steps: list[Figures]) -> list[str]:
    outcome, throttled = shown.outcome, result.environment.throttled_seconds
    notes = {
        f"The {result.limited_by} had nothing to spare, so the cluster may do better.": (
            result.limited_by
        ),
        "The generator waited for a CPU more than it ran: its machine is short of cores.": (
            result.limited_by == "generator" and shown.cost.generator.is_starved
        ),
        "The rate was missed, so the latencies measure queueing.": (
            result.verdict is Verdict.RATE_MISSED and shown.ask.rate
        ),
        "The load was flat out, so the latencies measure queueing.": shown.ask.rate is None,
        f"{outcome.unsent:,} records were due but never sent, and have no latency.": outcome.unsent,
        "The run was cut short by its cap on bytes: maxBytes, or most of the free disk.": any(
            each.outcome.was_capped for each in steps
        ),
        "The log could not be read to its end, so it may hold more duplicates.": not all(
            each.outcome.read_to_end for each in steps
        ),
        "End-to-end latency includes the time that records lay in the backlog.": outcome.backlog,
        "End-to-end latency is the round trip through the echo peer.": plan.echo,
        "Each worker wrote and read its own share of the partitions, by assignment.": (
            splits_topics(plan) and not plan.shards
        ),
        "No broker was seen to restart, although the fault was carried out.": (
            result.fault and result.brokers and not result.brokers.restarts
        ),
        "With acks 0, acknowledged means only written to the socket.": plan.acks == "0",
        f"The generator's CPU limit throttled it for {throttled} s.": throttled,
        "This system's timers add up to 1 ms to each latency.": not Ticker.is_precise,
    }
    return [note for note, applies in notes.items() if applies]
