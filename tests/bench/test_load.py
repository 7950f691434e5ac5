"""The whole load, from pacing to draining, against a log in memory that misbehaves on demand."""

import asyncio
import zlib
from collections import defaultdict

import numpy as np

from streamcluster_bench.drivers.base import ClientError, Fetched, Partition
from streamcluster_bench.load.payloads import Payloads
from streamcluster_bench.load.worker import Worker
from streamcluster_bench.measure.meter import Meter
from streamcluster_bench.measure.schedule import Schedule
from streamcluster_bench.plan import make_plan
from streamcluster_bench.spec import STAMP_SIZE, BenchmarkSpec

PARTITIONS = [Partition("t", number) for number in range(3)]
COUNT = 200


class MemoryLog:
    """The driver and all its clients. `store` decides what is kept of the nth batch."""

    def __init__(self, store=lambda n, values: values):
        self._store = store
        self._positions = defaultdict(int)
        self.logs = defaultdict(list)
        self.batches = []

    def producer(self, *_):
        return self

    consumer = producer

    async def start(self):
        pass

    def assignment(self):
        return set(PARTITIONS)

    async def send(self, partition, keys, values):
        self.batches.append((partition, keys, values))
        self.logs[partition] += self._store(len(self.batches), values)

    async def poll(self):
        await asyncio.sleep(0.002)
        reads = []
        for partition, log in self.logs.items():
            start, self._positions[partition] = self._positions[partition], len(log)
            if stamps := b"".join(value[:STAMP_SIZE] for value in log[start:]):
                reads.append(Fetched(partition, np.arange(start, len(log)), stamps))
        return reads

    async def end_offsets(self, partitions):
        return {each: len(self.logs[each]) for each in partitions}


async def load(log: MemoryLog, **settings) -> Meter:
    settings = {"partitions": 3, "producers": 2, "batch_size": 4500, "rate": 4000} | settings
    plan = make_plan(BenchmarkSpec(bootstrap_servers="unused", **settings))
    meter = Meter(Schedule(plan.rate, plan.producers, 0, COUNT / plan.rate, 1))
    worker = Worker(plan, log, ["t"], "group", meter)
    await worker.connect()
    async with asyncio.TaskGroup() as tasks:
        worker.begin(tasks)
        await worker.drain(COUNT)
    return meter


async def test_every_record_is_sent_once_in_batches_that_fit():
    log = MemoryLog()
    records = (await load(log)).ledger.records()
    assert (records.sent, records.acknowledged, records.received) == (COUNT,) * 3
    assert {len(value) for _, _, values in log.batches for value in values} == {1024}
    assert max(len(values) for _, _, values in log.batches) == 4
    assert sorted(log.logs) == PARTITIONS


async def test_a_key_always_goes_to_one_partition():
    log = MemoryLog()
    await load(log, keys=10)
    homes = {(key, partition) for partition, keys, _ in log.batches for key in keys}
    assert len(homes) == 10
    assert len({partition for _, partition in homes}) > 1


async def test_a_dropped_record_is_reported():
    log = MemoryLog(lambda n, values: values[1:] if n == 5 else values)
    assert (await load(log, drain_timeout="500ms")).ledger.records().lost == 1


async def test_a_doubled_record_is_reported():
    log = MemoryLog(lambda n, values: values + values[-1:] if n == 5 else values)
    records = (await load(log)).ledger.records()
    assert (records.duplicated, records.received) == (1, COUNT)


async def test_a_strangers_record_is_not_taken_for_ours():
    log = MemoryLog(lambda n, values: [bytes(1024), *values] if n == 5 else values)
    meter = await load(log)
    assert meter.errors == {"UnrecognisedRecord": 1}
    assert meter.ledger.records().duplicated == 0


async def test_a_failed_send_is_no_success():
    def refuse_one(n, values):
        if n == 5:
            raise ClientError("MessageSizeTooLargeError")
        return values

    log = MemoryLog(refuse_one)
    meter = await load(log)
    refused = len(log.batches[4][2])
    records = meter.ledger.records()
    assert (records.failed, records.acknowledged, records.lost) == (refused, COUNT - refused, 0)
    assert meter.errors == {"MessageSizeTooLargeError": 1}


def test_payloads_compress_by_their_random_share():
    for share in [0.25, 1]:
        values = b"".join(Payloads(1, 1024, share).values(0, list(range(200))))
        assert share <= len(zlib.compress(values)) / len(values) + 0.02 <= share + 0.08
