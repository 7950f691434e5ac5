"""A led partition as a coordinator's journal: it appends at acks=all, and replays the log."""

from collections import deque
from collections.abc import Callable
from functools import partial

from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.redirect import refuse_after_handover
from streamcluster_broker.runtime import Runtime
from streamcluster_wire.errors import BatchError, ErrorCode

TIMEOUT_SECONDS = 5.0
REPLAY_BYTES = 256 * 1024


class _Write:
    """Implements `Waiter`."""

    def __init__(self, runtime: Runtime, done: Callable[[int], None]) -> None:
        self._done: Callable[[int], None] | None = done
        expire = partial(self.settle, ErrorCode.REQUEST_TIMED_OUT)
        self._timer = runtime.call_later(TIMEOUT_SECONDS, expire)

    def settle(self, error: int) -> None:
        done, self._done = self._done, None
        if done:
            self._timer.cancel()
            done(error)

    def is_abandoned(self) -> bool:
        return self._done is None


class PartitionJournal:
    def __init__(self, runtime: Runtime, leader: Leader) -> None:
        self._runtime = runtime
        self._leader = leader
        # Each is called once the high watermark reaches its offset.
        self._due: deque[tuple[int, Callable[[], None]]] = deque()
        self.on_marker: Callable[[int, bool], None] | None = None
        leader.on_marker = self._marker_appended

    @property
    def high_watermark(self) -> int:
        return self._leader.log.high_watermark

    def append(
        self,
        batch: bytearray,
        done: Callable[[int], None],
        committed: Callable[[], None] | None = None,
        guard: int | None = None,
    ) -> None:
        def answer(error: int) -> None:
            # The leader settles its waiters before it wakes its watchers.
            self._call_due()
            done(error)

        leader = self._leader
        if not leader.accepts_writes:
            refuse_after_handover(leader, done)
        elif not leader.has_min_isr:
            done(ErrorCode.NOT_ENOUGH_REPLICAS)
        else:
            try:
                if guard is None:
                    leader.append(memoryview(batch))
                else:
                    leader.append_unsequenced(memoryview(batch), guard)
            except BatchError as error:
                done(error.code)
            else:
                end = leader.log.end_offset
                if committed:
                    self.when_committed(committed)
                leader.await_commit(end, _Write(self._runtime, answer))

    def verify(
        self,
        transactional_id: str,
        producer_id: int,
        producer_epoch: int,
        add: bool,
        done: Callable[[int, int], None],
    ) -> None:
        leader = self._leader
        leader.host.verifier.verify(
            leader, transactional_id, producer_id, producer_epoch, add, done
        )

    def when_committed(self, committed: Callable[[], None]) -> None:
        self._due.append((self._leader.log.end_offset, committed))
        self._call_due()

    def replay(self, consume: Callable[[bytes], None], done: Callable[[bool], None]) -> None:
        def read(complete: bool) -> None:
            if complete:
                self.when_committed(partial(done, True))
            else:
                done(False)

        self.read_all(consume, read)

    def read_all(self, consume: Callable[[bytes], None], done: Callable[[bool], None]) -> None:
        leader, log = self._leader, self._leader.log
        offset = log.start_offset

        def step(error: Exception | None = None) -> None:
            nonlocal offset
            if not leader.active:
                return
            if error or offset >= log.end_offset:
                done(not error)
                return
            offset = max(offset, log.start_offset)
            try:
                found = log.read(offset, log.end_offset, REPLAY_BYTES)
                if found is None:
                    log.warm(offset, REPLAY_BYTES, step)
                    return
                data, offset = found
                if not isinstance(data, bytes):
                    part, data = data, data.read()
                    part.release()
            except OSError:
                done(False)
                return
            consume(data)
            self._runtime.call_later(0, step)

        step()

    def _marker_appended(self, producer_id: int, commit: bool) -> None:
        if self.on_marker:
            self.when_committed(partial(self.on_marker, producer_id, commit))

    def _call_due(self) -> None:
        leader, due = self._leader, self._due
        while due and leader.active and due[0][0] <= leader.log.high_watermark:
            due.popleft()[1]()
        if due and leader.active:
            leader.watchers[self._call_due] = None
