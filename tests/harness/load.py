"""Steady load from a real client (librdkafka), recorded for the history checker."""

import itertools
import logging
import threading
import time
from functools import partial
from typing import Self

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition

from tests.harness.cluster import PATIENCE_SECONDS, wait_until
from tests.harness.history import History

TAG_BYTES = 12
_QUIET = logging.getLogger("librdkafka")
_QUIET.addHandler(logging.NullHandler())
_QUIET.propagate = False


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
        producer_config: dict | None = None,
    ) -> None:
        self.history = History()
        self._topic = topic
        self._partitions = partitions
        self._rate = rate
        self._record_bytes = record_bytes
        self._common = {
            "bootstrap.servers": bootstrap,
            "logger": _QUIET,
            "reconnect.backoff.max.ms": 500,
        }
        self._producer = Producer(
            {**self._common, "enable.idempotence": True, **(producer_config or {})}
        )
        self._errors: list[str] = []
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=job) for job in (self._write, self._read_along)]
        # By partition: the newest send that is acknowledged, and when the last answer came.
        self._newest = [-1] * partitions
        self._answered_at = [time.monotonic()] * partitions
        self._sent = -1
        self.longest_gap = 0.0

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._producer.purge()
        self._producer.flush(0)

    def wait_for_progress(self, records: int = 200) -> None:
        """Until every partition has acknowledged a record sent that many records from now."""
        goal = self._sent + records
        wait_until(lambda: min(self._newest) > goal, "acknowledgements on every partition")

    def check(self) -> None:
        """Stop, read everything afresh, and fail on any anomaly or failed send."""
        anomalies = self.finish()
        assert not anomalies, f"{len(anomalies)} anomalies, first: {anomalies[:5]}"
        assert not self._errors, f"{len(self._errors)} errors, first: {self._errors[:5]}"
        assert self.history.acknowledged

    def finish(self) -> list[str]:
        self._stop()
        assert self._producer.flush(PATIENCE_SECONDS) == 0, "some sends were never answered"
        consumer = self._consumer({"enable.partition.eof": True})
        ends: dict[int, int] = {}
        for partition, offset in self.history.acknowledged.values():
            ends[partition] = max(ends.get(partition, 0), offset + 1)
        reached: dict[int, int] = {}
        deadline = time.monotonic() + PATIENCE_SECONDS
        # A new leader shows its last records only once they are committed again.
        while time.monotonic() < deadline and any(reached.get(p, -1) < ends[p] for p in ends):
            reached |= self._poll(consumer, "final")
        consumer.close()
        return self.history.anomalies("final")

    def _stop(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _write(self) -> None:
        numbers = itertools.count()
        while not self._stopping.wait(0.01):
            for number in itertools.islice(numbers, max(self._rate // 100, 1)):
                tag = b"%0*d" % (TAG_BYTES, number)
                try:
                    self._producer.produce(
                        self._topic,
                        tag.ljust(self._record_bytes, b"."),
                        partition=number % self._partitions,
                        on_delivery=partial(self._delivered, tag),
                    )
                except BufferError:
                    self.history.failed.add(tag)
                self._sent = number
            self._producer.poll(0)

    def _delivered(self, tag: bytes, error, message) -> None:
        if error:
            self.history.unknown.add(tag)
            self._errors.append(f"a send failed: {error}")
            return
        partition, now = message.partition(), time.monotonic()
        self.history.acknowledged[tag] = partition, message.offset()
        self._newest[partition] = int(tag)
        if not self._stopping.is_set():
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
                **config,
            }
        )
        partitions = range(self._partitions)
        consumer.assign([TopicPartition(self._topic, p, OFFSET_BEGINNING) for p in partitions])
        return consumer

    def _read_along(self) -> None:
        consumer = self._consumer({})
        while not self._stopping.is_set():
            self._poll(consumer, "live")
        consumer.close()

    def _poll(self, consumer: Consumer, reader: str) -> dict[int, int]:
        """Returns the offset of each partition end that was met."""
        ends = {}
        for message in consumer.consume(5000, 0.05):
            error = message.error()
            if not error:
                tag = message.value()[:TAG_BYTES]
                self.history.read(reader, message.partition(), message.offset(), tag)
            elif error.code() == KafkaError._PARTITION_EOF:
                ends[message.partition()] = message.offset()
            else:
                self._errors.append(f"the {reader} reader: {error}")
        return ends
