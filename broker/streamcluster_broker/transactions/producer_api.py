"""InitProducerId, AddPartitionsToTxn, AddOffsetsToTxn and EndTxn."""

from collections.abc import Callable
from functools import partial

from streamcluster_broker.api.call import Call, Cluster
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups.finder import TopicMaker
from streamcluster_broker.metadata.keys import partition_for
from streamcluster_broker.metadata.state import OFFSETS_TOPIC
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.transactions import rules
from streamcluster_broker.transactions.directory import Directory
from streamcluster_broker.transactions.ledger import Answer
from streamcluster_broker.transactions.rules import Producer
from streamcluster_broker.transactions.transaction import NO_EPOCH, NO_PRODUCER, Place, Transaction
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.producers import InitProducerIdRequest, InitProducerIdResponse
from streamcluster_wire.messages.transactions import (
    AddOffsetsToTxnRequest,
    AddOffsetsToTxnResponse,
    AddPartitionsToTxnPartitionResult,
    AddPartitionsToTxnRequest,
    AddPartitionsToTxnResponse,
    AddPartitionsToTxnResult,
    AddPartitionsToTxnTopicResult,
    AddPartitionsToTxnTransaction,
    EndTxnRequest,
    EndTxnResponse,
)

# The versions from which a client knows PRODUCER_FENCED.
_FENCED_SINCE = 2
_INIT_FENCED_SINCE = 4
_FIRST_BATCHED_ADD = 4
_FIRST_END_WITH_EPOCH = 5

_Results = list[AddPartitionsToTxnTopicResult]


def _as_known(error: ErrorCode, knows_fenced: bool) -> ErrorCode:
    is_unknown = error is ErrorCode.PRODUCER_FENCED and not knows_fenced
    return ErrorCode.INVALID_PRODUCER_EPOCH if is_unknown else error


def _identity(transaction: Transaction | None) -> tuple[int, int]:
    return (transaction.producer_id, transaction.epoch) if transaction else (NO_PRODUCER, NO_EPOCH)


def _results(asked: AddPartitionsToTxnTransaction, code: Callable[[Place], int]) -> _Results:
    return [
        AddPartitionsToTxnTopicResult(
            name=topic.name,
            results_by_partition=[
                AddPartitionsToTxnPartitionResult(
                    partition_index=index, partition_error_code=code((topic.name, index))
                )
                for index in topic.partitions
            ],
        )
        for topic in asked.topics
    ]


