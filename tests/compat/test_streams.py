"""Kafka Streams with a state store and `exactly_once_v2`, while brokers are killed."""

import re
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from tests.compat import builds
from tests.compat.inspection import read_all, settings_for
from tests.compat.programs import Service
from tests.compat.target import CONFIG
from tests.harness.cluster import PATIENCE_SECONDS, LocalCluster

pytestmark = [pytest.mark.long, pytest.mark.timeout(900)]

PARTITIONS = 4
WORDS = 37
PROGRESS = 300


@contextmanager
def writing_words(bootstrap):
    """Gives a count of each word that has been acknowledged."""
    written, errors, stop = Counter(), [], threading.Event()

    def acknowledged(error, message):
        if error:
            errors.append(error)
        written[message.value().decode()] += 1

    def write():
        producer = Producer({**settings_for(bootstrap), "enable.idempotence": True})
        for number in count():
            if stop.wait(0.005):
                break
            word, partition = f"word-{number % WORDS}", number % PARTITIONS
            producer.produce("words", word, partition=partition, on_delivery=acknowledged)
            producer.poll(0)
        assert producer.flush(PATIENCE_SECONDS) == 0

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            yield written
        finally:
            stop.set()
        writing.result()
    assert errors == []


class Counts:
    """Follows the committed output, and fails at the first count that repeats or skips."""

    def __init__(self, consumer):
        self.latest = Counter()
        self._consumer = consumer
        consumer.assign([TopicPartition("counts", index, 0) for index in range(PARTITIONS)])

    def read(self):
        for message in self._consumer.consume(10_000, 0.1):
            assert message.error() is None
            word = message.key().decode()
            self.latest[word] += 1
            assert int(message.value()) == self.latest[word], word
        return self.latest

    def catch_up(self, application, written, what):
        """Wait until every word has been counted beyond what had been written by now."""
        goal = {word: total + PROGRESS // WORDS for word, total in dict(written).items()}
        application.wait_until(lambda: self.read() > Counter(goal), f"counting {what}")


@pytest.mark.usefixtures("streamcluster_only")
def test_counts_are_exact_while_brokers_and_the_application_are_killed(tmp_path):
    def application(name):
        state = tmp_path / f"{name}-state"
        command = builds.java("WordCounts", bootstrap, str(state), bundle=builds.STREAMS)
        return Service(command, tmp_path / f"{name}.log")

    with LocalCluster(tmp_path, shards=2, config=CONFIG) as cluster:
        bootstrap = cluster.start_all().bootstrap
        cluster.create_topic("words", PARTITIONS)
        cluster.create_topic("counts", PARTITIONS)
        settings = {**settings_for(bootstrap), "group.id": "test", "enable.auto.commit": False}
        with Consumer(settings) as consumer, ExitStack() as applications:
            counts = Counts(consumer)
            with writing_words(bootstrap) as written:
                first = applications.enter_context(application("first"))
                counts.catch_up(first, written, "at first")
                for broker in [0, 1, 2, 1, 0, 2]:
                    cluster.kill(broker)
                    counts.catch_up(first, written, f"without broker {broker}")
                    cluster.start_all().wait_in_sync()

                # Its successor has an empty disk, and one broker dies as it starts.
                first.kill()
                counted = counts.read().total()
                second = applications.enter_context(application("second"))
                cluster.kill(0)
                counts.catch_up(second, written, "after the restore")
                cluster.start_all()
            second.wait_until(lambda: counts.read() >= written, "the last counts")

            assert counts.latest == written
            assert sum(map(int, re.findall(r"restored (\d+) records", second.output))) >= counted
            shuffled = TopicPartition("word-counts-store-repartition", 0)
            purged, _ = consumer.get_watermark_offsets(shuffled, PATIENCE_SECONDS)
            assert purged > 0

        changes = read_all(bootstrap, "word-counts-store-changelog")
        stored = {m.key().decode(): int.from_bytes(m.value()) for each in changes for m in each}
        assert stored == written
