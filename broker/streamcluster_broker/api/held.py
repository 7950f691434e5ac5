"""Bounds the memory of large requests that have been decoded and are not yet answered."""

from collections.abc import Callable
from typing import Protocol

from streamcluster_wire.message import Message
from streamcluster_wire.messages.commits import OffsetCommitRequest, TxnOffsetCommitRequest
from streamcluster_wire.messages.groups import JoinGroupRequest, SyncGroupRequest
from streamcluster_wire.messages.produce import ProduceRequest
from streamcluster_wire.primitives import MAX_REQUEST_ITEMS

MAX_HELD_BYTES = 64 << 20
# A request that weighs no more is not counted.
LIGHT_BYTES = 16 << 10
# The coordinator has a budget of its own for these.
GROUP_DATA = (JoinGroupRequest, SyncGroupRequest, OffsetCommitRequest, TxnOffsetCommitRequest)

_BYTES_PER_ITEM = 320
_BYTES_PER_WIRE_BYTE = 12


class Held(Protocol):
    def early_answer(self) -> Callable[[], None] | None:
        """What would answer it now, if that is harmless."""


def weigh(request: Message, size: int) -> int:
    """About how much memory a request of `size` bytes takes while it waits."""
    if isinstance(request, ProduceRequest):
        weight = 0
        for topic in request.topic_data:
            weight += len(topic.name) + _BYTES_PER_ITEM * (1 + len(topic.partition_data))
        return weight
    if isinstance(request, GROUP_DATA):
        return 0
    return min(_BYTES_PER_WIRE_BYTE * size, size + _BYTES_PER_ITEM * MAX_REQUEST_ITEMS)


class HeldRequests:
    def __init__(self) -> None:
        self._weights: dict[Held, int] = {}
        self.used = 0

    def admit(self, request: Held, weight: int) -> bool:
        """Each request must leave room for lighter ones, so the heaviest are refused first."""
        excess = self.used + weight + min(8 * weight, MAX_HELD_BYTES // 4) - MAX_HELD_BYTES
        if excess > 0 and self._answer_heaviest(excess + MAX_HELD_BYTES // 8) < excess:
            return False
        self._weights[request] = weight
        self.used += weight
        return True

    def release(self, request: Held) -> None:
        self.used -= self._weights.pop(request, 0)

    def _answer_heaviest(self, wanted: int) -> int:
        freed = 0
        for request, weight in sorted(self._weights.items(), key=lambda entry: -entry[1]):
            if freed >= wanted:
                break
            if answer := request.early_answer():
                answer()
                freed += weight
        return freed