class ProducerApi:
    def __init__(
        self,
        runtime: Runtime,
        cluster: Cluster,
        config: BrokerConfig,
        directory: Directory,
        new_id: rules.NewId,
    ) -> None:
        self._cluster = cluster
        self._config = config
        self._directory = directory
        self._new_id = new_id
        self._offsets_topic = TopicMaker(runtime, cluster, config, OFFSETS_TOPIC)

    def initialise(self, call: Call, request: InitProducerIdRequest) -> None:
        def reply(error: ErrorCode, producer_id: int = NO_PRODUCER, epoch: int = NO_EPOCH) -> None:
            code = _as_known(error, call.version >= _INIT_FENCED_SINCE)
            call.reply(
                InitProducerIdResponse(
                    error_code=code, producer_id=producer_id, producer_epoch=epoch
                )
            )

        name, timeout_ms = request.transactional_id, request.transaction_timeout_ms
        claimed = Producer(request.producer_id, request.producer_epoch)
        is_new = claimed.id == NO_PRODUCER
        if name == "" or is_new != (claimed.epoch == NO_EPOCH):
            reply(ErrorCode.INVALID_REQUEST)
        elif name is None:
            if (producer_id := self._new_id()) is None:
                reply(ErrorCode.COORDINATOR_LOAD_IN_PROGRESS)
            else:
                reply(ErrorCode.NONE, producer_id, 0)
        elif not 0 < timeout_ms <= self._config.transaction_max_timeout_ms:
            reply(ErrorCode.INVALID_TRANSACTION_TIMEOUT)
        else:
            rule = partial(rules.initialise, None if is_new else claimed, timeout_ms, self._new_id)
            self._submit(name, rule, lambda error, after: reply(error, *_identity(after)))

    def add_partitions(self, call: Call, request: AddPartitionsToTxnRequest) -> None:
        if call.version >= _FIRST_BATCHED_ADD:
            self._add_to_each(call, request.transactions)
            return
        asked = AddPartitionsToTxnTransaction(
            transactional_id=request.v3_and_below_transactional_id,
            producer_id=request.v3_and_below_producer_id,
            producer_epoch=request.v3_and_below_producer_epoch,
            topics=request.v3_and_below_topics,
        )

        def reply(results: _Results) -> None:
            call.reply(AddPartitionsToTxnResponse(results_by_topic_v3_and_below=results))

        self._add(asked, call.version, reply)

    def add_offsets(self, call: Call, request: AddOffsetsToTxnRequest) -> None:
        def answer(error: ErrorCode, _after: Transaction | None) -> None:
            code = _as_known(error, call.version >= _FENCED_SINCE)
            call.reply(AddOffsetsToTxnResponse(error_code=code))

        def add() -> None:
            if topic := self._cluster.state.topics.get(OFFSETS_TOPIC):
                place = OFFSETS_TOPIC, partition_for(request.group_id, len(topic.partitions))
                producer = Producer(request.producer_id, request.producer_epoch)
                rule = partial(rules.add, producer, frozenset([place]))
                self._submit(request.transactional_id, rule, answer)
            else:
                answer(ErrorCode.COORDINATOR_NOT_AVAILABLE, None)

        self._offsets_topic.make(add)

    def end(self, call: Call, request: EndTxnRequest) -> None:
        def answer(error: ErrorCode, after: Transaction | None) -> None:
            code = _as_known(error, call.version >= _FENCED_SINCE)
            producer_id, epoch = _identity(after)
            call.reply(
                EndTxnResponse(error_code=code, producer_id=producer_id, producer_epoch=epoch)
            )

        producer = Producer(request.producer_id, request.producer_epoch)
        if call.version >= _FIRST_END_WITH_EPOCH:
            rule = partial(rules.end_with_epoch, producer, request.committed, self._new_id)
        else:
            rule = partial(rules.end_in_epoch, producer, request.committed)
        self._submit(request.transactional_id, rule, answer)

    def _add_to_each(self, call: Call, transactions: list[AddPartitionsToTxnTransaction]) -> None:
        results = [
            AddPartitionsToTxnResult(transactional_id=t.transactional_id) for t in transactions
        ]
        unanswered = len(results)

        def fill(result: AddPartitionsToTxnResult, topics: _Results) -> None:
            nonlocal unanswered
            result.topic_results = topics
            unanswered -= 1
            if not unanswered:
                call.reply(AddPartitionsToTxnResponse(results_by_transaction=results))

        for asked, result in zip(transactions, results, strict=True):
            self._add(asked, call.version, partial(fill, result))
        if not results:
            call.reply(AddPartitionsToTxnResponse())

    def _add(
        self, asked: AddPartitionsToTxnTransaction, version: int, done: Callable[[_Results], None]
    ) -> None:
        topics = self._cluster.state.topics
        # The names are the metadata's, so that a transaction holds no strings of its own.
        places = frozenset(
            (topic.name, index)
            for each in asked.topics
            if (topic := topics.get(each.name))
            for index in each.partitions
            if 0 <= index < len(topic.partitions)
        )

        def answer(error: ErrorCode, after: Transaction | None) -> None:
            inside = after.places if after else ()
            code = _as_known(error, version >= _FENCED_SINCE) or ErrorCode.TRANSACTION_ABORTABLE
            done(_results(asked, lambda place: ErrorCode.NONE if place in inside else code))

        producer = Producer(asked.producer_id, asked.producer_epoch)
        if any((t.name, index) not in places for t in asked.topics for index in t.partitions):
            skipped, unknown = (
                ErrorCode.OPERATION_NOT_ATTEMPTED,
                ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
            )
            done(_results(asked, lambda place: skipped if place in places else unknown))
        elif asked.verify_only:
            self._submit(asked.transactional_id, partial(rules.verify, producer), answer)
        else:
            self._submit(asked.transactional_id, partial(rules.add, producer, places), answer)

    def _submit(self, transactional_id: str, rule: rules.Rule, answer: Answer) -> None:
        ledger = self._directory.find(transactional_id)
        if isinstance(ledger, ErrorCode):
            answer(ledger, None)
        else:
            ledger.submit(transactional_id, rule, answer)
