"""A whole run in one process, against a log in memory that misbehaves on demand."""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager, suppress

import numpy as np

from streamcluster_bench.crew.dealing import Topic
from streamcluster_bench.drivers.base import Fetched
from streamcluster_bench.launch import Launch
from streamcluster_bench.load.worker import Worker
from streamcluster_bench.plan import make_plan
from streamcluster_bench.result import Result
from streamcluster_bench.run import drive
from streamcluster_bench.spec import BenchmarkSpec
from streamcluster_bench.targets import Stage
from streamcluster_client import Column, Partition


class Producer:
    def __init__(self, log, topic):
        self._log, self._topic = log, topic

    async def start(self):
        pass

    stop = start

    def send(self, partition, keys, values, done):
        log, values = self._log, values.to_list()
        log.batches.append((partition, keys and keys.to_list(), values))
        kept = log.store(len(log.batches), values)
        if not isinstance(kept, str):
            log.logs[Partition(self._topic, partition)] += kept
            log.grown.set()
        asyncio.get_running_loop().call_soon(done, kept if isinstance(kept, str) else None)


class Consumer:
    def __init__(self, log, source):
        self._log, self._is_paused = log, False
        self._next = {Partition(source.topic, n): at for n, at in source.offsets.items()}

    async def start(self):
        pass

    stop = start

    def pause(self):
        self._is_paused = True

    def resume(self):
        self._is_paused = False

    async def poll(self):
        with suppress(TimeoutError):
            async with asyncio.timeout(0.005):
                await self._log.grown.wait()
        self._log.grown.clear()
        reads = []
        for partition, start in self._next.items():
            log = self._log.logs[partition]
            if len(log) > start and not self._is_paused:
                self._next[partition] = len(log)
                reads.append(Fetched(partition, np.arange(start, len(log)), Column.of(log[start:])))
        return reads


class MemoryLog:
    """Driver, target and progress in one. `store` gives what is kept of the nth batch, or the name
    of an error."""

    lingers = False

    def __init__(self, store=lambda n, values: values):
        self.store = store
        self.logs = defaultdict(list)
        self.batches, self.stages, self.nodes, self.versions = [], [], [], {}
        self.grown = asyncio.Event()

    def producer(self, plan, topic):
        return Producer(self, topic)

    def consumer(self, plan, source):
        return Consumer(self, source)

    def unused(self, plan):
        return []

    @asynccontextmanager
    async def stage(self, plan):
        self.stages.append(plan)
        starts, groups = dict.fromkeys(range(plan.partitions), 0), [None] * plan.subscriptions
        names = [f"{len(self.stages)}-{index}" for index in range(plan.topics)]
        yield Stage(plan, [Topic(name, name + "e" * plan.echo, starts, groups) for name in names])

    async def ends(self, stage):
        return {
            name: {n: len(self.logs[Partition(name, n)]) for n in starts}
            for _, name, starts, _ in stage.topics
        }

    def ignore(self, *_):
        return None

    step = interval = warn = data_folder = find_nodes = ignore

    async def run(self, **settings) -> Result:
        usual = {"partitions": 3, "producers": 2, "batchSize": 4500, "warmup": "0s"}
        usual |= {} if "rates" in settings else {"rate": 2000}
        usual |= {} if "records" in settings else {"duration": "100ms"}
        plan = make_plan(BenchmarkSpec(bootstrap_servers="unused", **usual | settings))
        workers = [Worker(lambda _: self) for _ in range(plan.workers)]
        return await drive(plan, Launch(self, 0), self, self, workers)
