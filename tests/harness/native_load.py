"""The same load from the columnar client on the native protocol.

The last read is still librdkafka's, so the history also shows that both protocols see one log.
"""

import asyncio
import itertools
from functools import partial

from streamcluster_client import Consumer, KafkaError, Partition, Producer
from tests.harness.cluster import PATIENCE_SECONDS
from tests.harness.load import TAG_BYTES, Load

# Longer than any fault, so that only a ping, a hint or fresh metadata can free a stuck stream.
SETTINGS = {"protocol": "native", "request_timeout": 200}


class NativeLoad(Load):
    def _write(self) -> None:
        asyncio.run(self._produce())

    def _read_along(self) -> None:
        asyncio.run(self._consume())

    async def _produce(self) -> None:
        # A batch holds a few records, so that several are in flight on each partition.
        pace = {"linger": 0, "batch_size": 3 * self._record_bytes, "delivery_timeout": 300}
        producer = Producer(self._common["bootstrap.servers"], **SETTINGS, **pace)
        try:
            await producer.start()
            await producer.partitions(self.topic)
            numbers = itertools.count()
            while not self._stop_writing.is_set():
                for number in itertools.islice(numbers, self._per_tick):
                    self._send(producer, number)
                await asyncio.sleep(self._tick_seconds)
            async with asyncio.timeout(PATIENCE_SECONDS):
                while producer.buffered and not self._stop_reading.is_set():  # noqa: ASYNC110
                    await asyncio.sleep(0.01)
        finally:
            await producer.close(flush=False)

    def _send(self, producer: Producer, number: int) -> None:
        tag, partition = b"%0*d" % (TAG_BYTES, number), number % self._partitions
        try:
            delivery = producer.send_nowait(self.topic, [self._value(tag)], partition=partition)
        except KafkaError:
            self.history.failed.add(tag)
        else:
            self.history.unknown.add(tag)
            delivery.add_done_callback(partial(self._settled, tag, partition))
        self._sent = number

    def _settled(self, tag: bytes, partition: int, delivery: asyncio.Future) -> None:
        if (error := delivery.exception()) is None:
            offset = int(delivery.result().offsets[0])
            self._acknowledged(tag, partition, offset if offset >= 0 else None)
        elif error.name != "Closed":
            self.errors.append(f"a send failed: {error}")

    async def _consume(self) -> None:
        async with Consumer(self._common["bootstrap.servers"], **SETTINGS) as consumer:
            consumer.assign({Partition(self.topic, n): 0 for n in range(self._partitions)})
            while not self._stop_reading.is_set():
                try:
                    fetched = await consumer.poll(0.05)
                except KafkaError as error:
                    self.errors.append(f"the live reader: {error}")
                    continue
                for each in fetched:
                    for offset, value in zip(each.offsets.tolist(), each.values, strict=True):
                        self._note_read("live", each.partition.number, offset, value)
