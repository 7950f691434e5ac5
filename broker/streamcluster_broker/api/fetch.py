"""Fetch: answer with committed batches, or wait until a high watermark moves.

There are no fetch sessions: every answer names session 0, so clients send full requests.
"""

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.dispatch import Traffic
from streamcluster_broker.api.leaders import find_leader, leader_hint
from streamcluster_broker.api.turns import Turns
from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.manager import ReplicaManager
from streamcluster_broker.storage.files import FileSlice
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.fetch import (
    FetchableTopicResponse,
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


class FetchApi:
    def __init__(self, replicas: ReplicaManager, traffic: Traffic) -> None:
        self.replicas = replicas
        self.runtime = replicas.runtime
        self.traffic = traffic
        self.config = replicas.config
        # One append can wake any number of fetches.
        self.turns = Turns(self.runtime)

    def handlers(self) -> Handlers:
        return {FetchRequest: self._fetch}

    def _fetch(self, call: Call, request: FetchRequest) -> None:
        if request.session_epoch > 0:
            call.reply(FetchResponse(error_code=ErrorCode.FETCH_SESSION_ID_NOT_FOUND))
        else:
            _Fetch(self, call, request).start()


class _Fetch:
    __slots__ = (
        "_api", "_call", "_cold_reads", "_failed", "_finished", "_has_waited", "_is_due",
        "_may_warm", "_request", "_response", "_wanted", "_watching",
    )  # fmt: skip

    def __init__(self, api: FetchApi, call: Call, request: FetchRequest) -> None:
        self._api = api
        self._call = call
        self._request = request
        self._response = FetchResponse()
        self._wanted: list[tuple[Leader, FetchPartition, PartitionData]] = []
        self._failed = self._finished = self._watching = self._is_due = self._has_waited = False
        self._cold_reads = 0
        self._may_warm = True

    def start(self) -> None:
        request, replicas = self._request, self._api.replicas
        has_data = False
        for topic in request.topics:
            key = topic.topic or topic.topic_id
            results = []
            for wanted in topic.partitions:
                result = PartitionData(partition_index=wanted.partition, high_watermark=-1)
                results.append(result)
                leader = find_leader(replicas, key, wanted.partition, wanted.current_leader_epoch)
                if isinstance(leader, Leader):
                    self._wanted.append((leader, wanted, result))
                    has_data = has_data or wanted.fetch_offset != leader.log.high_watermark
                else:
                    self._fail(result, leader)
            self._response.responses.append(
                FetchableTopicResponse(
                    topic=topic.topic, topic_id=topic.topic_id, partitions=results
                )
            )
        self._is_due = request.max_wait_ms <= 0 or request.min_bytes <= 0 or not self._wanted
        if has_data or self._failed or self._is_due:
            self._try()
        else:
            self._watch()
        if not self._finished:
            self._call.expire_in(min(request.max_wait_ms / 1000, MAX_WAIT_SECONDS), self._expire)

    def _watch(self) -> None:
        self._watching = self._has_waited = True
        wake = self._wake
        for leader, _, _ in self._wanted:
            leader.watchers[wake] = None

    def _wake(self) -> None:
        # The read waits for the end of the turn, so that it takes all that the turn commits.
        if self._watching:
            self._watching = False
            if self._request.min_bytes > 1:
                self._api.runtime.call_later(RECHECK_SECONDS, self._try)
            else:
                self._api.runtime.call_soon(self._try)

    def _expire(self) -> None:
        self._is_due = True
        self._try()

    def _try(self) -> None:
        if self._finished or self._cold_reads:
            return
        turns, now = self._api.turns, self._api.runtime.now()
        if self._has_waited:
            self._has_waited, self._call.timed_from = False, now
        if now > turns.ends_at and turns.is_over():
            turns.wait(self._try)
            return
        total, has_more = self._read()
        if not self._cold_reads and (
            total >= self._request.min_bytes or has_more or self._failed or self._is_due
        ):
            self._finish()
            return
        for _, _, result in self._wanted:
            if isinstance(result.records, FileSlice):
                result.records.release()
            result.records = b""
        if not self._cold_reads:
            self._watch()

    def _read(self) -> tuple[int, bool]:
        """Fill in the results: how many bytes they hold, and whether any were left behind."""
        api = self._api
        budget = min(self._request.max_bytes, api.config.fetch_max_bytes)
        if api.traffic.is_crowded:
            budget = min(budget, CROWDED_BYTES)
        total = reads = copied = files = 0
        has_more = False
        for leader, wanted, result in self._wanted:
            log, offset = leader.log, wanted.fetch_offset
            if not leader.active:
                self._fail(result, ErrorCode.NOT_LEADER_OR_FOLLOWER)
                continue
            if not log.start_offset <= offset <= log.end_offset:
                self._fail(result, ErrorCode.OFFSET_OUT_OF_RANGE)
                continue
            watermark = log.high_watermark
            result.log_start_offset = log.start_offset
            # A new leader's mark may be behind what its predecessor showed; it stays unsaid.
            if watermark >= leader.inherited_end:
                result.high_watermark = result.last_stable_offset = watermark
            if offset >= watermark or result.error_code:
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
                found = log.read(offset, watermark, max(room, 1))
            except OSError:
                self._fail(result, ErrorCode.KAFKA_STORAGE_ERROR)
                continue
            if found is None:
                has_more = True
                if self._may_warm:
                    budget -= room
                    self._warm(leader, offset, max(room, 1), result)
                continue
            records, next_offset = found
            size = len(records)
            # Only the first batch of an answer may pass the limits, so that a reader gets on.
            if total and size > room:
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
            has_more = has_more or next_offset < watermark
        return total, has_more

    def _warm(self, leader: Leader, offset: int, size: int, result: PartitionData) -> None:
        def warmed(error: Exception | None) -> None:
            if error and leader.active:
                self._fail(result, ErrorCode.KAFKA_STORAGE_ERROR)
            self._cold_reads -= 1
            if not self._cold_reads:
                self._may_warm = False
                self._try()

        self._cold_reads += 1
        leader.log.warm(offset, size, warmed)

    def _fail(self, result: PartitionData, error: ErrorCode) -> None:
        result.error_code = error
        self._failed = True

    def _finish(self) -> None:
        self._finished = True
        wake = self._wake
        for leader, _, _ in self._wanted:
            leader.watchers.pop(wake, None)
        if self._failed:
            self._note_errors()
        self._call.reply(self._response)

    def _note_errors(self) -> None:
        replicas, endpoints = self._api.replicas, self._response.node_endpoints
        for topic in self._response.responses:
            for result in topic.partitions:
                if error := result.error_code:
                    self._api.traffic.errors[error] += 1
                    key, index = topic.topic or topic.topic_id, result.partition_index
                    result.current_leader = leader_hint(replicas, key, index, error, endpoints)
