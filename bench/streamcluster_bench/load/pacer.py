"""One producer's share of the load, sent on schedule.

Each partition has its own queue and one batch in flight, so a partition without a leader holds up
no other until the producer's buffer is full. Queues hold sequence numbers; values are made late.
"""

import asyncio
import math
from collections.abc import Callable

import numpy as np

from streamcluster_bench.drivers.base import ClientError, Partition, Producer
from streamcluster_bench.load.payloads import Payloads
from streamcluster_bench.load.routing import Router
from streamcluster_bench.measure.meter import Meter
from streamcluster_bench.measure.schedule import Integers
from streamcluster_bench.plan import Plan

_BUFFER_BYTES = 32 << 20  # the Java producer's buffer.memory


class Pacer:
    def __init__(
        self,
        index: int,
        producer: Producer,
        plan: Plan,
        router: Router,
        payloads: Payloads,
        meter: Meter,
        clock: Callable[[], float],
    ) -> None:
        self._index = index
        self._producer = producer
        self._linger = plan.linger
        self._router = router
        self._payloads = payloads
        self._meter = meter
        self._schedule = meter.schedule
        self._clock = clock
        self._queues: dict[Partition, list[Integers]] = {}
        self._room = max(_BUFFER_BYTES // plan.record_size, 1)
        self._has_room = asyncio.Event()
        self._next = 0
        self._limit: float = math.inf

    def stop_at(self, count: int) -> None:
        """Sends no more than its share of the run's first `count` records."""
        self._limit = self._schedule.share(count, self._index)

    async def run(self) -> None:
        """Returns when the limit is reached and every batch has its answer."""
        async with asyncio.TaskGroup() as senders:
            while self._next < self._limit:
                await self._wait_for_turn()
                for partition, sequences in self._router.route(self._take_due()):
                    if partition not in self._queues:
                        self._queues[partition] = []
                        senders.create_task(self._empty_queue(partition))
                    self._queues[partition].append(sequences)

    async def _wait_for_turn(self) -> None:
        while not self._room:
            self._has_room.clear()
            await self._has_room.wait()
        due = self._schedule.due_time(self._index, self._next)
        filled = self._schedule.due_time(self._index, self._next + self._router.batch_records - 1)
        wait = min(due + self._linger, filled) - self._clock()
        # The loop's timers count whole milliseconds, and rounding down would spin.
        await asyncio.sleep(max(math.ceil(wait * 1000), 0) / 1000)

    def _take_due(self) -> Integers:
        due = self._schedule.share(self._schedule.count_due(self._clock()), self._index)
        sequences = np.arange(self._next, int(min(due, self._limit, self._next + self._room)))
        if len(sequences):
            self._next += len(sequences)
            self._room -= len(sequences)
            self._meter.ledger.send(self._schedule.numbers(self._index, sequences))
        return sequences

    async def _empty_queue(self, partition: Partition) -> None:
        queue, most = self._queues[partition], self._router.batch_records
        while queue:
            waiting = queue[0] if len(queue) == 1 else np.concatenate(queue)
            queue[:] = [waiting[most:]] if len(waiting) > most else []
            await self._send(partition, waiting[:most])
        del self._queues[partition]

    async def _send(self, partition: Partition, sequences: Integers) -> None:
        listed = sequences.tolist()
        values = self._payloads.values(self._index, listed)
        try:
            await self._producer.send(partition, self._router.keys(listed), values)
        except ClientError as error:
            self._meter.errors[str(error)] += 1
        else:
            self._meter.acknowledged(self._schedule.numbers(self._index, sequences), self._clock())
        self._room += len(sequences)
        self._has_room.set()
