"""A coordinator's journal in memory, whose appends a test can delay and fail."""

from collections import Counter, deque
from dataclasses import dataclass
from functools import partial

from streamcluster_wire.batch import read_header, stamp
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.markers import build_marker
from streamcluster_wire.records import read_records

IN_DOUBT = ErrorCode.REQUEST_TIMED_OUT, ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND
OFFSETS_PER_BATCH = 1 << 20


@dataclass
class _Append:
    batch: bytearray
    done: object
    committed: object
    guard: object = None
    is_written: bool = False


class FakeJournal:
    """Commits at once, unless `slow`: then each append waits for `settle`."""

    def __init__(self, runtime):
        self.batches = []
        self.slow = False
        self.readable = True
        self.waiting = deque()
        self.on_marker = None
        # Verifications wait here while `verdict` is None.
        self.verdict = ErrorCode.NONE
        self.verifying = deque()
        self.verified = []
        self._runtime = runtime
        self._markers = Counter()
        self._lag = 0
        self._after_lag = []

    @property
    def high_watermark(self):
        return (len(self.batches) - self._lag) * OFFSETS_PER_BATCH

    def append(self, batch, done, committed=None, guard=None):
        self.waiting.append(_Append(batch, done, committed, guard))
        if not self.slow:
            self._finish(ErrorCode.NONE)

    def settle(self, error=ErrorCode.NONE):
        """End the oldest append. One in doubt goes on waiting until it is settled with no error."""
        self._finish(error)
        self._runtime.run_ready()

    def mark(self, producer_id, commit):
        """Append a marker, as the transaction's coordinator would."""

        def committed():
            self._markers[producer_id] += 1
            if self.on_marker:
                self.on_marker(producer_id, commit)

        self.append(build_marker(producer_id, 0, commit, 0, 0), lambda _: None, committed)
        self._runtime.run_ready()

    def verify(self, transactional_id, producer_id, producer_epoch, add, done):
        self.verified.append((transactional_id, producer_id, producer_epoch, add))
        answer = partial(done, ErrorCode.NONE, self._markers[producer_id])
        if self.verdict is None:
            self.verifying.append(answer)
        else:
            done(self.verdict, self._markers[producer_id])

    def lag_by(self, batches):
        """Leave the last batches above the high watermark, as a new leader may find them."""
        self._lag = batches

    def catch_up(self):
        self._lag, callbacks, self._after_lag = 0, self._after_lag, []
        for committed in callbacks:
            committed()
        self._runtime.run_ready()

    def when_committed(self, committed):
        if self._lag:
            self._after_lag.append(committed)
        else:
            committed()

    def read_all(self, consume, done):
        for start in range(0, len(self.batches), 5):
            self._runtime.call_soon(partial(consume, b"".join(self.batches[start : start + 5])))
        self._runtime.call_soon(partial(done, self.readable))

    def replay(self, consume, done):
        self.read_all(consume, lambda whole: self.when_committed(partial(done, whole)))

    def compacted(self):
        latest = {record.key: record.value for record in read_records(b"".join(self.batches))}
        return {key: value for key, value in latest.items() if value is not None}

    def _finish(self, error):
        append = self.waiting[0]
        if append.is_written and error:
            return
        is_stale = append.guard not in (None, self._markers[read_header(append.batch).producer_id])
        if is_stale:
            error = ErrorCode.INVALID_TXN_STATE
        if not append.is_written and (not error or error in IN_DOUBT):
            stamp(memoryview(append.batch), len(self.batches) * OFFSETS_PER_BATCH, 0)
            self.batches.append(bytes(append.batch))
        if error not in IN_DOUBT:
            self.waiting.popleft()
        if not error and append.committed:
            append.committed()
        was_answered, append.is_written = append.is_written, True
        if not was_answered:
            append.done(error)
