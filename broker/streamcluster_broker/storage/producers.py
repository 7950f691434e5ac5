# cython: language_level=3, annotation_typing=False, infer_types=True
"""What a log remembers of idempotent producers, to know a retry from a new batch."""

from streamcluster_wire.batch import BatchInfo
from streamcluster_wire.errors import BatchError, ErrorCode

EXPIRY_MS = 24 * 60 * 60 * 1000
MAX_PRODUCERS = 10_000

_RETRY_WINDOW = 5
# Twice the window: truncating what a producer had in flight leaves a whole window, with no scan.
_DEPTH = 10
_SEQUENCE_MASK = 0x7FFFFFFF

# Id, epoch, when last seen, whether earlier batches exist, and (offset, sequence, span) of each.
Snapshot = tuple[int, int, int, bool, list[tuple[int, int, int]]]


class Producer:
    """The latest batches of the latest epoch, oldest first."""

    def __init__(self, epoch: int, has_earlier: bool) -> None:
        self.epoch = epoch
        self.has_earlier = has_earlier
        self.seen_ms = 0
        self.count = 0
        # C arrays of _DEPTH, which Cython sizes only from a literal.
        self.offsets = [0] * 10
        self.sequences = [0] * 10
        self.spans = [0] * 10

    def add(self, offset: int, sequence: int, span: int) -> None:
        if self.count == _DEPTH:
            self.count -= 1
            self.has_earlier = True
            for at in range(self.count):
                self.offsets[at] = self.offsets[at + 1]
                self.sequences[at] = self.sequences[at + 1]
                self.spans[at] = self.spans[at + 1]
        self.offsets[self.count] = offset
        self.sequences[self.count] = sequence
        self.spans[self.count] = span
        self.count += 1

    def last_offset(self) -> int:
        return self.offsets[self.count - 1]


class ProducerTable:
    def __init__(self) -> None:
        # Set by the log now and then, so that an append reads no clock.
        self.clock_ms = 0
        self._producers: dict[int, Producer] = {}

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
            raise BatchError(
                ErrorCode.INVALID_PRODUCER_EPOCH,
                f"producer {info.producer_id} is at epoch {producer.epoch}, not {epoch}",
            )
        expected = 0
        if epoch == producer.epoch:
            last = producer.count - 1
            expected = (producer.sequences[last] + producer.spans[last]) & _SEQUENCE_MASK
            for at in range(max(producer.count - _RETRY_WINDOW, 0), producer.count):
                if producer.sequences[at] == sequence and producer.spans[at] == info.offset_span:
                    return producer.offsets[at]
        if sequence != expected:
            raise BatchError(
                ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
                f"producer {info.producer_id} sent sequence {sequence}, but {expected} is next",
            )
        return -1

    def record(self, info: BatchInfo, base_offset: int) -> None:
        producer_id = info.producer_id
        if producer_id < 0:
            return
        epoch = info.producer_epoch
        producer = self._producers.get(producer_id)
        if producer is None or producer.epoch != epoch:
            if producer is None and len(self._producers) >= MAX_PRODUCERS:
                self._forget_quietest()
            producer = Producer(epoch, producer is not None)
            self._producers[producer_id] = producer
        producer.seen_ms = self.clock_ms
        producer.add(base_offset, info.base_sequence, info.offset_span)

    def last_batches(self) -> list[int]:
        """The base offset of each producer's last batch."""
        return [producer.last_offset() for producer in self._producers.values()]

    def expire(self, now_ms: int) -> None:
        for producer_id, producer in list(self._producers.items()):
            if now_ms - producer.seen_ms > EXPIRY_MS:
                del self._producers[producer_id]

    def truncate(self, end_offset: int) -> list[int]:
        """Forget batches from `end_offset` on. Returns the producers now known only in part."""
        partial = []
        for producer_id, producer in list(self._producers.items()):
            if producer.last_offset() < end_offset:
                continue
            while producer.count and producer.last_offset() >= end_offset:
                producer.count -= 1
            if producer.has_earlier and producer.count < _RETRY_WINDOW:
                partial.append(producer_id)
            if not producer.count:
                del self._producers[producer_id]
        return partial

    def complete(self, producer_id: int, replayed: "ProducerTable", replayed_all: bool) -> None:
        """Take a producer from a replay of the log's end, if that knows more."""
        producer = replayed._producers.get(producer_id)
        known = self._producers.get(producer_id)
        if producer is not None and (known is None or known.count <= producer.count):
            producer.has_earlier = producer.has_earlier or not replayed_all
            self._producers[producer_id] = producer

    def snapshot(self) -> list[Snapshot]:
        snapshots = []
        for producer_id, producer in self._producers.items():
            batches = []
            for at in range(producer.count):
                batches.append((producer.offsets[at], producer.sequences[at], producer.spans[at]))
            snapshots.append(
                (producer_id, producer.epoch, producer.seen_ms, producer.has_earlier, batches)
            )
        return snapshots

    def restore(self, snapshots: list[Snapshot]) -> None:
        self._producers = {}
        for producer_id, epoch, seen_ms, has_earlier, batches in snapshots:
            producer = Producer(epoch, has_earlier)
            producer.seen_ms = seen_ms
            for offset, sequence, span in batches:
                producer.add(offset, sequence, span)
            self._producers[producer_id] = producer

    def _forget_quietest(self) -> None:
        """A tenth at once, so that a flood of new ids does not sort the table for each."""
        ranked = sorted(zip(self.last_batches(), self._producers, strict=True))
        for _, producer_id in ranked[: len(ranked) // 10 + 1]:
            del self._producers[producer_id]
