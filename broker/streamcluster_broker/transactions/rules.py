"""What each request does to a transactional id. Nothing here writes or waits.

A rule is given the id's transaction, if it has one, and the time. It never sees a prepared
transaction, but what that will become. It returns the next value, or a code and no change.
"""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from streamcluster_broker.transactions.transaction import (
    LAST_EPOCH,
    NO_EPOCH,
    NO_PRODUCER,
    Place,
    State,
    Transaction,
)
from streamcluster_wire.errors import ErrorCode

# More than a cluster has, but topics may come and go during a transaction.
MAX_PLACES = 15_000


class Producer(NamedTuple):
    id: int
    epoch: int


class First(NamedTuple):
    """A change to make before the rule is tried again."""

    transaction: Transaction


Verdict = Transaction | First | ErrorCode
Rule = Callable[[Transaction | None, int], Verdict]
# Gives an unused producer id, or None if there is none just now.
NewId = Callable[[], int | None]


def initialise(
    claimed: Producer | None, timeout_ms: int, new_id: NewId, now: Transaction | None, now_ms: int
) -> Verdict:
    """A newcomer claims nothing, and fences every producer before it."""
    last_epoch = claimed.epoch if claimed else NO_EPOCH
    if now is None:
        producer_id, epoch, previous = new_id(), 0, claimed.id if claimed else NO_PRODUCER
    elif claimed and now.was_just(*claimed):
        producer_id, epoch, previous = now.producer_id, now.epoch, now.previous_producer_id
    elif claimed and claimed != (now.producer_id, now.epoch):
        return ErrorCode.PRODUCER_FENCED
    elif now.state is State.ONGOING:
        aborted = _end_epoch(now, State.PREPARE_ABORT, new_id, now_ms)
        if isinstance(aborted, ErrorCode):
            return aborted
        return First(replace(aborted, last_epoch=last_epoch))
    elif now.epoch >= LAST_EPOCH:
        producer_id, epoch, previous = new_id(), 0, now.producer_id
    else:
        producer_id, epoch, previous = now.producer_id, now.epoch + 1, now.previous_producer_id
    if producer_id is None:
        return ErrorCode.COORDINATOR_NOT_AVAILABLE
    return Transaction(
        producer_id=producer_id,
        epoch=epoch,
        timeout_ms=timeout_ms,
        updated_ms=now_ms,
        last_epoch=last_epoch,
        previous_producer_id=previous,
    )


def verify(producer: Producer, now: Transaction | None, _now_ms: int) -> ErrorCode:
    if now is None or producer.id != now.producer_id:
        return ErrorCode.INVALID_PRODUCER_ID_MAPPING
    return ErrorCode.NONE if producer.epoch == now.epoch else ErrorCode.PRODUCER_FENCED


def add(
    producer: Producer, places: frozenset[Place], now: Transaction | None, now_ms: int
) -> Verdict:
    if error := verify(producer, now, now_ms):
        return error
    assert now
    is_open = now.state is State.ONGOING
    if is_open and places <= now.places:
        return ErrorCode.NONE
    places |= now.places
    if len(places) > MAX_PLACES:
        return ErrorCode.POLICY_VIOLATION
    return replace(
        now,
        state=State.ONGOING,
        places=places,
        started_ms=now.started_ms if is_open else now_ms,
        updated_ms=now_ms,
        last_epoch=NO_EPOCH,
    )


def end_in_epoch(producer: Producer, commit: bool, now: Transaction | None, now_ms: int) -> Verdict:
    """As before KIP-890: the producer keeps its epoch."""
    if error := verify(producer, now, now_ms):
        return error
    assert now
    if now.state is State.ONGOING:
        return replace(now, state=_decision(commit), version=0, updated_ms=now_ms)
    return _repeat(now, commit)


def end_with_epoch(
    producer: Producer, commit: bool, new_id: NewId, now: Transaction | None, now_ms: int
) -> Verdict:
    """Each transaction has an epoch of its own, so nothing late can reach the next one."""
    if now and now.state is not State.EMPTY and now.was_just(*producer):
        return _repeat(now, commit)
    if error := verify(producer, now, now_ms):
        return error
    assert now
    if now.state is not State.ONGOING:
        if commit:
            return ErrorCode.INVALID_TXN_STATE
        # The producer cannot know whether its writes began a transaction.
        now = replace(now, started_ms=now_ms)
    return _end_epoch(now, _decision(commit), new_id, now_ms)


def time_out(new_id: NewId, now: Transaction | None, now_ms: int) -> Verdict:
    if now and is_overdue(now, now_ms):
        return _end_epoch(now, State.PREPARE_ABORT, new_id, now_ms)
    return ErrorCode.INVALID_TXN_STATE


def expire(expiration_ms: int, now: Transaction | None, now_ms: int) -> Verdict:
    if now and is_unused(now, now_ms - expiration_ms):
        return replace(now, state=State.DEAD)
    return ErrorCode.INVALID_TXN_STATE


def is_overdue(transaction: Transaction, now_ms: int) -> bool:
    deadline_ms = transaction.started_ms + transaction.timeout_ms
    return transaction.state is State.ONGOING and now_ms > deadline_ms


def is_unused(transaction: Transaction, since_ms: int) -> bool:
    return (
        transaction.updated_ms <= since_ms
        and transaction.state is not State.ONGOING
        and not transaction.is_prepared
    )


def _decision(commit: bool) -> State:
    return State.PREPARE_COMMIT if commit else State.PREPARE_ABORT


def _repeat(now: Transaction, commit: bool) -> ErrorCode:
    outcome = State.COMPLETE_COMMIT if commit else State.COMPLETE_ABORT
    return ErrorCode.NONE if now.state is outcome else ErrorCode.INVALID_TXN_STATE


def _end_epoch(
    now: Transaction, state: State, new_id: NewId, now_ms: int
) -> Transaction | ErrorCode:
    next_id = new_id() if now.epoch >= LAST_EPOCH else NO_PRODUCER
    if next_id is None:
        return ErrorCode.COORDINATOR_NOT_AVAILABLE
    return replace(
        now,
        state=state,
        epoch=now.epoch + 1,
        last_epoch=now.epoch,
        next_producer_id=next_id,
        version=2,
        updated_ms=now_ms,
    )
