"""Rounds that each start from rest and run to their last record: a count that is sent flat out,
or a load that is produced first and consumed afterwards."""

import math

import msgspec

from streamcluster_bench.crew import orders
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.measure import verdict
from streamcluster_bench.measure.histogram import Histogram
from streamcluster_bench.procedure.load import UNLIMITED, Load, Rig
from streamcluster_bench.procedure.outcome import Ask, Outcome, TimedRound
from streamcluster_bench.procedure.steady import CAPPED_EARLY

_SHORTEST_SECONDS = 1e-6


async def warm_up(rig: Rig, ask: Ask, outcome: Outcome) -> None:
    if ask.warmup_records or (ask.warmup_records is None and ask.warmup):
        unmeasured = Outcome()
        label = f"{ask.label}warm-up, "
        await _run_pass(Load(rig, label), ask.rate, ask.warmup_records, ask.warmup, unmeasured)
        outcome.count(unmeasured.fates, read_to_end=unmeasured.read_to_end)


async def run_rounds(rig: Rig, ask: Ask, outcome: Outcome) -> None:
    outcome.caught_up = True
    for index in range(1, ask.rounds + 1):
        if rig.budget.records <= 0:
            if not outcome.rounds:
                raise BenchmarkError(CAPPED_EARLY)
            outcome.was_capped = True
            return
        label = f"{ask.label}round {index}/{ask.rounds}, " if ask.rounds > 1 else ask.label
        await _run_pass(Load(rig, label), ask.rate, ask.records, ask.duration, outcome)


async def _run_pass(
    load: Load, rate: int | None, count: int | None, seconds: float, outcome: Outcome
) -> None:
    plan = load.rig.plan
    is_live = plan.reading == "live"
    if rate and count:
        seconds = count / rate
    elif rate:
        count = math.ceil(seconds * rate)
    load.series = outcome.series
    before = await load.cost()
    await load.begin(rate, [0, math.inf], count=count or UNLIMITED, reading=is_live)
    if rate or not count:
        end = seconds + (verdict.OVERTIME_SECONDS if rate else 0)
        await load.wait_for(lambda status: status.has_sent_all or load.now >= end, "produce")
        await load.tell(orders.Stop(0))
    await load.wait_for(lambda status: status.is_produced, "produce")

    resumed_at, read_early = 0.0, 0
    if not is_live:
        # A fetch that was waiting when its consumer paused may have brought a few records.
        read_early = (await load.look("produce", sample=True)).receipts
        between = await load.cost()
        outcome.costs.append(between.since(before))
        before = between
        resumed_at = await load.tell(orders.SetReading(True))
    await load.wait_for(lambda status: not status.missing, "consume")
    status = await load.look("consume", sample=True)
    (outcome.costs if is_live else outcome.consume_costs).append((await load.cost()).since(before))

    tally, read_to_end = await load.finish()
    outcome.count(tally.fates, read_to_end=read_to_end)
    (measured,) = tally.rounds
    if not is_live:  # how long a record lay unread says nothing of the cluster
        latencies = msgspec.structs.replace(measured.latencies, end_to_end=Histogram())
        consumed = status.receipts - read_early
        measured = msgspec.structs.replace(measured, consumed=consumed, latencies=latencies)
    produce_seconds = max(status.last_acknowledged, seconds if rate else _SHORTEST_SECONDS)
    consume_seconds = max(status.last_received - resumed_at, _SHORTEST_SECONDS)
    outcome.rounds.append(TimedRound(measured, produce_seconds, consume_seconds))
    outcome.was_capped |= load.rig.budget.records <= 0 and measured.produced != count
    if rate:
        behind = produce_seconds - measured.produced / rate
        outcome.caught_up &= verdict.is_caught_up(behind, seconds, plan.linger)
