"""One process's part in a run: it keeps its clients connected and runs one load after another."""

import asyncio
import gc
import time
from collections.abc import Callable
from dataclasses import replace

from streamcluster_bench.credentials import Credentials
from streamcluster_bench.crew import orders
from streamcluster_bench.crew.orders import Answer, Order
from streamcluster_bench.drivers import load_driver
from streamcluster_bench.drivers.base import BUFFER_BYTES, ClientError, Driver
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.load.clients import Clients, Reader
from streamcluster_bench.load.pacer import Pace, Pacer
from streamcluster_bench.load.payloads import payloads_for
from streamcluster_bench.load.routing import Router, batch_records
from streamcluster_bench.load.ticker import Ticker
from streamcluster_bench.measure.meter import Meter
from streamcluster_bench.measure.schedule import Schedule
from streamcluster_bench.measure.tally import Status
from streamcluster_bench.probes.generator import Counters, route_to
from streamcluster_client import BusyPolling, Partition

_ALL_BUFFERS_BYTES = 256 << 20
_TURN_BYTES = 1 << 20
# These cut a send into batches themselves, so they can be given this much at once.
_CUTTING_DRIVERS = ("columnar", "native")
_PARCEL_BYTES = 32 << 10
_TURN_RECORDS_SINGLY = 500  # for a client that takes them one by one
_RETRY_SECONDS = 0.05


class Worker:
    def __init__(
        self,
        find_driver: Callable[[str], Driver] = load_driver,
        credentials: Credentials | None = None,
    ) -> None:
        self._credentials = credentials or Credentials()
        self._find_driver = find_driver
        self._station: _Station | None = None
        self._failure: str | None = None

    def fail(self, reason: str) -> None:
        self._failure = self._failure or f"the load generator failed: {reason}"

    async def obey(self, order: Order) -> Answer:
        if isinstance(order, orders.Disconnect):
            station, self._station = self._station, None
            if station:
                await station.close()
            return Answer()
        if self._failure:
            raise BenchmarkError(self._failure)
        if isinstance(order, orders.Connect):
            plan = replace(order.plan, credentials=self._credentials)
            order = orders.Connect(plan, order.share, order.broker)
            self._station = _Station(order, self._find_driver(plan.driver))
            await self._station.open()
            return Answer()
        assert self._station is not None
        return self._station.obey(order)


