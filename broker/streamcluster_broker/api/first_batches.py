"""Keeps a producer's later batches from overtaking a first one that was refused.

A log accepts a producer that it does not know at any sequence, since it may have forgotten it. So
if the first of several pipelined batches meets a passing error and the second does not, the second
would be stored, and the first could never follow it.
"""

from streamcluster_broker.runtime import Runtime
from streamcluster_broker.storage.producers import ProducerTable
from streamcluster_wire.batch import read_header
from streamcluster_wire.errors import BatchError, ErrorCode

# Longer than any batch that was in flight behind the first can take to arrive.
MEMORY_SECONDS = 30.0
MAX_REMEMBERED = 100_000

_PASSING = frozenset(
    {
        ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
        ErrorCode.UNKNOWN_TOPIC_ID,
        ErrorCode.NOT_LEADER_OR_FOLLOWER,
        ErrorCode.NOT_ENOUGH_REPLICAS,
        ErrorCode.KAFKA_STORAGE_ERROR,
    }
)


class FirstBatches:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # Until when, by topic, partition, producer id and epoch; oldest first.
        self.refused: dict[tuple[str | bytes, int, int, int], float] = {}

    def note_refusal(
        self, topic_key: str | bytes, index: int, batch: memoryview | None, error: int
    ) -> None:
        if batch is None or error not in _PASSING or len(topic_key) > 255:
            return
        try:
            info = read_header(batch)
        except BatchError:
            return
        if info.producer_id >= 0 and info.base_sequence == 0:
            key = topic_key, index, info.producer_id, info.producer_epoch
            self.refused.pop(key, None)
            self.refused[key] = self._runtime.now() + MEMORY_SECONDS
            self._forget_old()

    def check(
        self, topic_key: str | bytes, index: int, batch: memoryview, known: ProducerTable
    ) -> None:
        self._forget_old()
        info = read_header(batch)
        key = topic_key, index, info.producer_id, info.producer_epoch
        if key in self.refused:
            if info.base_sequence and info.producer_id not in known:
                raise BatchError(
                    ErrorCode.NOT_ENOUGH_REPLICAS, "the producer's first batch must come first"
                )
            del self.refused[key]

    def _forget_old(self) -> None:
        refused, now = self.refused, self._runtime.now()
        while refused:
            oldest = next(iter(refused))
            if refused[oldest] > now and len(refused) <= MAX_REMEMBERED:
                return
            del refused[oldest]
