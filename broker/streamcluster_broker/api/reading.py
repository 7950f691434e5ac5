# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""One Fetch request: it answers with committed batches, or waits until there are enough."""

from streamcluster_broker.api.call import Call
from streamcluster_broker.api.dispatch import Traffic
from streamcluster_broker.api.leaders import leader_hint
from streamcluster_broker.api.permit import Permit
from streamcluster_broker.api.sources import (
    DEBUGGING_CONSUMER,
    Reach,
    Source,
    end_of_epoch,
    find_source,
    follower_in_rack,
    out_of_range_error,
)
from streamcluster_broker.api.turns import Turns
from streamcluster_broker.metadata.state import NO_NODE
from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.manager import ReplicaManager
from streamcluster_broker.storage.chores import Done
from streamcluster_broker.storage.descriptors import FileSlice
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.fetch import (
    AbortedTransaction,
    EpochEndOffset,
    FetchPartition,
    FetchRequest,
    FetchResponse,
    PartitionData,
)

# A fetch that has some bytes, but fewer than it asked for, looks again no sooner than this.
RECHECK_SECONDS = 0.005
MAX_WAIT_SECONDS = 600.0
# What one reply may cost. Past any of these the client gets the rest with its next fetch.
MAX_READS = 2048
MAX_COPIED_BYTES = 8 << 20
MAX_FILES = 128
CROWDED_BYTES = 64 << 10

_FIRST_WITH_STORAGE_ERROR = 6
_UNKNOWN_PARTITION = (
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
    ErrorCode.UNKNOWN_TOPIC_ID,
    ErrorCode.TOPIC_AUTHORIZATION_FAILED,
)


class Surroundings:
    """What all of a shard's fetches share."""

    def __init__(self, replicas: ReplicaManager, traffic: Traffic) -> None:
        self.replicas = replicas
        self.runtime = replicas.runtime
        self.traffic = traffic
        self.config = replicas.config
        # One append can wake any number of fetches.
        self.turns = Turns(self.runtime)


