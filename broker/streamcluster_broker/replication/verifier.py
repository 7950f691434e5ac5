"""Asks a producer's coordinator before a transaction's first write to a partition (KIP-890).

A write that the coordinator does not know of would get no marker, and hold up every reader of
committed records for good. Old clients add the partition themselves, and the leader only checks;
for those of transactions V2 the leader adds it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from streamcluster_broker.transactions.directory import coordinator_of
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.transactions import (
    AddPartitionsToTxnRequest,
    AddPartitionsToTxnResponse,
    AddPartitionsToTxnTopic,
    AddPartitionsToTxnTransaction,
)

if TYPE_CHECKING:
    from streamcluster_broker.replication.leader import Leader
    from streamcluster_broker.replication.manager import ReplicaManager

MAX_WAITING = 50_000
# How long and how often to ask again, while the last transaction ends or its coordinator moves.
RETRY_SECONDS = 0.5
_PAUSE_SECONDS = 0.01
_VERSION = 5

# Any other answer is a passing fault.
_VERDICTS: dict[int, ErrorCode] = {
    ErrorCode.PRODUCER_FENCED: ErrorCode.INVALID_PRODUCER_EPOCH,
    **{
        code: code
        for code in (
            ErrorCode.NONE,
            ErrorCode.CONCURRENT_TRANSACTIONS,
            ErrorCode.INVALID_PRODUCER_EPOCH,
            ErrorCode.INVALID_PRODUCER_ID_MAPPING,
            ErrorCode.INVALID_REQUEST,
            ErrorCode.INVALID_TXN_STATE,
            ErrorCode.POLICY_VIOLATION,
            ErrorCode.TRANSACTION_ABORTABLE,
        )
    },
}

# Gets an error code, and the offset to give the leader's append as `verified_at`.
Verified = Callable[[ErrorCode, int], None]


class _Transaction(NamedTuple):
    transactional_id: str
    producer_id: int
    epoch: int
    add: bool


@dataclass(slots=True)
class _Question:
    leader: Leader
    transaction: _Transaction
    retry_until: float
    asked_at: int = -1
    waiting: list[Verified] = field(default_factory=list)


class Verifier:
    def __init__(self, host: ReplicaManager) -> None:
        self._host = host
        self._runtime = host.runtime
        # By leader, producer id and epoch.
        self._questions: dict[tuple[Leader, int, int], _Question] = {}
        # All of a transaction's questions from one turn of the loop share a request.
        self._unsent: dict[_Transaction, list[_Question]] = {}
        self._waiting = 0

    def must_ask(self, leader: Leader, producer_id: int, epoch: int) -> bool:
        """If not, the leader's append can judge the write by itself."""
        if self._questions and (leader, producer_id, epoch) in self._questions:
            return True
        known = leader.log.producers
        return not (
            known.is_in_transaction(producer_id, epoch) or known.is_fenced(producer_id, epoch)
        )

    def verify(
        self,
        leader: Leader,
        transactional_id: str,
        producer_id: int,
        epoch: int,
        add: bool,
        done: Verified,
    ) -> None:
        """`done` may run at once. A producer's callers hear in the order of their calls."""
        if not self.must_ask(leader, producer_id, epoch):
            is_fenced = leader.log.producers.is_fenced(producer_id, epoch)
            error = ErrorCode.INVALID_PRODUCER_EPOCH if is_fenced else ErrorCode.NONE
            done(error, leader.log.end_offset)
            return
        if self._waiting >= MAX_WAITING:
            done(ErrorCode.COORDINATOR_NOT_AVAILABLE, -1)
            return
        question = self._questions.get((leader, producer_id, epoch))
        if question is None:
            transaction = _Transaction(transactional_id, producer_id, epoch, add)
            question = _Question(leader, transaction, self._runtime.now() + RETRY_SECONDS)
            self._questions[leader, producer_id, epoch] = question
            self._ask([question])
        question.waiting.append(done)
        self._waiting += 1

    def _ask(self, questions: list[_Question]) -> None:
        if not self._unsent:
            self._runtime.call_soon(self._send)
        self._unsent.setdefault(questions[0].transaction, []).extend(questions)

    def _send(self) -> None:
        unsent, self._unsent = self._unsent, {}
        for transaction, questions in unsent.items():
            places: dict[str, list[int]] = {}
            for question in questions:
                leader = question.leader
                question.asked_at = leader.log.end_offset
                places.setdefault(leader.topic, []).append(leader.index)
            asked = AddPartitionsToTxnTransaction(
                transactional_id=transaction.transactional_id,
                producer_id=transaction.producer_id,
                producer_epoch=transaction.epoch,
                verify_only=not transaction.add,
                topics=[AddPartitionsToTxnTopic(name=n, partitions=p) for n, p in places.items()],
            )
            node = coordinator_of(self._host.state, transaction.transactional_id)
            request = AddPartitionsToTxnRequest(transactions=[asked])
            self._host.calls.send(node, request, _VERSION, partial(self._answered, questions))

    def _answered(
        self, questions: list[_Question], response: AddPartitionsToTxnResponse | None
    ) -> None:
        codes = {
            (topic.name, result.partition_index): result.partition_error_code
            for transaction in (response.results_by_transaction if response else [])
            for topic in transaction.topic_results
            for result in topic.results_by_partition
        }
        at_once: list[_Question] = []
        later: list[_Question] = []
        for question in questions:
            leader, transaction = question.leader, question.transaction
            code = codes.get((leader.topic, leader.index), ErrorCode.COORDINATOR_NOT_AVAILABLE)
            error = _VERDICTS.get(code, ErrorCode.COORDINATOR_NOT_AVAILABLE)
            is_busy = error == ErrorCode.CONCURRENT_TRANSACTIONS and transaction.add
            again = None
            if not leader.active:
                error = ErrorCode.NOT_LEADER_OR_FOLLOWER
            elif not error and self._is_outdated(question):
                error, again = ErrorCode.CONCURRENT_TRANSACTIONS, at_once
            elif is_busy or error == ErrorCode.COORDINATOR_NOT_AVAILABLE:
                again = later
            if again is not None and self._runtime.now() < question.retry_until:
                again.append(question)
            else:
                self._settle(question, error)
        if at_once:
            self._ask(at_once)
        if later:
            self._runtime.call_later(_PAUSE_SECONDS, partial(self._ask, later))

    def _is_outdated(self, question: _Question) -> bool:
        """Whether a marker has come meanwhile, which the answer may not have allowed for."""
        known = question.leader.log.producers
        return known.has_marker_since(question.transaction.producer_id, question.asked_at)

    def _settle(self, question: _Question, error: ErrorCode) -> None:
        transaction = question.transaction
        del self._questions[question.leader, transaction.producer_id, transaction.epoch]
        self._waiting -= len(question.waiting)
        for done in question.waiting:
            done(error, question.asked_at)
