"""The phases of a load: warm-up, rounds, overtime if it is behind, and the drain."""

import asyncio
import math
from dataclasses import dataclass
from typing import Protocol

from streamcluster_bench.load.worker import Worker
from streamcluster_bench.measure import verdict
from streamcluster_bench.measure.meter import Meter
from streamcluster_bench.plan import Plan
from streamcluster_bench.probes.brokers import BrokerProbe
from streamcluster_bench.probes.generator import Counters, Use
from streamcluster_bench.result import Interval

_LONG_RUN_SECONDS = 600
_CATCH_UP_POLL_SECONDS = 0.02


class Progress(Protocol):
    def step(self, text: str) -> None:
        """The run has begun something that has no figures."""

    def interval(self, phase: str, done: float, interval: Interval) -> None:
        """`done` is the share of warm-up and rounds that has passed."""

    def warn(self, text: str) -> None: ...


@dataclass(frozen=True)
class Outcome:
    series: list[Interval]
    generator: Use
    caught_up_in_overtime: bool
    read_to_end: bool


class Timeline:
    def __init__(self, plan: Plan, worker: Worker, meter: Meter, progress: Progress) -> None:
        self._plan = plan
        self._worker = worker
        self._meter = meter
        self._schedule = meter.schedule
        self._progress = progress
        self._step = 10 if self._schedule.measured > _LONG_RUN_SECONDS else 1

    async def run(self, brokers: BrokerProbe, interface: str | None) -> Outcome:
        schedule, meter = self._schedule, self._meter
        async with asyncio.TaskGroup() as tasks:
            self._worker.begin(tasks)
            tasks.create_task(brokers.watch(schedule.warmup, schedule.measured))
            await self._phase("warm-up", 0, schedule.warmup)

            before = Counters.read(interface)
            usual_lag = meter.seconds_behind(self._worker.now())
            series = []
            for index in range(schedule.rounds):
                name = f"round {index + 1}/{schedule.rounds}" if schedule.rounds > 1 else "measure"
                start = schedule.warmup + index * schedule.duration
                series += await self._phase(name, start, schedule.duration)
            generator = Use(before, Counters.read(interface), interface)

            held = verdict.holds_rate(min(meter.produce.rate, meter.consume.rate), schedule.rate)
            caught_up = not held and await self._catch_up(usual_lag)
            self._progress.step("Draining")
            # A run that cannot keep up might take hours to send what it owes.
            count = schedule.count_due(schedule.end) if held or caught_up else 0
            read_to_end = await self._worker.drain(count)
        return Outcome(series, generator, caught_up, read_to_end)

    async def _phase(self, name: str, start: float, seconds: float) -> list[Interval]:
        series = []
        steps = math.ceil(seconds / self._step)
        for step in range(1, steps + 1):
            end = start + seconds * step / steps
            if self._worker.now() > end and step < steps:
                continue  # the process was held up; a sliver of an interval would skew the peak
            while (left := end - self._worker.now()) > 0:  # noqa: ASYNC110 timers can fire early
                await asyncio.sleep(max(left, 0.001))
            series.append(self._meter.sample(self._worker.now()))
            self._progress.interval(name, end / self._schedule.end, series[-1])
        return series

    async def _catch_up(self, usual_lag: float) -> bool:
        """Whether the run gets back to where it stood when measuring began."""
        self._progress.step("Behind schedule; keeping the load on to see if it catches up")
        deadline = self._worker.now() + verdict.OVERTIME_SECONDS
        while (now := self._worker.now()) < deadline:
            behind = self._meter.seconds_behind(now) - usual_lag
            if verdict.is_caught_up(behind, self._schedule.measured, self._plan.linger):
                return True
            await asyncio.sleep(_CATCH_UP_POLL_SECONDS)
        return False
