# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""Produce: append each batch, and answer once it is as durable as the client asked."""

from collections.abc import Iterator

from streamcluster_broker.api.call import Call, Handlers, UnfinishedError
from streamcluster_broker.api.dispatch import Traffic
from streamcluster_broker.api.leaders import leader_hint
from streamcluster_broker.api.overtaking import OvertakingGuard
from streamcluster_broker.api.turns import TURN_SECONDS
from streamcluster_broker.api.unverified import UnverifiedBatches
from streamcluster_broker.api.writes import ACKS_ALL, internal_topic, too_few_replicas, too_large
from streamcluster_broker.metadata.state import INTERNAL_TOPICS
from streamcluster_broker.replication.leader import UNVERIFIED, Leader
from streamcluster_broker.replication.manager import NO_LEADERS, ReplicaManager
from streamcluster_broker.replication.redirect import refuse_after_handover
from streamcluster_wire.batch import read_header
from streamcluster_wire.compression import Compression
from streamcluster_wire.errors import BatchError, ErrorCode, RecordsError
from streamcluster_wire.messages.produce import (
    BatchIndexAndErrorMessage,
    PartitionProduceData,
    PartitionProduceResponse,
    ProduceRequest,
    ProduceResponse,
    TopicProduceResponse,
)

FIRST_VERSION = 3
FIRST_ZSTD_VERSION = 7

# With these a producer also learns where the log starts, and so whether retention took its records.
_JUDGED_BY_THE_LOG = frozenset(
    {
        ErrorCode.INVALID_PRODUCER_EPOCH,
        ErrorCode.INVALID_RECORD,
        ErrorCode.INVALID_TIMESTAMP,
        ErrorCode.INVALID_TXN_STATE,
        ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
    }
)

_Write = tuple[str | bytes, PartitionProduceData, PartitionProduceResponse]


class _Reply:
    """A response that waits for some of its partitions."""

    def __init__(self, api: "ProduceApi", call: Call, response: ProduceResponse, acks: int) -> None:
        self.api = api
        self.acks = acks
        self.call = call
        self.response = response
        self.parts: list[_Part] = []
        self.failed = False
        # One more than the unsettled parts, until all of them have been added.
        self.waiting = 1

    def part_done(self) -> None:
        self.waiting -= 1
        if not self.waiting:
            self.parts.clear()
            if self.failed:
                self.api.note_errors(self.response, self.call.arrival.listener)
            if self.acks:
                self.call.reply(self.response)
            elif self.failed:
                # With no reply, a closed connection is the only way to make the client look again.
                self.call.hang_up()
            else:
                self.call.skip_reply()

    def expire(self) -> None:
        for part in list(self.parts):
            part.settle(ErrorCode.REQUEST_TIMED_OUT)


class _Part:
    """Implements `Waiter` for one partition of a reply."""

    def __init__(self, reply: _Reply, result: PartitionProduceResponse) -> None:
        self._reply: _Reply | None = reply
        self._result = result
        self._reply.waiting += 1
        self._reply.parts.append(self)

    def settle(self, error: int) -> None:
        reply, self._reply = self._reply, None
        if reply:
            if error:
                reply.failed = True
                self._result.error_code, self._result.base_offset = error, -1
            reply.part_done()

    def flushed(self, error: Exception | None) -> None:
        self.settle(ErrorCode.KAFKA_STORAGE_ERROR if error else ErrorCode.NONE)

    def is_abandoned(self) -> bool:
        return self._reply is None


