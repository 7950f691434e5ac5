"""All that a coordinator knows of one transactional id, as an immutable value."""

from collections.abc import Iterable
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace

NO_PRODUCER = -1
NO_EPOCH = -1
# The one after it is for the markers that end this producer id's last transaction.
LAST_EPOCH = 2**15 - 2

# A topic's name and a partition's index.
Place = tuple[str, int]
NOWHERE: frozenset[Place] = frozenset()


class State(IntEnum):
    """Numbered as in Kafka's records."""

    EMPTY = 0
    ONGOING = 1
    PREPARE_COMMIT = 2
    PREPARE_ABORT = 3
    COMPLETE_COMMIT = 4
    COMPLETE_ABORT = 5
    DEAD = 6

    @property
    def label(self) -> str:
        return self.name.title().replace("_", "")


_COMPLETIONS = {
    State.PREPARE_COMMIT: State.COMPLETE_COMMIT,
    State.PREPARE_ABORT: State.COMPLETE_ABORT,
}


class Transaction(Struct, frozen=True, kw_only=True, gc=False):
    producer_id: int
    epoch: int
    timeout_ms: int
    updated_ms: int
    state: State = State.EMPTY
    places: frozenset[Place] = NOWHERE
    started_ms: int = -1
    # 2 if the epoch was raised to end the transaction (KIP-890), and otherwise 0.
    version: int = 0
    # The epoch that the producer holds if it has not yet learnt of the present one.
    last_epoch: int = NO_EPOCH
    # When the epochs run out: the producer id that is given up, and the one that will follow.
    previous_producer_id: int = NO_PRODUCER
    next_producer_id: int = NO_PRODUCER

    @property
    def is_prepared(self) -> bool:
        """Its outcome is decided, and its markers are not all written."""
        return self.state in _COMPLETIONS

    def completed(self, now_ms: int) -> "Transaction":
        """What a prepared transaction becomes."""
        done = replace(self, state=_COMPLETIONS[self.state], places=NOWHERE, updated_ms=now_ms)
        if self.next_producer_id == NO_PRODUCER:
            return done
        return replace(
            done,
            producer_id=self.next_producer_id,
            epoch=0,
            previous_producer_id=self.producer_id,
            next_producer_id=NO_PRODUCER,
        )

    def was_just(self, producer_id: int, epoch: int) -> bool:
        """The producer is the rightful one, but missed the answer that raised its epoch."""
        held_id = self.producer_id if self.epoch else self.previous_producer_id
        return epoch != NO_EPOCH and (producer_id, epoch) == (held_id, self.last_epoch)


def by_topic(places: Iterable[Place]) -> dict[str, list[int]]:
    topics: dict[str, list[int]] = {}
    for topic, index in sorted(places):
        topics.setdefault(topic, []).append(index)
    return topics
