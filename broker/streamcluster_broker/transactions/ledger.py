"""The transactions of one partition of the transactions topic, and the only way to change them.

`transactions` holds what is committed. An id has one write under way at a time. Requests that come
meanwhile wait, are then decided in order, and share the next write.

A prepared transaction is complete as soon as its markers are. The record that says so only spares
the next coordinator from sending them again, so nothing waits for it, and a producer that goes
straight on makes it needless.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups.writer import Writer, ignore
from streamcluster_broker.runtime import Runtime, Timer
from streamcluster_broker.transactions.markers import Errand, Markers
from streamcluster_broker.transactions.records import entry
from streamcluster_broker.transactions.rules import First, Rule
from streamcluster_broker.transactions.tally import MAX_HELD, Tally, weigh
from streamcluster_broker.transactions.transaction import State, Transaction
from streamcluster_wire.errors import ErrorCode

# A client that is told to retry backs off, so it is held for this long first.
HOLD_SECONDS = 1.0
RECORD_COMPLETION_SECONDS = 0.1
# Requests that share a write. Each may copy all the transaction's places.
MAX_SHARING = 100

# Gets a code and, with NONE, the transaction as the request leaves it once it is complete.
Answer = Callable[[ErrorCode, Transaction | None], None]


@dataclass(slots=True, eq=False)
class _Request:
    rule: Rule
    answer: Answer
    # Runs while it is held.
    timer: Timer | None = None


class Ledger:
    def __init__(
        self,
        runtime: Runtime,
        config: BrokerConfig,
        writer: Writer,
        markers: Markers,
        tally: Tally,
        coordinator_epoch: int,
    ) -> None:
        self._runtime = runtime
        self._config = config
        self._writer = writer
        self._markers = markers
        self._tally = tally
        self._coordinator_epoch = coordinator_epoch
        self.is_loaded = False
        self.transactions: dict[str, Transaction] = {}
        # Those that are ongoing or prepared.
        self.open: dict[str, Transaction] = {}
        self._waiting: dict[str, dict[_Request, None]] = {}
        self._writing: set[str] = set()
        self._errands: dict[str, Errand] = {}
        self._unrecorded: dict[str, Transaction] = {}
        self._recorder: Timer | None = None

    def restore(self, transactional_id: str, transaction: Transaction | None) -> None:
        """Take up a committed record. Nothing acts on it before `start`."""
        before, tally = self.transactions.get(transactional_id), self._tally
        tally.ids += (transaction is not None) - (before is not None)
        tally.memory.charge(weigh(transactional_id, transaction) - weigh(transactional_id, before))
        if transaction is None:
            self.transactions.pop(transactional_id, None)
        else:
            self.transactions[transactional_id] = transaction
        if transaction and (transaction.state is State.ONGOING or transaction.is_prepared):
            self.open[transactional_id] = transaction
        else:
            self.open.pop(transactional_id, None)

    def start(self) -> None:
        self.is_loaded = True
        for transactional_id, transaction in self.open.items():
            if transaction.is_prepared:
                self._send_markers(transactional_id, transaction)
        for transactional_id in list(self._waiting):
            self._decide(transactional_id)

    def clear(self) -> None:
        self._tally.ids -= len(self.transactions)
        self._tally.memory.charge(-sum(map(weigh, self.transactions, self.transactions.values())))
        self.transactions, self.open = {}, {}

    def close(self) -> None:
        self.is_loaded = False
        if self._recorder:
            self._recorder.cancel()
        for errand in self._errands.values():
            errand.done = None
        self._writer.close()
        waiting, self._waiting = self._waiting, {}
        for requests in waiting.values():
            for request in requests:
                self._release(request).answer(ErrorCode.NOT_COORDINATOR, None)
        self.clear()

    def submit(self, transactional_id: str, rule: Rule, answer: Answer) -> None:
        request = _Request(rule, answer)
        queue = self._waiting.setdefault(transactional_id, {})
        queue[request] = None
        if len(queue) == 1:
            self._decide(transactional_id)
        if request not in self._waiting.get(transactional_id, ()):
            return
        self._tally.held += 1
        give_up = partial(self._give_up, transactional_id, request)
        request.timer = self._runtime.call_later(HOLD_SECONDS, give_up)
        if self._tally.held > MAX_HELD:
            give_up()

    def _give_up(self, transactional_id: str, request: _Request) -> None:
        del self._waiting[transactional_id][request]
        if not self._waiting[transactional_id]:
            del self._waiting[transactional_id]
        loading = ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
        error = ErrorCode.CONCURRENT_TRANSACTIONS if self.is_loaded else loading
        self._release(request).answer(error, None)

    def _release(self, request: _Request) -> _Request:
        if request.timer:
            request.timer.cancel()
            request.timer = None
            self._tally.held -= 1
        return request

    def _decide(self, transactional_id: str) -> None:
        if not self.is_loaded or transactional_id in self._writing:
            return
        now_ms = self._runtime.wall_ms()
        committed = latest = self.transactions.get(transactional_id)
        still_waiting = []
        # Answers that rest on what is committed, and those that rest on the write.
        ready: list[tuple[Answer, ErrorCode, Transaction | None]] = []
        staked: list[tuple[Answer, ErrorCode, Transaction | None]] = []
        for request in self._waiting.pop(transactional_id, ()):
            if len(staked) >= MAX_SHARING:
                still_waiting.append(request)
                continue
            verdict = request.rule(_once_complete(latest, now_ms), now_ms)
            if isinstance(verdict, ErrorCode):
                error = verdict
            elif latest and latest.is_prepared:
                still_waiting.append(request)
                continue
            elif isinstance(verdict, First):
                latest = verdict.transaction
                still_waiting.append(request)
                continue
            elif self._has_room(transactional_id, committed, verdict):
                error, latest = ErrorCode.NONE, None if verdict.state is State.DEAD else verdict
            else:
                error = ErrorCode.POLICY_VIOLATION
            answer = self._release(request).answer, error, _once_complete(latest, now_ms)
            (ready if latest is committed else staked).append(answer)
        if still_waiting:
            self._waiting[transactional_id] = dict.fromkeys(still_waiting)
        if latest is not committed:
            self._write(transactional_id, committed, latest, staked)
        for reply, error, transaction in ready:
            reply(error, None if error else transaction)

    def _has_room(
        self, transactional_id: str, before: Transaction | None, after: Transaction
    ) -> bool:
        if before is None and self._tally.ids >= self._config.max_transactional_ids:
            return False
        growth = weigh(transactional_id, after) - weigh(transactional_id, before)
        return self._tally.memory.allows(growth)

    def _write(
        self,
        transactional_id: str,
        before: Transaction | None,
        after: Transaction | None,
        answers: list[tuple[Answer, ErrorCode, Transaction | None]],
    ) -> None:
        tally, is_new = self._tally, before is None
        growth = max(weigh(transactional_id, after) - weigh(transactional_id, before), 0)

        def done(failure: ErrorCode) -> None:
            tally.ids -= is_new
            tally.memory.charge(-growth)
            self._writing.remove(transactional_id)
            if failure:
                # To decide them again would only fail again. While the write is in doubt the
                # writer takes no other, so nothing is built on the value that it may replace.
                for request in self._waiting.pop(transactional_id, ()):
                    self._release(request).answer(failure, None)
            for reply, error, transaction in answers:
                reply(failure or error, None if failure or error else transaction)
            self._decide(transactional_id)

        tally.ids += is_new
        tally.memory.charge(growth)
        self._writing.add(transactional_id)
        self._unrecorded.pop(transactional_id, None)
        apply = partial(self._apply, transactional_id, after)
        self._writer.write([entry(transactional_id, after)], done, apply)

    def _apply(self, transactional_id: str, transaction: Transaction | None) -> None:
        self.restore(transactional_id, transaction)
        if transaction and transaction.is_prepared:
            if transaction.state is State.PREPARE_COMMIT:
                self._tally.commits += 1
            else:
                self._tally.aborts += 1
            self._send_markers(transactional_id, transaction)

    def _send_markers(self, transactional_id: str, transaction: Transaction) -> None:
        done = partial(self._complete, transactional_id, transaction)
        errand = self._markers.write(transaction, self._coordinator_epoch, done)
        self._errands[transactional_id] = errand

    def _complete(self, transactional_id: str, prepared: Transaction) -> None:
        del self._errands[transactional_id]
        self._unrecorded[transactional_id] = completed = prepared.completed(self._runtime.wall_ms())
        self.restore(transactional_id, completed)
        self._decide(transactional_id)
        if self._unrecorded and not self._recorder:
            self._recorder = self._runtime.call_later(RECORD_COMPLETION_SECONDS, self._record)

    def _record(self) -> None:
        unrecorded, self._unrecorded, self._recorder = self._unrecorded, {}, None
        for transactional_id, transaction in unrecorded.items():
            self._writer.write([entry(transactional_id, transaction)], ignore)


def _once_complete(transaction: Transaction | None, now_ms: int) -> Transaction | None:
    return transaction.completed(now_ms) if transaction and transaction.is_prepared else transaction
