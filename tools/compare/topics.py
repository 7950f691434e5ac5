"""A round's topic: made with the same settings on either side, watched, and removed."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from tools.compare.errors import CompareError
from tools.compare.sides import Side

_TIMEOUT = 120
_LEFT_OVER_BYTES = 32 << 20
_numbers = itertools.count(1)


def wait_until(is_done: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + _TIMEOUT
    while not is_done():
        if time.monotonic() > deadline:
            raise CompareError(f"waited {_TIMEOUT} s for {what}")
        time.sleep(0.1)


def _admin(side: Side) -> AdminClient:
    return AdminClient({"bootstrap.servers": side.bootstrap, "log_level": 0})


def wait_until_serving(side: Side) -> None:
    admin = _admin(side)

    def is_whole() -> bool:
        side.cpu_seconds()  # raises, with its log, if a broker has exited
        with contextlib.suppress(KafkaException):
            return len(admin.list_topics(timeout=2).brokers) == len(side.pids)
        return False

    wait_until(is_whole, f"the brokers of {side.name} to start")


@dataclass(frozen=True)
class Topic:
    name: str
    partitions: int
    replicas: int
    admin: AdminClient

    def leaders_if_in_sync(self) -> list[int] | None:
        """Each partition's leader, or None if any replica is out of sync."""
        partitions = self.admin.list_topics(self.name, timeout=_TIMEOUT).topics.get(self.name)
        states = [each for _, each in sorted(partitions.partitions.items())] if partitions else []
        in_sync = [each.leader for each in states if len(each.isrs) == self.replicas]
        return in_sync if len(in_sync) == self.partitions and min(in_sync) >= 0 else None

    def wait_until_in_sync(self) -> None:
        wait_until(lambda: self.leaders_if_in_sync() is not None, f"{self.name} to be in sync")

    def replicated_records(self) -> int:
        """The sum of the high watermarks: while the ISR is whole, what every replica holds."""
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        wanted = {TopicPartition(self.name, n): latest for n in range(self.partitions)}
        answers = self.admin.list_offsets(wanted, request_timeout=_TIMEOUT)
        return sum(answer.result().offset for answer in answers.values() if not answer.exception())


def create_topic(
    side: Side, partitions: int, more_config: Mapping[str, str] | None = None
) -> Topic:
    topic = Topic(f"compare-{next(_numbers)}", partitions, len(side.pids), _admin(side))
    config = {"min.insync.replicas": str(min(topic.replicas, 2)), **(more_config or {})}
    request = NewTopic(topic.name, partitions, topic.replicas, config=config)
    topic.admin.create_topics([request])[topic.name].result()
    topic.wait_until_in_sync()
    return topic


@contextlib.contextmanager
def fresh_topic(
    side: Side, partitions: int, more_config: Mapping[str, str] | None = None
) -> Iterator[Topic]:
    disk_before = side.disk_bytes()
    topic = create_topic(side, partitions, more_config)
    yield topic
    topic.admin.delete_topics([topic.name])[topic.name].result()
    wait_until(
        lambda: side.disk_bytes() < disk_before + _LEFT_OVER_BYTES,
        f"{side.name} to remove the files of {topic.name}",
    )
