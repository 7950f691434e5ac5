# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
"""One partition's batches in order, and their sequence numbers. It does no I/O.

A batch keeps its sequence through every retry, so the broker knows a second copy. A batch that is
given up leaves a gap, and the broker refuses the next as out of order. That proves the rest
unwritten, so they start again at 0 under a higher epoch, which also fences any copy still on its
way (KIP-360). Brokers keep epochs by partition, so no other lane has to know.
"""

from __future__ import annotations

from collections import deque

from streamcluster_client.delivery import Batch
from streamcluster_client.errors import KafkaError
from streamcluster_client.metadata import NO_NODE
from streamcluster_client.partition import Partition

NO_PRODUCER = -1
_LAST_EPOCH = 2**15 - 1
_SEQUENCE_MASK = 2**31 - 1


class Lane:
    def __init__(self, partition: Partition, is_idempotent: bool) -> None:
        self.partition = partition
        self.waiting: deque[Batch] = deque()
        self.flying: deque[Batch] = deque()
        # Came back to be sent again. They rejoin `waiting` when nothing is in flight.
        self.returned: list[Batch] = []
        self.leader = NO_NODE
        self.flying_to = NO_NODE
        self.is_resting = False
        self.last_error: KafkaError | None = None
        # The next batch will probably be as large.
        self.last_size = 0
        self.producer_id = NO_PRODUCER
        self.spent_producer_id = NO_PRODUCER
        self._is_idempotent = is_idempotent
        self._epoch = -1
        self._next_sequence = 0
        self._has_gap = False
        # A broker takes any sequence from a producer that it does not know, so a second batch
        # could overtake a refused first. Until one is acknowledged, they go one at a time.
        self._is_proven = not is_idempotent

    def lacks_identity(self) -> bool:
        return self._is_idempotent and self.producer_id == NO_PRODUCER

    def can_send(self) -> bool:
        if not self.waiting or self.is_resting or self.leader == NO_NODE:
            return False
        if self.flying:
            return self._is_proven and not self.returned and self.flying_to == self.leader
        return not self.lacks_identity()

    def identify(self, producer_id: int, epoch: int) -> None:
        self.producer_id, self._epoch = producer_id, epoch

    def launch(self) -> tuple[Batch, bytes | memoryview]:
        batch = self.waiting.popleft()
        self.flying.append(batch)
        self.flying_to = self.leader
        builder = batch.builder
        self.last_size = builder.size
        if self._is_idempotent and batch.sequence < 0:
            batch.sequence = self._next_sequence
            self._next_sequence = (batch.sequence + builder.count) & _SEQUENCE_MASK
        return batch, builder.seal(self.producer_id, self._epoch, batch.sequence)

    def acknowledged(self) -> None:
        """This and the next two tell what became of the oldest batch in flight."""
        self.flying.popleft()
        if self.returned or self._has_gap:
            self._regroup()
        else:
            self._is_proven, self.last_error = True, None

    def refused(self) -> None:
        self.flying.popleft()
        self._regroup()

    def bounced(self, error: KafkaError, is_out_of_sequence: bool) -> None:
        # Behind a batch that will be sent again, being out of sequence is only to be expected.
        if not self.returned:
            self.last_error = error
            self._has_gap = is_out_of_sequence
        self.returned.append(self.flying.popleft())
        self._regroup()

    def _regroup(self) -> None:
        self._is_proven = not self._is_idempotent
        if self.flying:
            return
        self.waiting.extendleft(each for each in reversed(self.returned) if not each.is_settled)
        self.returned.clear()
        if self._has_gap:
            self._has_gap, self._next_sequence = False, 0
            for batch in self.waiting:
                batch.sequence = -1
            if self._epoch < _LAST_EPOCH:
                self._epoch += 1
            else:
                self.spent_producer_id, self.producer_id = self.producer_id, NO_PRODUCER

    def unsettled(self) -> list[Batch]:
        batches = (*self.returned, *self.flying, *self.waiting)
        return [batch for batch in batches if not batch.is_settled]

    def take_expired(self, now: float) -> list[Batch]:
        """Those in flight stay in their places until their answers come."""
        sent = (*self.returned, *self.flying)
        expired = [batch for batch in sent if batch.deadline <= now and not batch.is_settled]
        while self.waiting and self.waiting[0].deadline <= now:
            expired.append(self.waiting.popleft())
        return expired