class Reading:
    """A subclass says which partitions to read, how to wait for them, and what to answer."""

    def __init__(
        self,
        shard: Surroundings,
        call: Call,
        request: FetchRequest,
        reach: Reach,
        permit: Permit | None,
    ) -> None:
        self._shard = shard
        self._call = call
        self._request = request
        self._reach = reach
        self._permit = permit
        self._wanted: list[tuple[Source, FetchPartition, PartitionData]] = []
        self._is_due = request.max_wait_ms <= 0 or request.min_bytes <= 0
        # Some partition has an error, a redirection or a divergence to tell.
        self._is_urgent = False
        self._finished = self._watching = self._has_waited = False
        self._cold_reads = 0
        # A stable read may find the batches cold, and then their aborted transactions.
        self._warmings_left = 1 + request.isolation_level

    def wake(self) -> None:
        # The read waits for the end of the turn, so that it takes all that the turn commits.
        if self._watching:
            self._watching = False
            if self._request.min_bytes > 1:
                self._shard.runtime.call_later(RECHECK_SECONDS, self._try)
            else:
                self._shard.runtime.call_soon(self._try)

    def _watch(self) -> None:
        """Have `wake` called when there may be more to read."""
        raise NotImplementedError

    def _gather(self) -> None:
        """Bring `_wanted` up to date after a wait."""

    def _ask_again(self, permit: Permit) -> None:
        """The ACLs have changed during the wait: fail what may no longer be read."""
        raise NotImplementedError

    def _finish(self) -> None:
        raise NotImplementedError

    def _begin(self, has_data: bool) -> None:
        if has_data or self._is_urgent or self._is_due:
            self._try()
        else:
            self._watching = self._has_waited = True
            self._watch()
        if not self._finished:
            seconds = min(self._request.max_wait_ms / 1000, MAX_WAIT_SECONDS)
            self._call.expire_in(seconds, self._expire)

    def _locate(
        self, key: str | bytes, wanted: FetchPartition, result: PartitionData
    ) -> Source | None:
        """Where to read a partition. None if `result` is complete without a read."""
        if self._permit is not None and (refusal := self._permit.read_refusal(key)):
            self._fail(result, ErrorCode(refusal))
            return None
        replicas, index, offset = self._shard.replicas, wanted.partition, wanted.fetch_offset
        request, reach = self._request, self._reach
        if DEBUGGING_CONSUMER in (request.replica_id, request.replica_state.replica_id):
            reach = Reach.NEAR
        source = find_source(replicas, key, index, wanted.current_leader_epoch, reach)
        if isinstance(source, ErrorCode):
            self._fail(result, source)
            return None
        if wanted.last_fetched_epoch >= 0:
            epoch, end_offset = end_of_epoch(source, wanted.last_fetched_epoch)
            if epoch < 0 or offset < source.log.start_offset:
                self._fail(result, out_of_range_error(source, offset))
                return None
            if epoch < wanted.last_fetched_epoch or end_offset < offset:
                # Only the leader's log says where a client's history is wrong.
                if not isinstance(source, Leader):
                    self._fail(result, ErrorCode.NOT_LEADER_OR_FOLLOWER)
                    return None
                result.diverging_epoch = EpochEndOffset(epoch=epoch, end_offset=end_offset)
                self._answer_unread(source, result)
                return None
        if reach is Reach.FAR and isinstance(source, Leader):
            node = follower_in_rack(replicas, source, index, request.rack_id, offset)
            if node != NO_NODE:
                result.preferred_read_replica = node
                self._answer_unread(source, result)
                return None
        return source

    def _answer_unread(self, source: Source, result: PartitionData) -> None:
        log = source.log
        self._is_urgent = True
        result.log_start_offset = log.start_offset
        if log.high_watermark >= source.inherited_end:
            result.high_watermark = log.high_watermark
            result.last_stable_offset = log.last_stable_offset

    def _expire(self) -> None:
        self._is_due = True
        self._try()

    def _try(self) -> None:
        if self._finished or self._cold_reads:
            return
        turns, now = self._shard.turns, self._shard.runtime.now()
        if self._has_waited:
            self._has_waited, self._call.timed_from = False, now
            self._gather()
        if now > turns.ends_at and turns.is_over():
            turns.wait(self._try)
            return
        if self._permit is not None and self._permit.is_outdated:
            self._permit = self._permit.renewed()
            self._ask_again(self._permit)
        total, has_more = self._read()
        if not self._cold_reads and (
            total >= self._request.min_bytes or has_more or self._is_urgent or self._is_due
        ):
            self._finished = True
            self._finish()
            return
        for _, _, result in self._wanted:
            if isinstance(result.records, FileSlice):
                result.records.release()
            result.records, result.aborted_transactions = b"", None
        if not self._cold_reads:
            self._watching = self._has_waited = True
            self._watch()

    def _read(self) -> tuple[int, bool]:
        """Fill in the results: how many bytes they hold, and whether any were left behind."""
        shard, only_stable = self._shard, self._request.isolation_level
        budget = min(self._request.max_bytes, shard.config.fetch_max_bytes)
        if shard.traffic.is_crowded:
            budget = min(budget, CROWDED_BYTES)
        total = reads = copied = files = 0
        has_more = False
        for source, wanted, result in self._wanted:
            log, offset = source.log, wanted.fetch_offset
            if not source.active:
                self._fail(result, ErrorCode.NOT_LEADER_OR_FOLLOWER)
                continue
            if not log.start_offset <= offset <= log.end_offset:
                self._fail(result, out_of_range_error(source, offset))
                continue
            if result.error_code:
                continue
            limit, stable = log.high_watermark, log.last_stable_offset
            result.log_start_offset = log.start_offset
            # A new leader's marks may be behind what its predecessor showed; they stay unsaid.
            if limit >= source.inherited_end:
                result.high_watermark, result.last_stable_offset = limit, stable
            if only_stable:
                limit, result.aborted_transactions = stable, []
            if offset >= limit:
                continue
            room = min(wanted.partition_max_bytes, budget - total)
            if reads and (
                (room <= 0 and (total or self._cold_reads))
                or reads >= MAX_READS
                or copied >= MAX_COPIED_BYTES
                or files >= MAX_FILES
            ):
                has_more = True
                continue
            reads += 1
            try:
                found = log.read(offset, limit, max(room, 1))
            except OSError:
                self._fail(result, ErrorCode.KAFKA_STORAGE_ERROR)
                continue
            if found is None:
                has_more = True
                if self._warmings_left:
                    budget -= room
                    log.warm(offset, max(room, 1), self._await_disk(source, result))
                continue
            records, next_offset = found
            size = len(records)
            # Only the first batch of an answer may pass the limits, so that a reader gets on.
            fits = not total or size <= room
            if fits and only_stable:
                fits = self._list_aborted(source, offset, next_offset, result)
            if not fits:
                next_offset = offset
                if isinstance(records, FileSlice):
                    records.release()
            else:
                result.records = records
                total += size
                if type(records) is bytes:
                    copied += size
                else:
                    files += 1
            has_more = has_more or next_offset < limit
        return total, has_more

    def _list_aborted(self, source: Source, start: int, end: int, result: PartitionData) -> bool:
        """False if they are not in memory, so that the batches cannot go out yet."""
        aborted = source.log.aborted_between(start, end)
        if aborted:
            result.aborted_transactions = [
                AbortedTransaction(producer_id=producer_id, first_offset=first_offset)
                for producer_id, first_offset in aborted
            ]
        elif aborted is None and self._warmings_left:
            source.log.warm_aborted(start, end, self._await_disk(source, result))
        return aborted is not None

    def _await_disk(self, source: Source, result: PartitionData) -> Done:
        def warmed(error: Exception | None) -> None:
            if error and source.active:
                self._fail(result, ErrorCode.KAFKA_STORAGE_ERROR)
            self._cold_reads -= 1
            if not self._cold_reads:
                self._warmings_left -= 1
                self._try()

        self._cold_reads += 1
        return warmed

    def _fail(self, result: PartitionData, error: ErrorCode) -> None:
        is_too_old = self._call.version < _FIRST_WITH_STORAGE_ERROR
        if error is ErrorCode.KAFKA_STORAGE_ERROR and is_too_old:
            error = ErrorCode.NOT_LEADER_OR_FOLLOWER
        result.error_code = error
        result.high_watermark = result.last_stable_offset = result.log_start_offset = -1
        result.aborted_transactions = [] if error in _UNKNOWN_PARTITION else None
        self._is_urgent = True

    def _reply(self, response: FetchResponse) -> None:
        if self._is_urgent:
            self._note_errors(response)
        self._call.reply(response)

    def _note_errors(self, response: FetchResponse) -> None:
        replicas, endpoints = self._shard.replicas, response.node_endpoints
        listener = self._call.arrival.listener
        for topic in response.responses:
            for result in topic.partitions:
                if error := result.error_code:
                    self._shard.traffic.errors[error] += 1
                    key, index = topic.topic or topic.topic_id, result.partition_index
                    result.current_leader = leader_hint(
                        replicas, key, index, error, endpoints, listener
                    )
