"""The echo peer: it sends back every record that it reads, unchanged and in order."""

import asyncio
from collections.abc import Callable
from functools import partial

from streamcluster_bench.crew.orders import Lane
from streamcluster_bench.drivers.base import BUFFER_BYTES, ClientError, Driver, Source
from streamcluster_bench.load.routing import batch_records
from streamcluster_bench.plan import Plan

_RETRY_SECONDS = 0.05


class Echo:
    def __init__(self, plan: Plan, driver: Driver, lane: Lane) -> None:
        self._consumer = driver.consumer(plan, Source(lane.topic, None, lane.offsets))
        self._producer = driver.producer(plan, lane.read_topic)
        self._batch_records = batch_records(plan)
        self._room = max(BUFFER_BYTES // plan.record_size, self._batch_records)
        self._answer = asyncio.Event()

    async def start(self) -> None:
        await self._producer.start()
        await self._consumer.start()

    async def stop(self) -> None:
        await asyncio.gather(self._consumer.stop(), self._producer.stop())

    async def run(self, on_error: Callable[[str], None]) -> None:
        while True:
            try:
                reads = await self._consumer.poll()
            except ClientError as error:
                on_error(str(error))
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            for read in reads:
                for first in range(0, len(read.values), self._batch_records):
                    values = read.values[first : first + self._batch_records]
                    while self._room < len(values):
                        self._answer.clear()
                        await self._answer.wait()
                    self._room -= len(values)
                    done = partial(self._answered, len(values), on_error)
                    self._producer.send(read.partition.number, None, values, done)
            await asyncio.sleep(0)  # a poll that finds records waiting does not yield

    def _answered(self, count: int, on_error: Callable[[str], None], error: str | None) -> None:
        if error:
            on_error(error)
        self._room += count
        self._answer.set()
