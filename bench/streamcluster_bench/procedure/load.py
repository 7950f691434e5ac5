"""One load, as the leader sees it: its clock, its samples, and waiting for things to happen."""

import asyncio
import math
import secrets
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from streamcluster_bench.crew import orders
from streamcluster_bench.crew.crew import Crew
from streamcluster_bench.launch import Launch
from streamcluster_bench.measure.series import Series, interval
from streamcluster_bench.measure.tally import Sample, Status, Tally
from streamcluster_bench.plan import Plan
from streamcluster_bench.probes.brokers import BrokerProbe, Reading
from streamcluster_bench.probes.generator import Use
from streamcluster_bench.targets import Ends

UNLIMITED = 1 << 46
_SAMPLE_SECONDS = 1.0
_POLL_SECONDS = (0.01, 0.2)  # each poll costs the workers a little, so long waits ask seldom
_POLL_SHARE = 0.05


@dataclass
class Budget:
    """How many more records the run's cap on bytes allows."""

    records: int

    @classmethod
    def of(cls, plan: Plan) -> "Budget":
        return cls(UNLIMITED if plan.max_bytes is None else plan.max_bytes // plan.record_size)


@dataclass(frozen=True)
class Rig:
    plan: Plan
    crew: Crew
    brokers: BrokerProbe
    launch: Launch
    budget: Budget
    find_ends: Callable[[], Awaitable[Ends | None]]


@dataclass(frozen=True)
class Cost:
    """A reading of the generator and the brokers, or the difference between readings."""

    generator: Use
    brokers: Reading | None

    @property
    def seconds(self) -> float:
        return self.generator.workers[0].seconds

    def plus(self, other: "Cost", sign: int = 1) -> "Cost":
        brokers = None
        if self.brokers and other.brokers:
            brokers = Reading(
                self.brokers.cpu_seconds + sign * other.brokers.cpu_seconds,
                self.brokers.restarts + sign * other.brokers.restarts,
            )
        return Cost(self.generator.plus(other.generator, sign), brokers)

    def since(self, earlier: "Cost") -> "Cost":
        return self.plus(earlier, -1)


@dataclass
class Load:
    rig: Rig
    label: str
    length: float | None = None
    series: Series | None = None
    """Where samples go. None while they are not measured."""
    longest_waits: list[int] = field(default_factory=lambda: [0, 0])
    """For an acknowledgement and for a receipt, in microseconds."""
    status: Status = field(init=False)
    _began: float = 0
    _sampled_at: float = 0

    @property
    def now(self) -> float:
        return time.monotonic() - self._began

    async def begin(
        self, rate: int | None, edges: list[float], *, count: int = UNLIMITED, reading: bool = True
    ) -> None:
        limit = min(count, self.rig.budget.records)
        self._began = time.monotonic()
        await self.rig.crew.tell(orders.Begin(secrets.randbits(31), rate, edges, limit, reading))

    async def tell(self, order: orders.Order) -> float:
        """Returns when the first worker did it, by its own clock."""
        return min(answer.now for answer in await self.rig.crew.tell(order))

    async def cost(self) -> Cost:
        answers, brokers = await asyncio.gather(
            self.rig.crew.tell(orders.Report(counters=True)), self.rig.brokers.read()
        )
        return Cost(Use([each.counters for each in answers if each.counters]), brokers)

    async def look(self, phase: str, *, sample: bool = False) -> Status:
        sample = sample or self.now - self._sampled_at >= _SAMPLE_SECONDS
        answers = await self.rig.crew.tell(orders.Report(sample=sample))
        self.status = Status.merged([each.status for each in answers if each.status])
        if sample:
            self._note(phase, Sample.side_by_side([each.sample for each in answers if each.sample]))
        return self.status

    async def run_until(self, end: float, phase: str) -> bool:
        """False if the producers ran out of records first."""
        start = self.now
        steps = max(math.ceil((end - start) / _SAMPLE_SECONDS - 0.1), 1)
        for step in range(1, steps + 1):
            moment = start + (end - start) * step / steps
            if self.now > moment and step < steps:
                continue  # the process was held up; a sliver of an interval would skew the peak
            while (left := moment - self.now) > 0:  # noqa: ASYNC110 timers can fire early
                await asyncio.sleep(max(left, 0.001))
            if (await self.look(phase, sample=True)).has_sent_all and step < steps:
                return False
        return True

    async def wait_for(
        self,
        is_done: Callable[[Status], bool],
        phase: str,
        progress: Callable[[Status], int] = lambda status: status.movements,
    ) -> bool:
        """Gives up once `progress` has reached no new height for the drain timeout."""
        best, deadline, start = -math.inf, 0.0, self.now
        shortest, longest = _POLL_SECONDS
        while not is_done(status := await self.look(phase)):
            if progress(status) > best:
                best, deadline = progress(status), self.now + self.rig.plan.drain_timeout
            elif self.now > deadline:
                return False
            await asyncio.sleep(min(shortest + (self.now - start) * _POLL_SHARE, longest))
        return True

    async def finish(self) -> tuple[Tally, bool]:
        """Drains, once the producers have been stopped. True if the log was read to its end."""
        self.series = self.length = None
        await self.wait_for(lambda status: status.is_produced, "drain")
        await self.tell(orders.Stop(0))
        # Only reading on to the end shows a duplicate that follows the last record.
        ends = await self.rig.find_ends()
        await self.tell(orders.ReadTo(ends or {}))
        await self.wait_for(lambda status: not status.missing and status.is_read_to_end, "drain")
        await self.look("drain", sample=True)
        answers = await self.rig.crew.tell(orders.Finish())
        tally = Tally.merged([each.tally for each in answers if each.tally])
        self.rig.budget.records -= tally.fates.records().sent
        return tally, ends is not None and self.status.is_read_to_end

    def _note(self, phase: str, sample: Sample) -> None:
        self._sampled_at = self.now
        waits = (sample.latencies.produce.max, sample.latencies.end_to_end.max)
        self.longest_waits = list(map(max, self.longest_waits, waits))
        cores = self.rig.brokers.poke()
        point = self.series.add(sample, cores) if self.series else interval(sample, 0, cores)
        if self.rig.plan.reading != "live":
            point.end_to_end_latency_ms = None
        done = min(self.now / self.length, 1) if self.length else None
        self.rig.launch.progress.interval(f"{self.label}{phase}", done, point)
