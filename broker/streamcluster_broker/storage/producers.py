# cython: language_level=3, annotation_typing=False, infer_types=True
"""What a log remembers of its producers, to know a retry from a new batch and a zombie's."""

from typing import NamedTuple

from streamcluster_broker.storage.outcomes import OpenTransaction
from streamcluster_broker.storage.transactions import TransactionTable
from streamcluster_wire.batch import BatchInfo
from streamcluster_wire.errors import BatchError, ErrorCode

MAX_PRODUCERS = 10_000
# Fewer, so that a full table always has producers that may be forgotten.
MAX_OPEN_TRANSACTIONS = 5_000

_RETRY_WINDOW = 5
# Twice the window: truncating what a producer had in flight leaves a whole window, with no scan.
_DEPTH = 10
_MARKER_DEPTH = 3
_SEQUENCE_MASK = 0x7FFFFFFF
_LAST_EPOCH = 0x7FFF

# Offset, producer epoch, sequence, span and timestamp.
Batch = tuple[int, int, int, int, int]
# Offset, producer epoch, coordinator epoch and timestamp.
Marker = tuple[int, int, int, int]
# Id, when last seen, whether earlier batches exist and the latest ones, and the same of markers.
Snapshot = tuple[int, int, bool, list[Batch], bool, tuple[Marker, ...]]


class ProducerState(NamedTuple):
    """-1 stands for none."""

    producer_id: int
    epoch: int
    last_sequence: int
    last_timestamp: int
    coordinator_epoch: int
    open_from: int


class Producer:
    """The latest batches and markers, oldest first, of whatever epochs."""

    def __init__(self) -> None:
        self.epoch = -1
        self.seen_ms = 0
        self.has_earlier = False
        self.count = 0
        # C arrays of _DEPTH, which Cython sizes only from a literal.
        self.offsets = [0] * 10
        self.epochs = [0] * 10
        self.sequences = [0] * 10
        self.spans = [0] * 10
        self.timestamps = [0] * 10
        self.has_earlier_markers = False
        self.markers: tuple[Marker, ...] = ()

    def add(self, offset: int, epoch: int, sequence: int, span: int, timestamp: int) -> None:
        if self.count == _DEPTH:
            self.count -= 1
            self.has_earlier = True
            for at in range(self.count):
                self.offsets[at] = self.offsets[at + 1]
                self.epochs[at] = self.epochs[at + 1]
                self.sequences[at] = self.sequences[at + 1]
                self.spans[at] = self.spans[at + 1]
                self.timestamps[at] = self.timestamps[at + 1]
        self.offsets[self.count] = offset
        self.epochs[self.count] = self.epoch = epoch
        self.sequences[self.count] = sequence
        self.spans[self.count] = span
        self.timestamps[self.count] = timestamp
        self.count += 1

    def add_marker(self, marker: Marker) -> None:
        self.has_earlier_markers |= len(self.markers) == _MARKER_DEPTH
        self.markers = (*self.markers[1 - _MARKER_DEPTH :], marker)
        self.epoch = marker[1]

    def last_batch(self) -> int:
        return self.offsets[self.count - 1] if self.count else -1

    def last_marker(self) -> int:
        return self.markers[-1][0] if self.markers else -1

    def coordinator_epoch(self) -> int:
        return self.markers[-1][2] if self.markers else -1

    def next_sequence(self) -> int:
        """-1 if there is no telling."""
        last = self.count - 1
        if last < 0:
            return -1 if self.has_earlier else 0
        if self.epochs[last] != self.epoch:
            return 0
        return (self.sequences[last] + self.spans[last]) & _SEQUENCE_MASK

    def cut(self, end_offset: int) -> None:
        while self.last_batch() >= end_offset:
            self.count -= 1
        while self.last_marker() >= end_offset:
            self.markers = self.markers[:-1]
        if self.last_marker() > self.last_batch():
            self.epoch = self.markers[-1][1]
        else:
            self.epoch = self.epochs[self.count - 1] if self.count else -1

    def is_known_in_part(self) -> bool:
        if self.has_earlier_markers and not self.markers:
            return True
        # Batches of an older epoch cannot be retried, so nothing before one is missed.
        is_short = self.has_earlier and self.count < _RETRY_WINDOW
        return is_short and (not self.count or self.epochs[0] == self.epoch)


