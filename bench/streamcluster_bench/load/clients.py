"""The producers and consumers of one worker: made, started and stopped together."""

import asyncio
from typing import NamedTuple

from streamcluster_bench.crew.orders import Lane, Share
from streamcluster_bench.drivers.base import Client, ClientError, Consumer, Driver, Source
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.load.echo import Echo
from streamcluster_bench.plan import Plan

_JOIN_SECONDS = 120
_STOP_SECONDS = 5
_POLL_SECONDS = 0.05


class Reader(NamedTuple):
    consumer: Consumer
    subscription: int


class Clients:
    def __init__(self, plan: Plan, driver: Driver, share: Share) -> None:
        self.producers = [
            (driver.producer(plan, lane.topic), lane)
            for lane in share.lanes
            for _ in range(share.producers)
        ]
        self.readers: list[Reader] = []
        self._groups: list[tuple[Lane, list[Consumer]]] = []
        for lane in share.lanes:
            for subscription, group in enumerate(lane.groups):
                sources = _sources(lane, group, share.consumers)
                consumers = [driver.consumer(plan, source) for source in sources]
                self.readers += [Reader(consumer, subscription) for consumer in consumers]
                if lane.joins:
                    self._groups.append((lane, consumers))
        self.echoes = [Echo(plan, driver, lane) for lane in share.echoes]

    @property
    def _all(self) -> list[Client]:
        producers = [producer for producer, _ in self.producers]
        return [*producers, *(reader.consumer for reader in self.readers), *self.echoes]

    async def start(self) -> None:
        try:
            async with asyncio.timeout(_JOIN_SECONDS), asyncio.TaskGroup() as starts:
                for client in self._all:
                    starts.create_task(client.start())
        except* TimeoutError:
            raise BenchmarkError(f"the clients were not ready in {_JOIN_SECONDS} s") from None
        except* ClientError as failures:
            raise BenchmarkError(f"a client could not start: {failures.exceptions[0]}") from None

    async def settle(self) -> None:
        """Returns when every group has dealt out its partitions, so that this is not measured."""
        for _ in range(round(_JOIN_SECONDS / _POLL_SECONDS)):
            if all(_has_settled(lane, consumers) for lane, consumers in self._groups):
                return
            await asyncio.sleep(_POLL_SECONDS)
        raise BenchmarkError(f"the consumer groups did not settle in {_JOIN_SECONDS} s")

    async def stop(self) -> None:
        # A client that cannot say goodbye must not stand in the way of the result or the clean-up.
        stops = [asyncio.create_task(client.stop()) for client in self._all]
        await asyncio.wait(stops, timeout=_STOP_SECONDS)
        while unfinished := [stop for stop in stops if not stop.done()]:
            for stop in unfinished:
                stop.cancel()
            await asyncio.wait(unfinished, timeout=_POLL_SECONDS)
        await asyncio.gather(*stops, return_exceptions=True)


def _sources(lane: Lane, group: str | None, consumers: int) -> list[Source]:
    if lane.joins:
        return [Source(lane.read_topic, group, None)] * consumers
    starts = list(lane.offsets.items())
    return [
        Source(lane.read_topic, group, dict(starts[index::consumers]))
        for index in range(min(consumers, len(starts)))
    ]


def _has_settled(lane: Lane, consumers: list[Consumer]) -> bool:
    shares = [consumer.assignment() for consumer in consumers]
    is_covered = sorted(each for share in shares for each in share) == sorted(lane.offsets)
    return is_covered and sum(map(bool, shares)) == min(len(shares), len(lane.offsets))
