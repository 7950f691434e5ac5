"""Has a damaged replica mended from a peer, without ever destroying the best copy that is left.

The replica first disowns itself by a swap, which takes it out of the safe sets and starts a new
leader epoch, so nothing that it acknowledged counts any more. Only then, and only under another
leader, is its log cut at the damage; ordinary replication brings the rest back.
"""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from streamcluster_broker.metadata.partition_changes import DisownReplica
from streamcluster_broker.metadata.state import NO_NODE

if TYPE_CHECKING:
    from streamcluster_broker.metadata.draft import Outcome
    from streamcluster_broker.replication.replica import Replica
    from streamcluster_broker.storage.log import Log

logger = logging.getLogger(__name__)


class Mender:
    def __init__(self, replica: Replica, log: Log, existed_before: bool) -> None:
        self._replica = replica
        self._log = log
        # The log is shorter than the metadata believes. Leading with it would cut the others.
        self.is_short = (
            log.lost_tail or (log.is_new and existed_before)
        ) and self._counts_as_safe()
        self._asking = False
        # Disowned, and has not led or followed since.
        self._disowned = False
        if self.is_short:
            logger.error("flushed records are missing from the log", extra=replica.fields)
        else:
            log.accept_lost_tail()

    @property
    def forbids_role(self) -> bool:
        return self.is_short or self._asking

    def review(self) -> None:
        """To be called whenever the damage or the partition may have changed."""
        if self._asking or self._replica.is_closed:
            return
        if self.is_short or (self._is_damaged() and not self._disowned and self._can_be_spared()):
            self._asking = True
            host = self._replica.host
            host.propose(DisownReplica(*self._replica.change_key(), host.node_id), self._answered)

    def take_cut(self, will_lead: bool) -> int | None:
        """Where to cut the log before taking a role, if at all."""
        disowned, self._disowned = self._disowned, False
        return self._log.damaged_at if disowned and not will_lead else None

    def _answered(self, outcome: Outcome) -> None:
        self._asking = False
        if not outcome.error:
            fields = {**self._replica.fields, "damaged_at": self._log.damaged_at}
            logger.warning("the replica is damaged and no longer counts as in sync", extra=fields)
            self.is_short, self._disowned = False, True
            self._log.accept_lost_tail()
        self._replica.host.runtime.call_soon(self._replica.take_role)

    def _is_damaged(self) -> bool:
        return self._log.damaged_at is not None and not self._log.truncations

    def _counts_as_safe(self) -> bool:
        partition = self._replica.partition
        return self._replica.host.node_id in partition.isr + partition.eligible

    def _can_be_spared(self) -> bool:
        partition, host = self._replica.partition, self._replica.host
        safe = partition.isr + partition.eligible
        others = any(node != host.node_id and host.state.is_live(node) for node in safe)
        return others and partition.leader != NO_NODE
