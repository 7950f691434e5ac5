"""`python -m tools.scale.stall_load BOOTSTRAP TOPIC PARTITIONS PAUSE`: a steady load on librdkafka.

A producer sends a record to every partition each PAUSE seconds. Two groups read along: one commits
in the background, and one waits for a commit after every poll. All other settings are the defaults,
but for idempotence, which Java has on.

Each line of input is answered, once all three have got past that moment in every partition, with
the longest that each has seen a record after it was due. A failed send or commit ends the process.
"""

import os
import struct
import sys
import threading
import time
from typing import NoReturn

from confluent_kafka import Consumer, KafkaError, Message, Producer

_STAMP = struct.Struct(">d92x")


class Delays:
    def __init__(self, partitions: int) -> None:
        self._lock = threading.Lock()
        self._longest = 0.0
        self.newest = [0.0] * partitions

    def note(self, error: KafkaError | None, message: Message) -> None:
        if error:
            _fail(error)
        (due,) = _STAMP.unpack(message.value() or b"")
        with self._lock:
            self._longest = max(self._longest, time.monotonic() - due)
            self.newest[message.partition() or 0] = due

    def take_after(self, moment: float) -> float:
        while min(self.newest) <= moment:
            time.sleep(0.005)
        with self._lock:
            longest, self._longest = self._longest, 0.0
        return longest


def produce(bootstrap: str, topic: str, pause: float, delays: Delays) -> None:
    producer = Producer({"bootstrap.servers": bootstrap, "enable.idempotence": True})
    due = time.monotonic()
    while True:
        for partition in range(len(delays.newest)):
            producer.produce(topic, _STAMP.pack(due), partition=partition, on_delivery=delays.note)
        due += pause
        producer.poll(0)
        while (rest := due - time.monotonic()) > 0.001:
            producer.poll(rest)


def consume(bootstrap: str, topic: str, awaits_commits: bool, delays: Delays) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": bootstrap,
            "group.id": f"{topic}-{awaits_commits}",
            "enable.auto.commit": not awaits_commits,
        }
    )
    consumer.subscribe([topic])
    while True:
        messages = consumer.consume(10_000, 0.02)
        for message in messages:
            delays.note(message.error(), message)
        if awaits_commits and messages:
            consumer.commit(asynchronous=False)


def _fail(error: object) -> NoReturn:
    print(error, file=sys.stderr, flush=True)
    os._exit(1)


def main(bootstrap: str, topic: str, partitions: str, pause: str) -> None:
    threading.excepthook = lambda failure: _fail(failure.exc_value)
    acknowledged, read, committed = all_delays = [Delays(int(partitions)) for _ in range(3)]
    for job, arguments in (
        (produce, (float(pause), acknowledged)),
        (consume, (False, read)),
        (consume, (True, committed)),
    ):
        threading.Thread(target=job, args=(bootstrap, topic, *arguments)).start()
    for _ in sys.stdin:
        moment = time.monotonic()
        print(*(delays.take_after(moment) for delays in all_delays), flush=True)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
