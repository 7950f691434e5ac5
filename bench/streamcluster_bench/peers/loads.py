"""A step as an order for the helper, and its report as the step's outcome."""

import math

from streamcluster_bench.measure import verdict
from streamcluster_bench.measure.histogram import Histogram
from streamcluster_bench.measure.schedule import Schedule
from streamcluster_bench.measure.tally import Fates, Latencies, RoundTally, Sample
from streamcluster_bench.peers.helper import Order, Report, Timed
from streamcluster_bench.plan import Plan
from streamcluster_bench.probes.generator import Counters, Use
from streamcluster_bench.procedure.figures import FLUSH_SETTING
from streamcluster_bench.procedure.load import Cost
from streamcluster_bench.procedure.outcome import Ask, Outcome, TimedRound

_NANOS = 1_000_000_000
_MOST_INTERVALS = 300  # each holds two histograms in the helper's memory


def order_for(plan: Plan, ask: Ask, most_messages: int) -> Order:
    """`ask` has a rate and times, and no counts."""
    assert ask.rate is not None
    measured = ask.duration * ask.rounds
    overtime = 0 if ask.is_trial else min(verdict.OVERTIME_SECONDS, measured)
    return Order(
        rate=ask.rate,
        burst=plan.burst,
        warmup=round(ask.warmup * _NANOS),
        round=max(round(ask.duration * _NANOS), 1),
        rounds=ask.rounds,
        interval=math.ceil(measured / _MOST_INTERVALS) * _NANOS,
        overtime=round(overtime * _NANOS),
        allowed_lag=round(verdict.allowed_lag(measured) * _NANOS),
        drain_timeout=round(plan.drain_timeout * _NANOS),
        most_messages=most_messages,
        size=plan.record_size,
        payload=plan.payload,
        random_share=plan.random_share,
        echo=plan.echo,
        flush=plan.topic_config.get(FLUSH_SETTING) == "1",
    )


def outcome_of(order: Order, report: Report) -> Outcome:
    produced, consumed = report.produced, report.consumed
    schedule, warmup = Schedule(order.rate, order.burst), order.warmup / _NANOS
    length, cpu = order.round / _NANOS, report.cpu_nanos / _NANOS
    measured = length * order.rounds
    counts = {
        "sent": report.sent,
        "acknowledged": report.sent,
        "received": report.received,
        "lost": report.sent - report.received,
        "duplicated": report.duplicated,
        "reordered": report.reordered,
    }
    # Threads that poll are always busy, which says nothing of whether they were the limit.
    use = Counters("", None, None, measured, cpu, 0, 0, 0, 0)
    outcome = Outcome(
        fates=Fates(counts),
        costs=[Cost(Use([use]), None)],
        caught_up=report.caught_up,
        was_capped=report.sent >= order.most_messages and not report.caught_up,
        unsent=max(schedule.count_due(warmup + measured) - report.sent, 0),
    )
    for index in range(order.rounds):
        latencies = _latencies(produced.rounds[index], consumed.rounds[index])
        tally = RoundTally(produced.arrivals[index], consumed.arrivals[index], latencies)
        outcome.rounds.append(TimedRound(tally, length, length))

    received, start = consumed.arrived_earlier, 0.0
    for pair in zip(produced.intervals, consumed.intervals, strict=True):
        latencies, end = _latencies(*pair), min(start + order.interval / _NANOS, measured)
        received += latencies.end_to_end.count
        backlog = max(schedule.count_due(warmup + end) - received, 0)
        share = cpu * (end - start) / measured
        outcome.series.add(Sample(end - start, latencies, 0, backlog, share), None)
        start = end
    return outcome


def _latencies(*sides: Timed) -> Latencies:
    return Latencies(*(Histogram.decode(each.encoded, each.sum, each.max) for each in sides))
