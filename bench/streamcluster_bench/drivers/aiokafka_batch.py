"""aiokafka at its best, through its batch API: one future for each batch, not each record."""

import time
from collections import deque

from aiokafka.errors import KafkaError

from streamcluster_bench.drivers import patience
from streamcluster_bench.drivers.aiokafka import Aiokafka, RecordProducer, Send, error_name
from streamcluster_bench.drivers.base import Driver

_RECORD_OVERHEAD = 12


class _BatchProducer(RecordProducer):
    """A partition has one batch on its way. What arrives meanwhile makes up the next."""

    def _batching(self) -> dict[str, float]:
        # Room to spare: `_hand_over` sizes the batches.
        return {"max_batch_size": patience.largest_batch(self._plan)}

    async def _hand_over(self, partition: int, waiting: deque[Send]) -> None:
        batch = self._client.create_batch()
        timestamp = time.time_ns() // 1_000_000
        record_size = self._plan.record_size + _RECORD_OVERHEAD
        count = 0
        for send in waiting:
            if count and batch.size() + len(send.values) * record_size > self._plan.batch_size:
                break
            for key, value in send.records():
                batch.append(timestamp=timestamp, key=key, value=value)
            count += 1
        refusal = None
        if batch.closed():  # by a record that found no room
            refusal = "MessageSizeTooLargeError"
        else:
            batch.close()
            try:
                await (await self._client.send_batch(batch, self._topic, partition=partition))
            except (KafkaError, AssertionError) as error:
                refusal = error_name(error)
        for _ in range(count):
            waiting.popleft().done(refusal)


class _AiokafkaBatch(Aiokafka):
    lingers = False
    producer = _BatchProducer


DRIVER: Driver = _AiokafkaBatch()
