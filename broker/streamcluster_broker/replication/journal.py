"""A led partition as a coordinator's journal: it appends at acks=all, and replays the log."""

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

    def append(self, batch: bytearray, done: Callable[[int], None]) -> None:
        leader = self._leader
        if not leader.accepts_writes:
            refuse_after_handover(leader, done)
        elif not leader.has_min_isr:
            done(ErrorCode.NOT_ENOUGH_REPLICAS)
        else:
            try:
                leader.append(memoryview(batch))
            except BatchError as error:
                done(error.code)
            else:
                leader.await_commit(leader.log.end_offset, _Write(self._runtime, done))

    def replay(self, consume: Callable[[bytes], None], done: Callable[[bool], None]) -> None:
        """Reads to the log's end: the high watermark may be behind what was acknowledged."""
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
