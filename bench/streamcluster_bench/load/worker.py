"""A process's producers and consumers, from joining the group to the end of the drain."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Callable

from streamcluster_bench.drivers.base import Client, ClientError, Consumer, Driver, Partition
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.load.pacer import Pacer
from streamcluster_bench.load.payloads import Payloads
from streamcluster_bench.load.routing import Router
from streamcluster_bench.measure.meter import Meter
from streamcluster_bench.plan import Plan

_JOIN_SECONDS = 120
_STOP_SECONDS = 5
_POLL_SECONDS = 0.05


class Worker:
    def __init__(
        self, plan: Plan, driver: Driver, topics: list[str], group: str, meter: Meter
    ) -> None:
        self._plan = plan
        self._meter = meter
        self._partitions = [Partition(t, n) for t in topics for n in range(plan.partitions)]
        self._payloads = Payloads(secrets.randbits(32) | 1, plan.record_size, plan.random_share)
        router = Router(plan, self._partitions)
        self._producers = [driver.producer(plan, topics) for _ in range(plan.producers)]
        self._consumers = [driver.consumer(plan, topics, group) for _ in range(plan.consumers)]
        self._pacers = [
            Pacer(index, producer, plan, router, self._payloads, meter, self.now)
            for index, producer in enumerate(self._producers)
        ]
        self._producing: list[asyncio.Task[None]] = []
        self._consuming: list[asyncio.Task[None]] = []
        self._began = 0.0

    @property
    def _clients(self) -> list[Client]:
        return [*self._producers, *self._consumers]

    def now(self) -> float:
        """Seconds since the load began: the one clock of both ends."""
        return time.perf_counter() - self._began

    async def connect(self) -> None:
        """Returns when the group has settled, so that joining is not measured."""
        try:
            async with asyncio.timeout(_JOIN_SECONDS), asyncio.TaskGroup() as starts:
                for client in self._clients:
                    starts.create_task(client.start())
                starts.create_task(self._wait_until_assigned())
        except* TimeoutError:
            raise BenchmarkError(f"the clients were not ready in {_JOIN_SECONDS} s") from None
        except* ClientError as failures:
            raise BenchmarkError(f"a client could not start: {failures.exceptions[0]}") from None

    def begin(self, tasks: asyncio.TaskGroup) -> None:
        self._began = time.perf_counter()
        self._consuming = [tasks.create_task(self._consume(each)) for each in self._consumers]
        self._producing = [tasks.create_task(pacer.run()) for pacer in self._pacers]

    async def drain(self, count: int) -> bool:
        """Finishes the run's first `count` records. True if the log was read to its end."""
        ledger = self._meter.ledger
        for pacer in self._pacers:
            pacer.stop_at(count)
        await self._wait_until(lambda: all(task.done() for task in self._producing))
        for task in self._producing:
            task.cancel()
        await self._wait_until(lambda: ledger.missing == 0)
        # Only reading on to the end shows a duplicate that follows the last record.
        ends = await self._end_offsets()
        read_to_end = ends is not None and await self._wait_until(
            lambda: all(ledger.next_offsets.get(each, 0) >= end for each, end in ends.items())
        )
        for task in self._consuming:
            task.cancel()
        return read_to_end

    async def close(self) -> None:
        # A client that cannot say goodbye must not stand in the way of the result or the clean-up.
        stops = [asyncio.create_task(client.stop()) for client in self._clients]
        await asyncio.wait(stops, timeout=_STOP_SECONDS)
        while unfinished := [stop for stop in stops if not stop.done()]:
            for stop in unfinished:
                stop.cancel()
            await asyncio.wait(unfinished, timeout=_POLL_SECONDS)
        await asyncio.gather(*stops, return_exceptions=True)

    async def _wait_until_assigned(self) -> None:
        while True:
            shares = [consumer.assignment() for consumer in self._consumers]
            owners = sum(1 for share in shares if share)
            is_covered = sorted(each for share in shares for each in share) == sorted(
                self._partitions
            )
            if is_covered and owners == min(len(shares), len(self._partitions)):
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def _consume(self, consumer: Consumer) -> None:
        meter = self._meter
        while True:
            try:
                reads = await consumer.poll()
            except ClientError as error:
                meter.errors[str(error)] += 1
                await asyncio.sleep(_POLL_SECONDS)
                continue
            now = self.now()
            for read in reads:
                numbers = self._payloads.numbers(read.stamps, meter.schedule)
                meter.received(read.partition, read.offsets, numbers, now)
            await asyncio.sleep(0)  # a poll that finds records waiting does not yield

    async def _end_offsets(self) -> dict[Partition, int] | None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._plan.drain_timeout):
                while True:
                    with contextlib.suppress(ClientError):
                        return await self._consumers[0].end_offsets(self._partitions)
                    await asyncio.sleep(_POLL_SECONDS)
        return None

    async def _wait_until(self, is_done: Callable[[], bool]) -> bool:
        """Gives up once no record has moved for the drain timeout."""
        ledger = self._meter.ledger
        progress, deadline = -1, 0.0
        while not is_done():
            if (moved := ledger.acknowledged + ledger.received) > progress:
                progress, deadline = moved, self.now() + self._plan.drain_timeout
            elif self.now() > deadline:
                return False
            await asyncio.sleep(_POLL_SECONDS)
        return True
