"""Holds back the batches that a producer had in flight behind one that met a passing error.

A log accepts a producer that it does not know at any sequence, since it may have forgotten it. A
second batch would then be stored ahead of a refused first, which could never follow it.

For a producer that it does know, the log would say OUT_OF_ORDER_SEQUENCE_NUMBER. librdkafka then
takes a new epoch, and sends again under it what other partitions have stored but not acknowledged.
"""

from streamcluster_broker.runtime import Runtime
from streamcluster_broker.storage.producers import ProducerTable
from streamcluster_wire.batch import BatchInfo, read_header
from streamcluster_wire.errors import BatchError, ErrorCode

# Longer than any batch that was in flight behind the refused one can take to arrive.
MEMORY_SECONDS = 30.0
MAX_REMEMBERED = 100_000
LONGEST_TOPIC_NAME = 255

_PASSING = frozenset(
    {
        ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
        ErrorCode.UNKNOWN_TOPIC_ID,
        ErrorCode.NOT_LEADER_OR_FOLLOWER,
        ErrorCode.NOT_ENOUGH_REPLICAS,
        ErrorCode.KAFKA_STORAGE_ERROR,
        ErrorCode.CONCURRENT_TRANSACTIONS,
    }
)


class OvertakingGuard:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # By topic, partition, producer id and epoch, oldest first: the lowest sequence that was
        # refused, and until when that is remembered.
        self.refused: dict[tuple[str | bytes, int, int, int], tuple[int, float]] = {}

    def note_refusal(
        self, topic_key: str | bytes, index: int, batch: memoryview | None, error: int
    ) -> None:
        if batch is None or error not in _PASSING or len(topic_key) > LONGEST_TOPIC_NAME:
            return
        try:
            info = read_header(batch)
        except BatchError:
            return
        self._forget_old()
        key = topic_key, index, info.producer_id, info.producer_epoch
        earlier = self.refused.get(key)
        if info.producer_id >= 0 and (earlier is None or info.base_sequence <= earlier[0]):
            self.refused.pop(key, None)
            self.refused[key] = info.base_sequence, self._runtime.now() + MEMORY_SECONDS

    def check(
        self, topic_key: str | bytes, index: int, batch: memoryview, known: ProducerTable
    ) -> None:
        self._forget_old()
        try:
            info = read_header(batch)
        except BatchError:
            return
        key = topic_key, index, info.producer_id, info.producer_epoch
        if refusal := self.refused.get(key):
            if info.base_sequence > refusal[0] and _would_overtake(info, refusal[0], known):
                raise BatchError(
                    ErrorCode.NOT_ENOUGH_REPLICAS, "an earlier batch was refused, and must go first"
                )
            # An earlier batch may have been waiting for its coordinator, and settles nothing.
            if info.base_sequence >= refusal[0]:
                del self.refused[key]

    def _forget_old(self) -> None:
        refused, now = self.refused, self._runtime.now()
        while refused:
            oldest = next(iter(refused))
            if refused[oldest][1] > now and len(refused) < MAX_REMEMBERED:
                return
            del refused[oldest]


def _would_overtake(info: BatchInfo, refused_sequence: int, known: ProducerTable) -> bool:
    """Not if the refused batch has since been stored, through another leader."""
    if info.producer_id not in known:
        return refused_sequence == 0
    try:
        known.check(info)
    except BatchError as error:
        return error.code == ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER
    return False
