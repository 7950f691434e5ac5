"""What the keeping of offsets asks of a group, whatever protocol it speaks."""

from collections.abc import Collection
from typing import Protocol

from msgspec import Struct

from streamcluster_wire.errors import ErrorCode


class Commit(Struct, frozen=True, kw_only=True, gc=False):
    """Who commits offsets, and for which topics and partitions."""

    member_id: str
    instance_id: str | None
    # The generation or member epoch. Negative from a client that is no member.
    epoch: int
    transactional: bool
    # Of the OffsetCommit or TxnOffsetCommit request.
    version: int
    places: Collection[tuple[str, int]]


class Group(Protocol):
    id: str

    @property
    def empty_since_ms(self) -> int | None:
        """None while it has members, and 0 if its offsets age from their commits alone."""

    @property
    def is_unused(self) -> bool:
        """Whether it may be deleted once it has no offsets."""

    def subscribed_topics(self) -> Collection[str] | None:
        """The topics whose offsets may not be deleted. None stands for all."""

    def topics_in_use(self) -> Collection[str] | None:
        """The topics whose offsets do not expire. None stands for all."""

    def check_commit(self, commit: Commit) -> ErrorCode: ...

    def check_fetch(self, member_id: str | None, epoch: int, /) -> ErrorCode: ...

    def check_offset_delete(self) -> ErrorCode: ...