class ProduceApi:
    def __init__(self, replicas: ReplicaManager, traffic: Traffic) -> None:
        self._replicas = replicas
        self._traffic = traffic
        self._now = replicas.runtime.now
        self._overtaking = OvertakingGuard(replicas.runtime)
        self._unverified = UnverifiedBatches(replicas.verifier)

    def handlers(self) -> Handlers:
        return {ProduceRequest: self._produce}

    def note_errors(self, response: ProduceResponse, listener: str) -> None:
        for topic in response.responses:
            for result in topic.partition_responses:
                if error := result.error_code:
                    self._traffic.errors[error] += 1
                    key, endpoints = topic.name or topic.topic_id, response.node_endpoints
                    hint = leader_hint(
                        self._replicas, key, result.index, error, endpoints, listener
                    )
                    result.current_leader = hint

    def _produce(self, call: Call, request: ProduceRequest) -> None:
        response = ProduceResponse()
        reply = _Reply(self, call, response, request.acks)
        is_valid = -1 <= request.acks <= 1 and call.version >= FIRST_VERSION
        # The clock is read only from the second partition on.
        is_first, until = True, 0.0
        later: list[_Write] = []
        for topic in request.topic_data:
            key = topic.name or topic.topic_id
            results = []
            for data in topic.partition_data:
                result = PartitionProduceResponse(index=data.index, base_offset=-1)
                results.append(result)
                if is_first:
                    is_first = False
                elif not until:
                    until = self._now() + TURN_SECONDS
                elif later or self._now() > until:
                    later.append((key, data, result))
                    continue
                self._write(key, data, result, reply, request, is_valid)
            response.responses.append(
                TopicProduceResponse(
                    name=topic.name, topic_id=topic.topic_id, partition_responses=results
                )
            )
        if later:
            raise UnfinishedError(self._write_later(later, reply, request, is_valid))
        self._answer(reply, request)

    def _write_later(
        self, writes: list[_Write], reply: _Reply, request: ProduceRequest, is_valid: bool
    ) -> Iterator[None]:
        for key, data, result in writes:
            yield
            self._write(key, data, result, reply, request, is_valid)
        self._answer(reply, request)

    def _answer(self, reply: _Reply, request: ProduceRequest) -> None:
        if reply.waiting > 1:
            reply.call.expire_in(request.timeout_ms / 1000, reply.expire)
        reply.part_done()

    def _write(
        self,
        key: str | bytes,
        data: PartitionProduceData,
        result: PartitionProduceResponse,
        reply: _Reply,
        request: ProduceRequest,
        is_valid: bool,
        verified_at: int = UNVERIFIED,
    ) -> None:
        acks = request.acks
        leader, batch = self._replicas.leaders.get(key, NO_LEADERS).get(data.index), data.records
        try:
            if leader is None or not is_valid:
                raise BatchError(self._why_refused(reply.call, acks, key, data.index), "")
            config = leader.config
            if leader.topic in INTERNAL_TOPICS:
                raise internal_topic()
            if not leader.accepts_writes:
                if acks:
                    refuse_after_handover(leader, _Part(reply, result).settle)
                raise BatchError(ErrorCode.NOT_LEADER_OR_FOLLOWER, "")
            if self._overtaking.refused and batch:
                self._overtaking.check(key, data.index, batch, leader.log.producers)
            if batch is None:
                raise BatchError(ErrorCode.INVALID_RECORD, "a partition has no record batch")
            if len(batch) > config.max_message_bytes:
                raise too_large(leader, len(batch))
            if reply.call.version < FIRST_ZSTD_VERSION and _is_zstd(batch):
                raise BatchError(ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, "")
            if acks == ACKS_ALL and not leader.has_min_isr:
                raise too_few_replicas()
            if request.transactional_id is not None and verified_at == UNVERIFIED:
                if self._awaits_coordinator(leader, key, batch, result, reply, request):
                    return
                verified_at = leader.log.end_offset
            base, info = leader.append(batch, verified_at)
            self._traffic.records_in += info.record_count
            result.base_offset = base
            result.log_start_offset = leader.log.start_offset
            if config.log_append_time:
                result.log_append_time_ms = info.max_timestamp
            if acks == ACKS_ALL:
                leader.await_commit(base + info.offset_span, _Part(reply, result))
            elif acks and config.flush_each_write:
                leader.log.sync(_Part(reply, result).flushed)
        except BatchError as error:
            self._refuse(key, batch, result, reply, error)
            if leader and batch and _was_judged_by_the_log(batch, error.code):
                result.log_start_offset = leader.log.start_offset

    def _awaits_coordinator(
        self,
        leader: Leader,
        key: str | bytes,
        batch: memoryview,
        result: PartitionProduceResponse,
        reply: _Reply,
        request: ProduceRequest,
    ) -> bool:
        info = self._unverified.header_if_unverified(leader, batch)
        if info is None:
            return False
        part = _Part(reply, result)
        # Not the request itself, whose views must not outlive its handler.
        acks = request.acks

        def verified(copy: memoryview, verdict: int | BatchError) -> None:
            if isinstance(verdict, BatchError):
                self._refuse(key, copy, result, reply, verdict)
                if verdict.code == ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER:
                    result.log_start_offset = leader.log.start_offset
            else:
                data = PartitionProduceData(index=result.index, records=copy)
                # If the reply has timed out, nothing more may wait on it.
                terms = ProduceRequest(acks=0 if part.is_abandoned() else acks)
                self._write(key, data, result, reply, terms, True, verdict)
            part.settle(ErrorCode.NONE)

        transactional_id, version = request.transactional_id or "", reply.call.version
        self._unverified.hold(leader, transactional_id, version, batch, info, verified)
        return True

    def _refuse(
        self,
        key: str | bytes,
        batch: memoryview | None,
        result: PartitionProduceResponse,
        reply: _Reply,
        error: BatchError,
    ) -> None:
        result.error_code, result.error_message = error.code, error.message or None
        if isinstance(error, RecordsError):
            result.record_errors = [
                BatchIndexAndErrorMessage(batch_index=index, batch_index_error_message=reason)
                for index, reason in error.records
            ]
        reply.failed = True
        self._overtaking.note_refusal(key, result.index, batch, error.code)

    def _why_refused(self, call: Call, acks: int, topic_key: str | bytes, index: int) -> ErrorCode:
        if call.version < FIRST_VERSION:
            return ErrorCode.UNSUPPORTED_VERSION
        if not -1 <= acks <= 1:
            return ErrorCode.INVALID_REQUIRED_ACKS
        return self._replicas.why_not_leader(topic_key, index)


def _was_judged_by_the_log(batch: memoryview, error: ErrorCode) -> bool:
    """As Kafka divides the work: it refuses the rest before they reach the log."""
    try:
        info = read_header(batch)
    except BatchError:
        return False
    is_fenced = error == ErrorCode.INVALID_PRODUCER_EPOCH and info.is_transactional
    return error in _JUDGED_BY_THE_LOG and info.size == len(batch) and not is_fenced


def _is_zstd(batch: memoryview) -> bool:
    try:
        return read_header(batch).compression == Compression.ZSTD
    except BatchError:
        return False  # the append says what is wrong with it