class ProducerTable:
    def __init__(self) -> None:
        # Set by the log now and then, so that an append reads no clock.
        self.clock_ms = 0
        self._producers: dict[int, Producer] = {}
        # A table that is only a job's scratch has none.
        self._transactions: TransactionTable | None = None
        self._open: dict[int, OpenTransaction] = {}
        self._last_forgotten_marker = -1

    def __len__(self) -> int:
        return len(self._producers)

    def __contains__(self, producer_id: int) -> bool:
        return producer_id in self._producers

    def check(self, info: BatchInfo) -> int:
        """-1 for a new batch, the first copy's base offset for a retry, or else BatchError."""
        producer = self._producers.get(info.producer_id)
        if producer is None:
            return -1
        epoch = info.producer_epoch
        sequence = info.base_sequence
        if epoch < producer.epoch:
            raise _stale_epoch(info.producer_id, producer.epoch, epoch)
        expected = 0
        if epoch == producer.epoch:
            expected = producer.next_sequence()
            for at in range(max(producer.count - _RETRY_WINDOW, 0), producer.count):
                is_same = producer.sequences[at] == sequence and producer.epochs[at] == epoch
                if is_same and producer.spans[at] == info.offset_span:
                    return producer.offsets[at]
        if sequence != expected and expected >= 0:
            raise BatchError(
                ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
                f"producer {info.producer_id} sent sequence {sequence}, but {expected} is next",
            )
        if self._open and not info.is_transactional and info.producer_id in self._open:
            raise BatchError(
                ErrorCode.INVALID_TXN_STATE,
                f"producer {info.producer_id} sent a plain batch within its transaction",
            )
        return -1

    def check_transactional(self, producer_id: int, epoch: int, verified_at: int) -> None:
        """Raise BatchError unless the producer may write within a transaction.

        `verified_at` is where the log ended when its coordinator was asked, and said yes. A marker
        since then may have ended the very transaction that the answer was about.
        """
        if self.is_in_transaction(producer_id, epoch):
            return
        if self.is_fenced(producer_id, epoch):
            raise _stale_epoch(producer_id, self.epoch_of(producer_id), epoch)
        if self.has_marker_since(producer_id, verified_at):
            raise BatchError(
                ErrorCode.INVALID_TXN_STATE, f"producer {producer_id} has no transaction here"
            )
        if len(self._open) >= MAX_OPEN_TRANSACTIONS and producer_id not in self._open:
            raise BatchError(
                ErrorCode.NOT_ENOUGH_REPLICAS,
                f"the partition has {MAX_OPEN_TRANSACTIONS} open transactions, which is the limit",
            )

    def check_marker(
        self, producer_id: int, epoch: int, coordinator_epoch: int, bumps_epoch: bool
    ) -> None:
        producer = self._producers.get(producer_id)
        if producer is None:
            return
        # Where each marker has a new epoch, an open transaction of that epoch is the next one.
        is_late = bumps_epoch and epoch == producer.epoch and producer_id in self._open
        if epoch < producer.epoch or (is_late and epoch != _LAST_EPOCH):
            raise _stale_epoch(producer_id, producer.epoch, epoch)
        if coordinator_epoch < producer.coordinator_epoch():
            raise BatchError(
                ErrorCode.TRANSACTION_COORDINATOR_FENCED,
                f"producer {producer_id} has a marker from coordinator epoch "
                f"{producer.coordinator_epoch()}, which is later than {coordinator_epoch}",
            )

    def epoch_of(self, producer_id: int) -> int:
        producer = self._producers.get(producer_id)
        return -1 if producer is None else producer.epoch

    def is_fenced(self, producer_id: int, epoch: int) -> bool:
        return epoch < self.epoch_of(producer_id)

    def is_in_transaction(self, producer_id: int, epoch: int) -> bool:
        return producer_id in self._open and epoch == self.epoch_of(producer_id)

    def has_marker_since(self, producer_id: int, offset: int) -> bool:
        producer = self._producers.get(producer_id)
        if producer is not None and producer.markers:
            return producer.last_marker() >= offset
        return self._last_forgotten_marker >= offset

    def timestamp_of(self, producer_id: int, offset: int) -> int:
        """That of a batch which `check` has just called a first copy."""
        producer = self._producers[producer_id]
        for at in range(producer.count):
            if producer.offsets[at] == offset:
                return producer.timestamps[at]
        return -1

    def record(self, info: BatchInfo, base_offset: int) -> None:
        producer_id = info.producer_id
        if producer_id < 0:
            return
        producer = self._producers.get(producer_id)
        if producer is None:
            if len(self._producers) >= MAX_PRODUCERS:
                self._forget_quietest()
            producer = Producer()
            self._producers[producer_id] = producer
        producer.seen_ms = self.clock_ms
        epoch = info.producer_epoch
        timestamp = info.max_timestamp
        if info.is_transactional:
            if self._transactions is not None:
                self._transactions.record(info, base_offset)
            if info.is_control:
                coordinator_epoch = max(info.coordinator_epoch, producer.coordinator_epoch())
                producer.add_marker((base_offset, epoch, coordinator_epoch, timestamp))
                return
        producer.add(base_offset, epoch, info.base_sequence, info.offset_span, timestamp)

    def last_batches(self) -> list[int]:
        """The base offsets of each producer's last batch and of its last marker."""
        offsets = []
        for producer in self._producers.values():
            offsets += [producer.last_batch(), producer.last_marker()]
        return [offset for offset in offsets if offset >= 0]

    def describe(self) -> list[ProducerState]:
        states = []
        for producer_id, producer in self._producers.items():
            sequence = timestamp = -1
            last = producer.count - 1
            if last >= 0:
                timestamp = producer.timestamps[last]
                if producer.epochs[last] == producer.epoch:
                    sequence = (producer.next_sequence() - 1) & _SEQUENCE_MASK
            if producer.last_marker() > producer.last_batch():
                timestamp = producer.markers[-1][3]
            began = self._open.get(producer_id)
            epoch, coordinator_epoch = producer.epoch, producer.coordinator_epoch()
            open_from = began.first_offset if began else -1
            states.append(
                ProducerState(producer_id, epoch, sequence, timestamp, coordinator_epoch, open_from)
            )
        return states

    def expire(self, before_ms: int) -> None:
        for producer_id, producer in list(self._producers.items()):
            if producer.seen_ms < before_ms and producer_id not in self._open:
                self._forget(producer_id)

    def truncate(self, end_offset: int) -> list[int]:
        """Forget all from `end_offset` on. Returns the producers now known only in part."""
        partial = []
        for producer_id, producer in list(self._producers.items()):
            if max(producer.last_batch(), producer.last_marker()) < end_offset:
                continue
            producer.cut(end_offset)
            if producer.is_known_in_part():
                partial.append(producer_id)
            if not producer.count and not producer.markers:
                del self._producers[producer_id]
        return partial

    def complete(self, producer_id: int, replayed: "ProducerTable", replayed_all: bool) -> None:
        """Take a producer from a replay of the log's end, if that knows more."""
        producer = replayed._producers.get(producer_id)
        known = self._producers.get(producer_id)
        if producer is None:
            return
        if known is not None and known.count > producer.count:
            if not known.markers and producer.markers:
                known.markers = producer.markers
                known.epoch = max(known.epoch, producer.epoch)
            return
        producer.has_earlier |= not replayed_all
        if known is not None and len(known.markers) >= len(producer.markers):
            producer.markers = known.markers
            producer.has_earlier_markers = known.has_earlier_markers
        else:
            producer.has_earlier_markers |= not replayed_all
        self._producers[producer_id] = producer

    def snapshot(self) -> list[Snapshot]:
        snapshots = []
        for producer_id, producer in self._producers.items():
            batches = []
            for at in range(producer.count):
                offset, epoch = producer.offsets[at], producer.epochs[at]
                sequence, span = producer.sequences[at], producer.spans[at]
                batches.append((offset, epoch, sequence, span, producer.timestamps[at]))
            snapshots.append(
                (
                    producer_id,
                    producer.seen_ms,
                    producer.has_earlier,
                    batches,
                    producer.has_earlier_markers,
                    producer.markers,
                )
            )
        return snapshots

    def restore(self, snapshots: list[Snapshot], transactions: TransactionTable | None) -> None:
        """From now on, transactional batches are passed on to `transactions`."""
        self._producers = {}
        self._transactions = transactions
        self._open = {} if transactions is None else transactions.open
        self._last_forgotten_marker = -1
        for producer_id, seen_ms, has_earlier, batches, has_earlier_markers, markers in snapshots:
            producer = Producer()
            for offset, epoch, sequence, span, timestamp in batches:
                producer.add(offset, epoch, sequence, span, timestamp)
            producer.seen_ms, producer.has_earlier = seen_ms, has_earlier
            producer.has_earlier_markers, producer.markers = has_earlier_markers, markers
            if producer.last_marker() > producer.last_batch():
                producer.epoch = markers[-1][1]
            self._producers[producer_id] = producer
        # A truncation can reopen the transaction of a producer whose batches are out of reach.
        for began in self._open.values():
            producer = self._producers.setdefault(began.producer_id, Producer())
            if producer.last_batch() < began.first_offset:
                producer.count, producer.has_earlier = 0, True
                producer.epoch = max(producer.epoch, began.producer_epoch)

    def _forget(self, producer_id: int) -> None:
        producer = self._producers.pop(producer_id)
        self._last_forgotten_marker = max(self._last_forgotten_marker, producer.last_marker())

    def _forget_quietest(self) -> None:
        """A tenth at once, so that a flood of new ids does not sort the table for each."""
        ranked = []
        for producer_id, producer in self._producers.items():
            if producer_id not in self._open:
                ranked.append((max(producer.last_batch(), producer.last_marker()), producer_id))
        ranked.sort()
        for _, producer_id in ranked[: len(self._producers) // 10 + 1]:
            self._forget(producer_id)


def _stale_epoch(producer_id: int, current: int, sent: int) -> BatchError:
    return BatchError(
        ErrorCode.INVALID_PRODUCER_EPOCH,
        f"producer {producer_id} is at epoch {current}, not {sent}",
    )
