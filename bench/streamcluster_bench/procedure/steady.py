"""A load that runs on without a break: warm-up, rounds, overtime if it is behind, and the drain."""

import asyncio
import math

from streamcluster_bench.crew import orders
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.measure import verdict
from streamcluster_bench.measure.schedule import Schedule
from streamcluster_bench.measure.tally import Status, Tally
from streamcluster_bench.plan import Fault
from streamcluster_bench.procedure.load import Load, Rig
from streamcluster_bench.procedure.outcome import Ask, Outcome, TimedRound
from streamcluster_bench.result import Backlog, FaultReport

CAPPED_EARLY = "the cap on bytes was reached before anything was measured"
_CATCH_UP_POLL_SECONDS = 0.02
_IN_FLIGHT_SECONDS = 0.1


class Steady:
    def __init__(self, rig: Rig, ask: Ask, outcome: Outcome) -> None:
        """`ask` has times, and no counts."""
        self._rig, self._plan, self._ask, self._outcome = rig, rig.plan, ask, outcome
        self._load = Load(rig, ask.label)
        self._schedule = Schedule(ask.rate, rig.plan.burst)
        self._backlog = 0 if ask.is_trial else rig.plan.backlog // rig.plan.record_size
        self._edges = [ask.warmup, math.inf] if self._backlog else self._edges_after(ask.warmup)
        self._fault_at = 0.0

    async def run(self) -> None:
        load, ask, outcome = self._load, self._ask, self._outcome
        load.length = None if self._backlog else self._edges[-1]
        await load.cost()  # so that the brokers' metrics are not first fetched under load
        await load.begin(ask.rate, self._edges)
        if not await load.run_until(ask.warmup, "warm-up") or load.status.has_sent_all:
            raise BenchmarkError(CAPPED_EARLY)
        usual_lag = min(self._seconds_behind(load.status), verdict.FORGIVEN_SECONDS)
        before = await load.cost()
        load.series = outcome.series
        fault = asyncio.create_task(self._strike(self._plan.fault))
        try:
            outcome.was_capped = not await self._measure(fault)
            load.series = load.length = None
            if ask.rate is None:
                await load.tell(orders.Stop(0))
            outcome.costs.append((await load.cost()).since(before))
            await fault
        finally:
            fault.cancel()
        if outcome.was_capped:
            await self._end_at_last_record()
        elif ask.rate:
            await self._settle_debts(usual_lag)
        self._keep(*await load.finish())

    def _edges_after(self, start: float) -> list[float]:
        ends = (start + self._ask.duration * (index + 1) for index in range(self._ask.rounds))
        return [self._ask.warmup, *ends]

    async def _measure(self, fault: "asyncio.Task[None]") -> bool:
        if self._backlog:
            await self._build_and_drain()
            self._edges = self._edges_after(self._load.now)
            await self._load.tell(orders.MoveEdges(self._edges))
        for index, end in enumerate(self._edges[1:], 1):
            phase = f"round {index}/{self._ask.rounds}" if self._ask.rounds > 1 else "measure"
            if not await self._load.run_until(end, phase):
                return False
            if fault.done():
                fault.result()
        return True

    async def _strike(self, fault: Fault | None) -> None:
        if fault is None:
            return
        restart = self._rig.launch.restart_broker
        assert restart is not None
        await asyncio.sleep(self._ask.warmup + fault.at - self._load.now)
        self._fault_at = self._load.now - self._ask.warmup
        self._load.longest_waits = [0, 0]
        await restart(fault.broker)

    async def _build_and_drain(self) -> None:
        def size(status: Status) -> int:
            return status.acknowledged - status.received

        load, rate = self._load, self._ask.rate or 0
        paused_at = await load.tell(orders.SetReading(False))
        await load.wait_for(lambda s: size(s) >= self._backlog or s.is_produced, "build backlog")
        built = load.status
        resumed_at = await load.tell(orders.SetReading(True))
        left = size(built) * (1 - self._plan.backlog_drain_ratio)
        left = max(left, min(rate * _IN_FLIGHT_SECONDS, size(built) / 10))
        drained = await load.wait_for(
            lambda status: size(status) <= left, "drain backlog", lambda status: -size(status)
        )
        seconds = max(load.now - resumed_at, 1e-3)
        self._outcome.backlog = Backlog(
            records=size(built),
            build_seconds=round(resumed_at - paused_at, 3),
            drain_seconds=round(seconds, 3) if drained else None,
            drain_records_per_second=round((load.status.receipts - built.receipts) / seconds, 1),
        )

    async def _end_at_last_record(self) -> None:
        await self._load.wait_for(lambda status: status.is_produced, "drain")
        end = math.nextafter(self._load.status.last_acknowledged, math.inf)
        if end <= self._ask.warmup:
            raise BenchmarkError(CAPPED_EARLY)
        self._edges = [edge for edge in self._edges[:-1] if edge < end] + [end]
        await self._load.tell(orders.MoveEdges(self._edges))

    def _seconds_behind(self, status: Status) -> float:
        """The slower of producing and consuming, in seconds' worth of load."""
        if self._ask.rate is None:
            return 0
        done = status.acknowledged if self._backlog else min(status.acknowledged, status.received)
        # The latest burst has had no time yet.
        due = self._schedule.count_due(self._load.now) - self._plan.burst
        return max(due - done, 0) / self._ask.rate

    async def _settle_debts(self, usual_lag: float) -> None:
        """Keeps the load on for a while, to see if it gets back to where measuring found it."""
        load, end = self._load, self._edges[-1]
        measured = end - self._ask.warmup
        deadline = load.now + min(verdict.OVERTIME_SECONDS, measured * (not self._ask.is_trial))
        while True:
            behind = self._seconds_behind(await load.look("overtime")) - usual_lag
            self._outcome.caught_up = verdict.is_caught_up(behind, measured, self._plan.linger)
            if self._outcome.caught_up or load.now > deadline:
                break
            await asyncio.sleep(_CATCH_UP_POLL_SECONDS)
        # A run that cannot keep up might take hours to send what it owes.
        achieved = load.status.acknowledged / load.now
        is_near = self._schedule.count_due(end) - load.status.acknowledged < achieved
        await load.tell(orders.Stop(end if self._outcome.caught_up or is_near else 0))

    def _keep(self, tally: Tally, read_to_end: bool) -> None:
        outcome, edges, records = self._outcome, self._edges, tally.fates.records()
        outcome.count(tally.fates, read_to_end=read_to_end)
        for each, start, end in zip(tally.rounds, edges, edges[1:], strict=False):
            outcome.rounds.append(TimedRound(each, end - start, end - start))
        if self._ask.rate and not outcome.caught_up and not outcome.was_capped:
            outcome.unsent = max(self._schedule.count_due(edges[-1]) - records.sent, 0)
        if self._plan.fault:
            outcome.fault = FaultReport(
                broker=self._plan.fault.broker,
                at_seconds=round(self._fault_at, 3),
                produce_gap_ms=self._load.longest_waits[0] / 1000,
                consume_gap_ms=self._load.longest_waits[1] / 1000,
                records_lost=records.lost,
            )
