"""Steady load from a real client (librdkafka), recorded for the history checker."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Self

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition

from tests.harness.cluster import PATIENCE_SECONDS, wait_until
from tests.harness.history import History

TAG_BYTES = 12


class Load:
    """Writes to every partition, and reads along, from entering the block until `check`."""

    def __init__(
        self,
        bootstrap: str,
        topic: str,
        partitions: int,
        *,
        rate: int = 2000,
        record_bytes: int = 200,
        tick_seconds: float = 0.01,
        producer_config: dict | None = None,
        client_config: dict | None = None,
    ) -> None:
        self.history = History()
        self.topic = topic
        self.errors: list[str] = []
        self._partitions = partitions
        self._tick_seconds = tick_seconds
        self._per_tick = max(round(rate * tick_seconds), 1)
        self._record_bytes = record_bytes
        self._common = {
            "bootstrap.servers": bootstrap,
            "log_level": 0,
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 500,
            "retry.backoff.max.ms": 300,
            # Nothing else tells a client that a leader which has fallen silent was replaced.
            "topic.metadata.refresh.interval.ms": 1000,
            "socket.timeout.ms": 3000,
            "socket.connection.setup.timeout.ms": 1000,
            **(client_config or {}),
        }
        self._producer = Producer(
            {**self._common, "enable.idempotence": True, **(producer_config or {})}
        )
        self._stop_writing, self._stop_reading = threading.Event(), threading.Event()
        self._threads = ThreadPoolExecutor(2)
        self._jobs: list[Future[None]] = []
        # By partition: the newest send that is acknowledged, and when the last answer came.
        self._newest = [-1] * partitions
        self._answered_at = [time.monotonic()] * partitions
        self._sent = -1
        self.longest_gap = 0.0

    def __enter__(self) -> Self:
        self._jobs = [self._threads.submit(job) for job in (self._write, self._read_along)]
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.abandon()
        finally:
            # Or it would go on dialling these addresses, which the next cluster may have.
            self._producer.close()

    def wait_for_progress(
        self, records: int = 200, partitions: Iterable[int] | None = None
    ) -> None:
        """Until every partition has acknowledged a record sent that many records from now."""
        goal = self._sent + records
        awaited = list(range(self._partitions) if partitions is None else partitions)
        self._wait_until(
            lambda: all(self._newest[partition] > goal for partition in awaited),
            f"acknowledgements on partitions {awaited} of {self.topic}",
        )

    def check(self) -> None:
        """Stop, read everything afresh, and fail on any anomaly or failed send."""
        anomalies = self.finish()
        assert not anomalies, f"{len(anomalies)} anomalies, first: {anomalies[:5]}"
        assert not self.errors, f"{len(self.errors)} errors, first: {self.errors[:5]}"
        assert self.history.acknowledged

    def finish(self) -> list[str]:
        """Stop writing, await every answer, read everything afresh, and return the anomalies."""
        self._stop_writing.set()
        self._jobs[0].result()
        assert self._producer.flush(PATIENCE_SECONDS) == 0, "some sends were never answered"
        ends = dict.fromkeys(range(self._partitions), 0)
        for partition, offset in self.history.acknowledged.values():
            ends[partition] = max(ends[partition], offset + 1)
        if not self._stop_reading.is_set():
            try:
                self._wait_until(lambda: self.errors or self._has_read(ends), "the live reader")
            except AssertionError as stall:
                self.errors.append(str(stall))
        self.abandon()
        self.read_afresh(ends)
        return self.history.anomalies("final")

    def abandon(self) -> None:
        """Stop as a client that dies does: what is unanswered is never sent again."""
        self._stop_writing.set()
        self._stop_reading.set()
        self._threads.shutdown()
        self._producer.purge()
        self._producer.flush(0)
        for job in self._jobs:
            job.result()

    def read_afresh(self, ends: dict[int, int], reader: str = "final") -> None:
        """Read to the end of each partition, and to at least `ends`."""
        consumer = self._consumer({"enable.partition.eof": True})
        reached: dict[int, int] = {}
        deadline = time.monotonic() + PATIENCE_SECONDS
        # A new leader shows its last records only once they are committed again.
        while time.monotonic() < deadline and any(reached.get(p, -1) < ends[p] for p in ends):
            reached |= self._poll(consumer, reader)
        consumer.close()

    def _has_read(self, ends: dict[int, int]) -> bool:
        reads = {partition: self.history.reads["live", partition] for partition in ends}
        return all(reads[p] and reads[p][-1][0] >= end - 1 for p, end in ends.items() if end)

    def _wait_until(self, condition: Callable[[], object], what: str) -> None:
        def holds() -> object:
            for job in self._jobs:
                if job.done():
                    job.result()
            return condition()

        wait_until(holds, what)

    def _value(self, tag: bytes) -> bytes:
        return tag.ljust(self._record_bytes, b".")

    def _write(self) -> None:
        numbers = itertools.count()
        while not self._stop_writing.wait(self._tick_seconds):
            for number in itertools.islice(numbers, self._per_tick):
                tag = b"%0*d" % (TAG_BYTES, number)
                try:
                    self._producer.produce(
                        self.topic,
                        self._value(tag),
                        partition=number % self._partitions,
                        on_delivery=partial(self._delivered, tag),
                    )
                except BufferError:
                    self.history.failed.add(tag)
                else:
                    self.history.unknown.add(tag)
                self._sent = number
            self._producer.poll(0)

    def _delivered(self, tag: bytes, error, message) -> None:
        if error:
            if error.code() not in (KafkaError._PURGE_QUEUE, KafkaError._PURGE_INFLIGHT):
                self.errors.append(f"a send failed: {error}")
            return
        self._acknowledged(tag, message.partition(), message.offset())

    def _acknowledged(self, tag: bytes, partition: int, offset: int | None) -> None:
        now = time.monotonic()
        self.history.unknown.remove(tag)
        if offset is None:
            self.history.implied.add(tag)
        else:
            self.history.acknowledged[tag] = partition, offset
        self._newest[partition] = int(tag)
        if not self._stop_writing.is_set():
            self.longest_gap = max(self.longest_gap, now - self._answered_at[partition])
        self._answered_at[partition] = now

    def _consumer(self, config: dict) -> Consumer:
        consumer = Consumer(
            {
                **self._common,
                "group.id": "unused",
                "enable.auto.commit": False,
                "auto.offset.reset": "error",
                "check.crcs": True,
                "fetch.queue.backoff.ms": 10,
                "fetch.wait.max.ms": 100,
                "fetch.error.backoff.ms": 100,
                **config,
            }
        )
        partitions = range(self._partitions)
        consumer.assign([TopicPartition(self.topic, p, OFFSET_BEGINNING) for p in partitions])
        return consumer

    def _read_along(self) -> None:
        consumer = self._consumer({})
        try:
            while not self._stop_reading.is_set():
                self._poll(consumer, "live")
        finally:
            consumer.close()

    def _note_read(self, reader: str, partition: int, offset: int, value: bytes) -> None:
        # A value that was altered anywhere is one that nobody sent.
        tag = value[:TAG_BYTES] if value == self._value(value[:TAG_BYTES]) else value
        self.history.read(reader, partition, offset, tag)

    def _poll(self, consumer: Consumer, reader: str) -> dict[int, int]:
        """Returns the offset of each partition end that was met."""
        ends = {}
        for message in consumer.consume(5000, 0.05):
            error = message.error()
            if not error:
                self._note_read(reader, message.partition(), message.offset(), message.value())
            elif error.code() == KafkaError._PARTITION_EOF:
                ends[message.partition()] = message.offset()
            else:
                self.errors.append(f"the {reader} reader: {error}")
        return ends