class _Station:
    """A worker while it is connected to one set of topics."""

    def __init__(self, order: orders.Connect, driver: Driver) -> None:
        self._plan, self._share, self._driver = order.plan, order.share, driver
        self._interface = route_to(order.broker)[0] if order.broker else None
        self._clients = Clients(order.plan, driver, order.share)
        self._payloads = payloads_for(order.plan, batch_records(order.plan))
        self._ticker = Ticker(spins=order.plan.polling == "busy")
        self._polling = BusyPolling()
        self._tasks: list[asyncio.Task[None]] = []
        self._positions = [
            {
                Partition(lane.read_topic, number): offset
                for lane in order.share.lanes
                for number, offset in lane.offsets.items()
            }
            for _ in range(order.plan.subscriptions)
        ]
        self._pacers: list[Pacer] = []
        self._is_reading = True
        self._ends: dict[Partition, int]
        self._pace: Pace
        self._begin(orders.Begin(tag=0, rate=None, edges=[], limit=0, reading=True))

    async def open(self) -> None:
        await self._clients.start()
        self._tasks = [asyncio.create_task(self._read(each)) for each in self._clients.readers]
        self._tasks += [asyncio.create_task(e.run(self._note)) for e in self._clients.echoes]
        await self._clients.settle()
        if self._plan.polling == "busy":
            self._polling.start()
        gc.freeze()  # a full collection over the imported modules would show in the tail

    async def close(self) -> None:
        self._polling.stop()
        self._stop_at(0)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._clients.stop()
        self._ticker.close()
        gc.unfreeze()

    def obey(self, order: Order) -> Answer:
        for task in self._tasks:
            if task.done():
                task.result()
        meter, schedule = self._pace.meter, self._pace.schedule
        match order:
            case orders.Begin():
                self._begin(order)
            case orders.MoveEdges(edges):
                meter.move_edges(edges)
            case orders.SetReading(reading):
                self._set_reading(reading)
            case orders.Stop(owed_until):
                self._stop_at(min(schedule.count_due(owed_until), self._limit) if owed_until else 0)
            case orders.ReadTo(ends):
                self._ends = {
                    each: ends[each.topic][each.number]
                    for each in self._positions[0]
                    if each.topic in ends
                }
            case orders.Report():
                return self._report(order)
            case orders.Finish():
                return Answer(tally=meter.tally(expects_foreign=self._plan.topic is not None))
        return Answer(now=self._now())

    def _now(self) -> float:
        """Seconds since the load began: the one clock of both ends."""
        return time.monotonic() - self._pace.began

    def _begin(self, order: orders.Begin) -> None:
        plan, producers = self._plan, self._clients.producers
        low, high = self._share.span
        self._stop_at(0)
        self._set_reading(order.reading)
        self._ends = {}
        turn_records = max(_TURN_BYTES // plan.record_size, 1)
        self._pace = Pace(
            tag=order.tag,
            schedule=Schedule(order.rate and order.rate * (high - low), plan.burst),
            producers=len(producers),
            linger=0 if self._driver.lingers else plan.linger,
            room=self._room(is_flat_out=order.rate is None),
            most_per_turn=_TURN_RECORDS_SINGLY if self._driver.lingers else turn_records,
            payloads=self._payloads,
            meter=Meter(order.edges, self._share.producers, plan.subscriptions),
            ticker=self._ticker,
            began=time.monotonic(),
        )
        batches = self._batches_per_parcel(is_flat_out=self._pace.schedule.rate is None)
        self._pacers = []
        for index, (producer, lane) in enumerate(producers):
            first_turn = index * len(lane.offsets) // self._share.producers
            router = Router(plan, list(lane.offsets), first_turn, len(producers), batches)
            self._pacers.append(Pacer(index, producer, router, self._pace))
        self._sampled_cpu = time.process_time()
        self._stop_at(round(order.limit * high) - round(order.limit * low))

    def _batches_per_parcel(self, *, is_flat_out: bool) -> int:
        """Flat out, making small batches one by one would cost more than sending them."""
        plan = self._plan
        if not is_flat_out or plan.driver not in _CUTTING_DRIVERS:
            return 1
        return max(_PARCEL_BYTES // plan.batch_size, 1)

    def _room(self, *, is_flat_out: bool) -> int:
        plan, producers = self._plan, len(self._clients.producers) or 1
        size = min(BUFFER_BYTES, _ALL_BUFFERS_BYTES // producers)
        if is_flat_out:  # more than fills every pipeline would only wait, and go cold in the cache
            pipelines = (plan.in_flight + 1) * plan.partitions * plan.batch_size
            size = min(size, max(pipelines, _TURN_BYTES))
        return max(size // plan.record_size, 1)

    def _stop_at(self, count: int) -> None:
        self._limit = count
        for pacer in self._pacers:
            pacer.stop_at(count)

    def _set_reading(self, reading: bool) -> None:
        if reading != self._is_reading:
            self._is_reading = reading
            for consumer, _ in self._clients.readers:
                (consumer.resume if reading else consumer.pause)()

    def _report(self, order: orders.Report) -> Answer:
        meter, schedule, now = self._pace.meter, self._pace.schedule, self._now()
        ledgers, sample = meter.ledgers, None
        if order.sample:
            due = ledgers[0].sent
            if schedule.rate:
                due = max(due, min(schedule.count_due(now), self._limit))
            cpu = time.process_time()
            sample = meter.sample(now, due, cpu - self._sampled_cpu)
            self._sampled_cpu = cpu
        receipts = sum(ledger.received for ledger in ledgers)
        status = Status(
            acknowledged=ledgers[0].acknowledged,
            received=meter.slowest_received,
            receipts=receipts,
            missing=max(ledger.missing for ledger in ledgers),
            movements=ledgers[0].acknowledged + meter.refused + receipts,
            last_acknowledged=meter.produce.last_arrival,
            last_received=meter.consume.last_arrival,
            has_sent_all=all(pacer.has_sent_all for pacer in self._pacers),
            is_produced=all(pacer.is_done for pacer in self._pacers),
            is_read_to_end=all(
                positions[each] >= end
                for positions in self._positions
                for each, end in self._ends.items()
            ),
        )
        counters = Counters.read(self._interface) if order.counters else None
        return Answer(now, status, sample, counters)

    def _note(self, error: str) -> None:
        self._pace.meter.errors[error] += 1

    async def _read(self, reader: Reader) -> None:
        consumer, subscription = reader
        positions = self._positions[subscription]
        while True:
            try:
                reads = await consumer.poll()
            except ClientError as error:
                self._note(str(error))
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            pace = self._pace
            for partition, offsets, values in reads:
                if len(offsets):
                    stamps = self._payloads.read(pace.tag, values)
                    unread, now = positions.get(partition, 0), time.monotonic() - pace.began
                    pace.meter.received(subscription, partition, offsets, unread, stamps, now)
                    positions[partition] = max(unread, int(offsets[-1]) + 1)
            await asyncio.sleep(0)  # a poll that finds records waiting does not yield
