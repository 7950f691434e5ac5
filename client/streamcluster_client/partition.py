"""A partition's name, and the grouping by topic that requests want."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}-{self.number}"


def by_topic(items: Iterable[tuple[Partition, T]]) -> Iterable[tuple[str, list[T]]]:
    topics: dict[str, list[T]] = {}
    for partition, item in items:
        topics.setdefault(partition.topic, []).append(item)
    return topics.items()
