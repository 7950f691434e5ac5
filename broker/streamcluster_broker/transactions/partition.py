"""One led partition of the transactions topic: loading it, timeouts, and the expiry of ids."""

import logging
from functools import partial
from itertools import islice

from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups.journal import Journal
from streamcluster_broker.runtime import Runtime, Timer
from streamcluster_broker.transactions import records, rules
from streamcluster_broker.transactions.ledger import Ledger
from streamcluster_broker.transactions.tally import Tally
from streamcluster_broker.transactions.transaction import Transaction
from streamcluster_wire.errors import BatchError, ErrorCode, MalformedError
from streamcluster_wire.records import read_records

logger = logging.getLogger(__name__)

RELOAD_SECONDS = 5.0
TICK_SECONDS = 1.0
EXPIRY_SWEEP_SECONDS = 60.0
# Of each kind, so that a tick stays short.
CHANGES_PER_TICK = 500


class TransactionPartition:
    def __init__(
        self,
        index: int,
        runtime: Runtime,
        config: BrokerConfig,
        journal: Journal,
        ledger: Ledger,
        tally: Tally,
        new_id: rules.NewId,
    ) -> None:
        self.ledger = ledger
        self._index = index
        self._runtime = runtime
        self._config = config
        self._journal = journal
        self._tally = tally
        self._new_id = new_id
        self._damaged = self._closed = False
        self._swept_at = runtime.now()
        self._timer: Timer | None = None

    def load(self) -> None:
        self._damaged = False
        self.ledger.clear()
        self._journal.replay(self._consume, self._finish_load)

    def close(self) -> None:
        self._closed = True
        if self._timer:
            self._timer.cancel()
        self.ledger.close()

    def _consume(self, run: bytes) -> None:
        if self._closed or self._damaged:
            return
        try:
            for key, value in {record.key: record.value for record in read_records(run)}.items():
                transaction = None if value is None else records.read_value(value)
                self.ledger.restore(records.read_key(key or b""), transaction)
        except (BatchError, MalformedError) as error:
            # To pass over a record could turn a commit into an abort.
            logger.error("transactions partition %d holds a bad record: %s", self._index, error)
            self._damaged = True

    def _finish_load(self, complete: bool) -> None:
        if self._closed:
            return
        if complete and not self._damaged:
            self._timer = self._runtime.call_later(TICK_SECONDS, self._tick)
            self.ledger.start()
        else:
            logger.warning("transactions partition %d could not be read; trying again", self._index)
            self._timer = self._runtime.call_later(RELOAD_SECONDS, self.load)

    def _tick(self) -> None:
        self._timer = self._runtime.call_later(TICK_SECONDS, self._tick)
        if self.ledger.open:
            self._abort_overdue()
        pause = min(EXPIRY_SWEEP_SECONDS, self._config.transactional_id_expiration_ms / 1000)
        if self._runtime.now() >= self._swept_at + pause:
            self._forget_unused()

    def _abort_overdue(self) -> None:
        ledger, now_ms = self.ledger, self._runtime.wall_ms()
        overdue = (name for name, each in ledger.open.items() if rules.is_overdue(each, now_ms))
        rule = partial(rules.time_out, self._new_id)
        for name in list(islice(overdue, CHANGES_PER_TICK)):
            ledger.submit(name, rule, partial(self._timed_out, name))

    def _timed_out(self, name: str, _error: ErrorCode, aborted: Transaction | None) -> None:
        if aborted:
            self._tally.timeouts += 1
            logger.info("aborted a transaction of %.200r after %d ms", name, aborted.timeout_ms)

    def _forget_unused(self) -> None:
        ledger, expiration_ms = self.ledger, self._config.transactional_id_expiration_ms
        since_ms = self._runtime.wall_ms() - expiration_ms
        unused = (n for n, each in ledger.transactions.items() if rules.is_unused(each, since_ms))
        names = list(islice(unused, CHANGES_PER_TICK))
        if len(names) < CHANGES_PER_TICK:
            self._swept_at = self._runtime.now()
        for name in names:
            ledger.submit(name, partial(rules.expire, expiration_ms), lambda _error, _gone: None)
