"""One benchmark, from reaching the cluster to removing what it made there."""

import asyncio
import gc
import secrets
from collections.abc import Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from streamcluster_bench.admin import Admin, Node
from streamcluster_bench.drivers.base import Driver
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.load.worker import Worker
from streamcluster_bench.measure import figures
from streamcluster_bench.measure.meter import Meter
from streamcluster_bench.measure.schedule import Schedule
from streamcluster_bench.measure.verdict import Evidence, judge
from streamcluster_bench.plan import Plan
from streamcluster_bench.probes import machine
from streamcluster_bench.probes.brokers import METRICS_URL, BrokerProbe
from streamcluster_bench.probes.generator import route_to
from streamcluster_bench.result import EndToEnd, Result, Verdict
from streamcluster_bench.timeline import Outcome, Progress, Timeline

NAME_PREFIX = "streamcluster-bench-"
_CLEAN_UP_SECONDS = 20  # with the clients' stop, within a pod's default 30 s of grace


@dataclass(frozen=True)
class _Site:
    """Where the brokers are, seen from the generator."""

    interface: str | None
    local_brokers: set[int]
    shares_cores: bool


class Run:
    def __init__(self, plan: Plan, driver: Driver, progress: Progress) -> None:
        self._plan = plan
        self._driver = driver
        self._progress = progress
        self._admin = Admin(plan)
        self._started = datetime.now(UTC)
        self._group = f"{NAME_PREFIX}{self._started:%Y%m%d-%H%M%S}-{secrets.token_hex(4)}"
        self._topics = [f"{self._group}-{index}" for index in range(plan.topics)]
        self._meter = Meter(
            Schedule(plan.rate, plan.producers, plan.warmup, plan.duration, plan.rounds)
        )
        self._worker: Worker | None = None

    async def execute(self, wait_seconds: float) -> Result:
        self._progress.step(f"Connecting to {self._plan.bootstrap}")
        await self._admin.wait_for_cluster(wait_seconds)
        try:
            return await self._measure()
        finally:
            await _despite_cancellation(self._clean_up())

    async def _measure(self) -> Result:
        plan = self._plan
        self._progress.step(f"Creating {plan.topics} topic(s) named {self._group}-N")
        await self._admin.create_topics(self._topics)
        nodes = await self._admin.nodes([METRICS_URL])
        site = _settle_in(nodes)

        self._progress.step("Joining the consumer group")
        self._worker = Worker(plan, self._driver, self._topics, self._group, self._meter)
        await self._worker.connect()

        brokers = BrokerProbe(self._admin, nodes)
        gc.freeze()  # a full collection over the imported modules would show in the tail
        try:
            timeline = Timeline(plan, self._worker, self._meter, self._progress)
            outcome = await timeline.run(brokers, site.interface)
        finally:
            gc.unfreeze()
        return self._result(outcome, brokers, site)

    async def _clean_up(self) -> None:
        self._progress.step("Removing the run's topics and group")
        if self._worker:
            await self._worker.close()  # first, or a client's lookup could create a topic again
        removals = [self._admin.delete_topics(self._topics, _CLEAN_UP_SECONDS)]
        if self._worker:
            removals.append(self._admin.delete_group(self._group, _CLEAN_UP_SECONDS))
        await asyncio.gather(*map(self._try_removal, removals))

    async def _try_removal(self, removal: Coroutine[Any, Any, None]) -> None:
        try:
            await asyncio.wait_for(removal, _CLEAN_UP_SECONDS + 2)
        except BenchmarkError as error:
            self._progress.warn(str(error))
        except TimeoutError:
            self._progress.warn(f"could not remove {self._group}*: the cluster did not answer")

    def _result(self, outcome: Outcome, brokers: BrokerProbe, site: _Site) -> Result:
        plan, meter = self._plan, self._meter
        produce = figures.produce(meter, plan.record_size, outcome.series)
        receipts = meter.consume.histogram()
        end_to_end = EndToEnd(latency_ms=receipts.latency())
        records = meter.ledger.records()
        latencies = [each for each in (produce.latency_ms, end_to_end.latency_ms) if each]
        verdict, reason = judge(
            Evidence(
                target=plan.rate,
                produce_rate=meter.produce.rate,
                consume_rate=meter.consume.rate,
                caught_up_in_overtime=outcome.caught_up_in_overtime,
                slowest_seconds=max((each.max / 1000 for each in latencies), default=0),
                records=records,
                is_idempotent=plan.is_idempotent,
                read_to_end=outcome.read_to_end,
            )
        )
        rounds = figures.rounds(meter)
        data_folder = machine.data_folder(site.local_brokers)
        environment = machine.describe(data_folder, self._driver.versions)
        environment.throttled_seconds = outcome.generator.throttled_seconds()
        result = Result(
            verdict=verdict,
            reason=reason,
            limited_by=outcome.generator.limit(),
            target_records_per_second=plan.rate,
            measured_seconds=meter.schedule.measured,
            produce=produce,
            consume=figures.consume(meter, plan.record_size, outcome.series),
            end_to_end=end_to_end,
            records=records,
            brokers=brokers.usage(meter.schedule.measured, meter.produce.count),
            generator=outcome.generator.cpu(),
            started_at=self._started.isoformat(timespec="seconds"),
            settings=plan.settings,
            errors=dict(meter.errors),
            network=outcome.generator.network(),
            series=outcome.series,
            rounds=rounds,
            across_rounds=figures.across(rounds),
            histograms={
                "produce": meter.produce.histogram().encode(),
                "endToEnd": receipts.encode(),
            },
            environment=environment,
            notes=[],
        )
        result.notes = self._notes(result, outcome, site)
        return result

    def _notes(self, result: Result, outcome: Outcome, site: _Site) -> list[str]:
        plan, schedule = self._plan, self._meter.schedule
        unsent = schedule.count_due(schedule.end) - result.records.sent
        notes = []
        if plan.departures:
            notes.append(f"Differs from the {plan.preset} preset: {'; '.join(plan.departures)}.")
        if limit := result.limited_by:
            notes.append(f"The {limit} had nothing to spare, so the cluster may do better.")
        if result.verdict is Verdict.RATE_MISSED:
            notes.append("The rate was missed, so the latencies measure queueing.")
        if unsent > 0:
            notes.append(f"{unsent:,} records were due but never sent, and have no latency.")
        if not outcome.read_to_end:
            notes.append("The log could not be read to its end, so it may hold more duplicates.")
        if plan.acks == "0":
            notes.append("With acks 0, acknowledged means only written to the socket.")
        if site.shares_cores:
            notes.append("The generator and the brokers share CPU cores.")
        if throttled := result.environment.throttled_seconds:
            notes.append(f"The generator's CPU limit throttled it for {throttled} s.")
        return notes


def _settle_in(nodes: list[Node]) -> _Site:
    first = min(nodes, key=lambda node: node.id)
    interface, is_local = route_to(first.address)
    if not is_local:
        return _Site(interface, local_brokers=set(), shares_cores=False)
    brokers = machine.listeners({node.address.port for node in nodes})
    return _Site(interface, brokers, shares_cores=not machine.move_apart_from(brokers))


async def _despite_cancellation(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await task
        raise
