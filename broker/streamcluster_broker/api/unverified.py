"""Holds a transaction's first batches for a partition until its coordinator has answered."""

from collections.abc import Callable

from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.verifier import Verifier
from streamcluster_wire.batch import BatchInfo, read_header
from streamcluster_wire.errors import BatchError, ErrorCode

MAX_HELD_BYTES = 64 << 20
# Versions of Produce.
FIRST_ABORTABLE_VERSION = 11
FIRST_ADDING_VERSION = 12

# Gets a copy of the batch, and the offset at which it was verified or the reason to refuse it.
Released = Callable[[memoryview, int | BatchError], None]


class UnverifiedBatches:
    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._bytes = 0

    def header_if_unverified(self, leader: Leader, batch: memoryview) -> BatchInfo | None:
        """None also for a batch that the leader will refuse anyway."""
        try:
            info = read_header(batch)
        except BatchError:
            return None
        if not info.is_transactional or info.is_control or info.producer_id < 0:
            return None
        must_ask = self._verifier.must_ask(leader, info.producer_id, info.producer_epoch)
        return info if must_ask else None

    def hold(
        self,
        leader: Leader,
        transactional_id: str,
        version: int,
        batch: memoryview,
        info: BatchInfo,
        released: Released,
    ) -> None:
        """One producer's batches for one partition are released in the order in which they came."""
        if self._bytes >= MAX_HELD_BYTES:
            reason = f"{MAX_HELD_BYTES} bytes of batches are waiting for their coordinators"
            released(batch, BatchError(ErrorCode.NOT_ENOUGH_REPLICAS, reason))
            return
        copy, adds = memoryview(bytearray(batch)), version >= FIRST_ADDING_VERSION
        self._bytes += len(copy)

        def verified(error: ErrorCode, verified_at: int) -> None:
            self._bytes -= len(copy)
            if error:
                released(copy, _refusal(error, version))
            elif adds and info.base_sequence > 0 and info.producer_id not in leader.log.producers:
                # Each transaction has an epoch of its own, and so starts its sequence afresh.
                reason = f"a transaction begins at sequence 0, not {info.base_sequence}"
                released(copy, BatchError(ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, reason))
            else:
                released(copy, verified_at)

        self._verifier.verify(
            leader, transactional_id, info.producer_id, info.producer_epoch, adds, verified
        )


def _refusal(error: ErrorCode, version: int) -> BatchError:
    """In terms that a client of this version acts on."""
    is_busy = error == ErrorCode.CONCURRENT_TRANSACTIONS and version < FIRST_ADDING_VERSION
    if is_busy or error == ErrorCode.COORDINATOR_NOT_AVAILABLE:
        reason = f"the coordinator could not confirm the transaction: {error.name}"
        return BatchError(ErrorCode.NOT_ENOUGH_REPLICAS, reason)
    if error == ErrorCode.TRANSACTION_ABORTABLE and version < FIRST_ABORTABLE_VERSION:
        error = ErrorCode.INVALID_TXN_STATE
    if error == ErrorCode.INVALID_TXN_STATE:
        return BatchError(error, "the partition was not added to the transaction")
    return BatchError(error, "")
