"""What members of a classic group tell each other, and the range assignor."""

from collections.abc import Iterable, Mapping

from streamcluster_client.partition import Partition, by_topic
from streamcluster_wire.codec import decoder, encoder
from streamcluster_wire.message import Int16, Int32, Message

PROTOCOL_TYPE = "consumer"
ASSIGNOR = "range"


# Version 0 of each. Later versions only add fields at the end.
class _Subscription(Message):
    version: Int16 = 0
    topics: list[str] = []  # noqa: RUF012
    user_data: bytes | None = b""


class _Share(Message):
    topic: str = ""
    partitions: list[Int32] = []  # noqa: RUF012


class _Assignment(Message):
    version: Int16 = 0
    shares: list[_Share] = []  # noqa: RUF012
    user_data: bytes | None = b""


def write_subscription(topics: list[str]) -> bytes:
    return b"".join(encoder(_Subscription, 0)(_Subscription(topics=topics)))


def read_subscription(data: bytes) -> list[str]:
    return decoder(_Subscription, 0)(memoryview(data), 0).topics


def write_assignment(partitions: Iterable[Partition]) -> bytes:
    numbers = by_topic((partition, partition.number) for partition in partitions)
    shares = [_Share(topic=topic, partitions=each) for topic, each in numbers]
    return b"".join(encoder(_Assignment, 0)(_Assignment(shares=shares)))


def read_assignment(data: bytes) -> list[Partition]:
    shares = decoder(_Assignment, 0)(memoryview(data), 0).shares if data else []
    return [Partition(share.topic, number) for share in shares for number in share.partitions]


def assign_ranges(
    subscriptions: Mapping[str, list[str]], partition_counts: Mapping[str, int]
) -> dict[str, list[Partition]]:
    """Each topic is cut into runs for its readers, in the order of their ids."""
    assigned: dict[str, list[Partition]] = {member: [] for member in subscriptions}
    for topic, count in sorted(partition_counts.items()):
        readers = sorted(member for member, topics in subscriptions.items() if topic in topics)
        start = 0
        for rank, member in enumerate(readers):
            end = start + count // len(readers) + (rank < count % len(readers))
            assigned[member] += [Partition(topic, number) for number in range(start, end)]
            start = end
    return assigned
