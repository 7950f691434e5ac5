"""DescribeTransactions and ListTransactions."""

from collections.abc import Callable, Iterator

from streamcluster_broker.api.call import Call, UnfinishedError
from streamcluster_broker.patterns import Pattern, PatternError
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.transactions.directory import Directory
from streamcluster_broker.transactions.transaction import State, by_topic
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.transactions import (
    DescribedTransaction,
    DescribeTransactionsRequest,
    DescribeTransactionsResponse,
    ListedTransaction,
    ListTransactionsRequest,
    ListTransactionsResponse,
    TransactionTopic,
)

_LABELS = {state: state.label for state in State}
# Kafka has one more, which no transaction is ever seen in.
_KNOWN_LABELS = {*_LABELS.values(), "PrepareEpochFence"}

# Where there is authorization, it judges each transactional id.
_MaySee = Callable[[str], bool] | None


class AdminApi:
    def __init__(self, runtime: Runtime, directory: Directory) -> None:
        self._runtime = runtime
        self._directory = directory

    def describe(self, call: Call, request: DescribeTransactionsRequest) -> None:
        def steps() -> Iterator[None]:
            found = []
            for transactional_id in dict.fromkeys(request.transactional_ids):
                found.append(self._describe(transactional_id))
                yield
            call.reply(DescribeTransactionsResponse(transaction_states=found))

        raise UnfinishedError(steps())

    def list(self, call: Call, request: ListTransactionsRequest, may_see: _MaySee = None) -> None:
        if not all(ledger.is_loaded for ledger in self._directory.ledgers()):
            call.reply(ListTransactionsResponse(error_code=ErrorCode.COORDINATOR_LOAD_IN_PROGRESS))
            return
        text = request.transactional_id_pattern
        try:
            pattern = Pattern(text) if text else None
        except PatternError:
            call.reply(ListTransactionsResponse(error_code=ErrorCode.INVALID_REGULAR_EXPRESSION))
        else:
            raise UnfinishedError(self._list(call, request, pattern, may_see))

    def _list(
        self,
        call: Call,
        request: ListTransactionsRequest,
        pattern: Pattern | None,
        may_see: _MaySee,
    ) -> Iterator[None]:
        labels, producers = dict.fromkeys(request.state_filters), set(request.producer_id_filters)
        duration_ms, now_ms = request.duration_filter, self._runtime.wall_ms()
        found = []
        for transactions in [ledger.transactions.copy() for ledger in self._directory.ledgers()]:
            for name, each in transactions.items():
                label = _LABELS[each.state]
                if (
                    (not labels or label in labels)
                    and (not producers or each.producer_id in producers)
                    and (duration_ms < 0 or now_ms - each.started_ms > duration_ms)
                    and (pattern is None or pattern.matches(name))
                    and (may_see is None or may_see(name))
                ):
                    found.append(
                        ListedTransaction(
                            transactional_id=name,
                            producer_id=each.producer_id,
                            transaction_state=label,
                        )
                    )
                yield
        unknown = [label for label in labels if label not in _KNOWN_LABELS]
        call.reply(
            ListTransactionsResponse(unknown_state_filters=unknown, transaction_states=found)
        )

    def _describe(self, name: str) -> DescribedTransaction:
        ledger = self._directory.find(name)
        if isinstance(ledger, ErrorCode):
            error = ledger
        elif not ledger.is_loaded:
            error = ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
        elif (transaction := ledger.transactions.get(name)) is None:
            error = ErrorCode.TRANSACTIONAL_ID_NOT_FOUND
        else:
            return DescribedTransaction(
                transactional_id=name,
                transaction_state=_LABELS[transaction.state],
                transaction_timeout_ms=transaction.timeout_ms,
                transaction_start_time_ms=transaction.started_ms,
                producer_id=transaction.producer_id,
                producer_epoch=transaction.epoch,
                topics=[
                    TransactionTopic(topic=topic, partitions=indexes)
                    for topic, indexes in by_topic(transaction.places).items()
                ],
            )
        return DescribedTransaction(transactional_id=name, error_code=error)
