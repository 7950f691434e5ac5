"""A leader's handover to the preferred replica, or to the one that a move is to end with."""

from __future__ import annotations

from typing import TYPE_CHECKING

from streamcluster_broker.metadata.moves import heir_of
from streamcluster_broker.metadata.partition_changes import TransferLeader
from streamcluster_broker.metadata.state import NO_NODE, broker_of

if TYPE_CHECKING:
    from streamcluster_broker.metadata.draft import Outcome
    from streamcluster_broker.replication.leader import Leader
    from streamcluster_broker.replication.replica import Replica

# How long the preferred leader must have been in sync before it gets its partition back.
PREFERRED_SETTLE_SECONDS = 2.0
# In a handover, the longest that writes are refused while followers catch up, and while the store
# is awaited; and the pause before another is tried.
HANDOVER_SECONDS = 0.5
HANDOVER_SWAP_SECONDS = 3.0
HANDOVER_RETRY_SECONDS = 10.0


class HandBack:
    def __init__(self, leader: Leader, replica: Replica) -> None:
        self._leader = leader
        self._replica = replica
        self._host = replica.host
        self._heir_since: float | None = None
        self._retry_at = float("-inf")
        self._resume_at: float | None = None

    @property
    def has_heir(self) -> bool:
        return self._heir_since is not None

    def consider(self, now: float) -> None:
        if self._host.draining:
            return
        if self._resume_at is not None and now >= self._resume_at:
            self._leader.accepts_writes, self._resume_at = True, None
        heir, delay = self._heir()
        if heir == NO_NODE or not self._leader.is_feeding(heir):
            self._heir_since = None
            return
        if self._heir_since is None:
            self._heir_since = now
        is_due = now >= max(self._heir_since + delay, self._retry_at)
        if (
            is_due
            and broker_of(heir) not in self._host.unreached
            and self._host.can_commit_changes()
        ):
            self._retry_at = now + HANDOVER_RETRY_SECONDS
            self._resume_at = now + HANDOVER_SECONDS
            self._leader.drain(self._drained)

    def _heir(self) -> tuple[int, float]:
        """Who should lead in our place, and for how long that must have been so."""
        partition = self._replica.partition
        if partition.target or partition.handing_back:
            return heir_of(partition, self._replica.topic.required_isr(partition)), 0
        preferred = partition.replicas[0]
        is_ready = preferred != partition.leader and preferred in partition.isr
        if is_ready and self._host.config.auto_leader_rebalance_enable:
            return preferred, PREFERRED_SETTLE_SECONDS
        return NO_NODE, 0

    def _drained(self, error: int) -> None:
        heir, _ = self._heir()
        if not error and not self._leader.accepts_writes and heir != NO_NODE:
            self._resume_at = self._host.runtime.now() + HANDOVER_SWAP_SECONDS
            self._host.propose(TransferLeader(*self._replica.change_key(), heir), self._answered)

    def _answered(self, _outcome: Outcome) -> None:
        # Had it succeeded, this leader would have resigned by now.
        self._resume_at = self._host.runtime.now()
