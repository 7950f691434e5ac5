"""Holds a write that meets a handover, so that its refusal can name the new leader.

Refused at once, a client would learn nothing, and wait twice as long before each further try.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from streamcluster_broker.runtime import Timer
from streamcluster_wire.errors import ErrorCode

if TYPE_CHECKING:
    from streamcluster_broker.replication.leader import Leader

# Replies keep their order, so this also holds up the connection's other partitions.
HOLD_SECONDS = 0.5


def refuse_after_handover(leader: Leader, settle: Callable[[int], None]) -> None:
    def refuse() -> None:
        timer.cancel()
        leader.watchers.pop(look, None)
        settle(ErrorCode.NOT_LEADER_OR_FOLLOWER)

    def look() -> None:
        if leader.active and not leader.accepts_writes:
            leader.watchers[look] = None
        else:
            refuse()

    timer: Timer = leader.host.runtime.call_later(HOLD_SECONDS, refuse)
    look()
