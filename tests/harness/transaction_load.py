"""Transactions from a real client (librdkafka), recorded for the history checker."""

import itertools
import time
from collections.abc import Callable
from functools import partial

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from tests.harness.cluster import PATIENCE_SECONDS
from tests.harness.load import TAG_BYTES, Load
from tests.harness.transaction_history import Transaction, TransactionHistory

ABORT_EVERY = 4
ATTEMPT_SECONDS = 5


class TransactionLoad(Load):
    """A tick is one transaction over every partition. The topic names its id and its group."""

    def __init__(self, bootstrap: str, topic: str, partitions: int, **pace) -> None:
        self._transactional = {
            "transactional.id": topic,
            "transaction.timeout.ms": 20_000,
            # If a group's coordinator leaves the metadata, librdkafka waits with the offsets until
            # some connection opens or closes, whatever the timeout.
            "connections.max.idle.ms": 2000,
        }
        super().__init__(bootstrap, topic, partitions, producer_config=self._transactional, **pace)
        self.history = TransactionHistory()
        self._numbers = itertools.count()

    def check(self) -> None:
        super().check()
        assert self.history.count(committed=True)
        assert self.history.count(committed=False)

    def finish(self) -> list[str]:
        """The last transaction commits, so a reader that reaches it was held up by no other."""
        self._stop_writing.set()
        self._jobs[0].result()
        return super().finish()

    def _write(self) -> None:
        group = Consumer({**self._common, "group.id": self.topic})
        try:
            self._start_afresh(group)
            for number in itertools.count(1):
                is_last = self._stop_writing.wait(self._tick_seconds)
                if self._stop_reading.is_set():
                    return
                if self._try(group, is_last or number % ABORT_EVERY > 0) and is_last:
                    self.history.position = self._fetch_position(group)
                    return
        finally:
            group.close()

    def _try(self, group: Consumer, commit: bool) -> bool:
        transaction = Transaction(self._position + 1)
        self.history.transactions.append(transaction)
        try:
            self._transact(transaction, group, commit)
        except KafkaException:
            # A new epoch ends whatever is open, and the offset then tells how.
            self._producer.purge()
            self._producer.close()
            self._producer = Producer({**self._common, **self._transactional})
            self._start_afresh(group)
            return False
        return True

    def _transact(self, transaction: Transaction, group: Consumer, commit: bool) -> None:
        producer, places = self._producer, {}

        def delivered(tag: bytes, error, message) -> None:
            if not error and message.offset() is not None:
                places[tag] = message.partition(), message.offset()

        producer.begin_transaction()
        for number in itertools.islice(self._numbers, max(self._per_tick, self._partitions)):
            tag = b"%0*d" % (TAG_BYTES, number)
            transaction.values.append(tag)
            producer.produce(
                self.topic,
                self._value(tag),
                partition=number % self._partitions,
                on_delivery=partial(delivered, tag),
            )
            self._sent = number
        offsets = [TopicPartition(self.topic, 0, transaction.position)]
        send = producer.send_offsets_to_transaction
        self._persist(partial(send, offsets, group.consumer_group_metadata()))
        # Or an abort would drop the records before they are sent.
        producer.flush(ATTEMPT_SECONDS)
        if not commit:
            self._persist(producer.abort_transaction)
            return
        transaction.committed = None
        self._persist(producer.commit_transaction)
        transaction.committed = True
        self._position = transaction.position
        self.history.acknowledged |= places
        self._newest = [self._sent] * self._partitions

    def _start_afresh(self, group: Consumer) -> None:
        self._persist(self._producer.init_transactions)
        self._position = self._fetch_position(group)

    def _fetch_position(self, group: Consumer) -> int:
        def fetch(seconds: float) -> int:
            (found,) = group.committed([TopicPartition(self.topic, 0)], seconds)
            if found.error:
                raise KafkaException(found.error)
            return max(found.offset, 0)

        return self._persist(fetch, on_any_error=True)

    def _persist(self, attempt: Callable, *, on_any_error: bool = False):
        deadline = time.monotonic() + 3 * PATIENCE_SECONDS
        while True:
            try:
                return attempt(ATTEMPT_SECONDS)
            except KafkaException as error:
                may_pass = on_any_error or error.args[0].retriable()
                if not may_pass or time.monotonic() > deadline or self._stop_reading.is_set():
                    raise
                time.sleep(0.05)
