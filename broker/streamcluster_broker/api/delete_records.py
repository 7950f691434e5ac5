"""DeleteRecords: raise a log's start, and answer once no failover or crash can undo that."""

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.leaders import find_leader
from streamcluster_broker.metadata.state import INTERNAL_TOPICS
from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.manager import ReplicaManager
from streamcluster_broker.replication.replica import Replica
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.offsets import (
    DeleteRecordsPartitionResult,
    DeleteRecordsRequest,
    DeleteRecordsResponse,
    DeleteRecordsTopicResult,
)

# In place of an offset.
HIGH_WATERMARK = -1
MAX_WAIT_SECONDS = 600.0
# A request looks again after the first of these, and then ever less often.
FIRST_LOOK_SECONDS = 0.002
LONGEST_PAUSE_SECONDS = 0.2


class DeleteRecordsApi:
    def __init__(self, replicas: ReplicaManager) -> None:
        self._replicas = replicas

    def handlers(self) -> Handlers:
        return {DeleteRecordsRequest: self._delete_records}

    def _delete_records(self, call: Call, request: DeleteRecordsRequest) -> None:
        # Of a partition that is named twice, the last offset counts.
        offsets: dict[str, dict[int, int]] = {}
        for topic in request.topics:
            for wanted in topic.partitions:
                offsets.setdefault(topic.name, {})[wanted.partition_index] = wanted.offset
        response, deletions = DeleteRecordsResponse(), []
        for name, by_index in offsets.items():
            results = []
            for index, offset in by_index.items():
                result = DeleteRecordsPartitionResult(partition_index=index, low_watermark=-1)
                results.append(result)
                if isinstance(found := self._find(name, index), Replica):
                    deletions.append(_Deletion(found, offset, result))
                else:
                    result.error_code = found
            response.topics.append(DeleteRecordsTopicResult(name=name, partitions=results))
        seconds = min(request.timeout_ms / 1000, MAX_WAIT_SECONDS)
        _Wait(self._replicas, call, response, deletions).start(seconds)

    def _find(self, name: str, index: int) -> Replica | ErrorCode:
        leader = find_leader(self._replicas, name, index, -1)
        if name in INTERNAL_TOPICS and leader is not ErrorCode.UNKNOWN_TOPIC_OR_PARTITION:
            return ErrorCode.INVALID_TOPIC_EXCEPTION
        if not isinstance(leader, Leader):
            return leader
        if leader.config.log.compact and not leader.config.log.delete:
            return ErrorCode.POLICY_VIOLATION
        return self._replicas.replicas[self._replicas.state.topics[name].id, index]


class _Deletion:
    def __init__(self, replica: Replica, offset: int, result: DeleteRecordsPartitionResult) -> None:
        assert replica.leader
        assert replica.saved_start
        self._replica = replica
        self._leader = replica.leader
        self._saved_start = replica.saved_start
        self._offset = offset
        self._has_begun = False
        self._result = result

    def go_on(self) -> bool:
        """Whether its result is final. Until then the result says that it timed out."""
        result = self._result
        result.error_code = error = self._advance()
        if error not in (ErrorCode.NONE, ErrorCode.REQUEST_TIMED_OUT):
            result.low_watermark = -1
        return error != ErrorCode.REQUEST_TIMED_OUT

    def _advance(self) -> ErrorCode:
        leader, log = self._leader, self._leader.log
        if not leader.active:
            return ErrorCode.NOT_LEADER_OR_FOLLOWER
        if not self._has_begun:
            is_beyond = self._offset == HIGH_WATERMARK or self._offset > log.high_watermark
            # A new leader's high watermark may be behind what its predecessor showed.
            if is_beyond and log.high_watermark < leader.inherited_end:
                return ErrorCode.REQUEST_TIMED_OUT
            if self._offset == HIGH_WATERMARK:
                self._offset = log.high_watermark
            if not 0 <= self._offset <= log.high_watermark:
                return ErrorCode.OFFSET_OUT_OF_RANGE
            self._has_begun = True
            leader.delete_before(self._offset)
            self._saved_start.catch_up()
        self._result.low_watermark = lowest = self._lowest_start()
        return ErrorCode.NONE if lowest >= self._offset else ErrorCode.REQUEST_TIMED_OUT

    def _lowest_start(self) -> int:
        """On the disks of the replicas that are live, or that may be elected without the leader."""
        partition, host = self._replica.partition, self._replica.host
        electable = partition.isr + partition.eligible + partition.suspects
        lowest = self._saved_start.offset
        for node in partition.replicas:
            feed = host.feed_to(node, self._leader)
            counts = node in electable or host.state.is_live(node) or (feed and feed.gates)
            if counts and node != host.node_id:
                lowest = min(lowest, feed.standing.saved_start if feed else 0)
        return lowest


class _Wait:
    def __init__(
        self,
        replicas: ReplicaManager,
        call: Call,
        response: DeleteRecordsResponse,
        deletions: list[_Deletion],
    ) -> None:
        self._runtime = replicas.runtime
        self._call = call
        self._response = response
        self._pending = deletions
        self._pause = FIRST_LOOK_SECONDS
        self._is_answered = False

    def start(self, seconds: float) -> None:
        self._look()
        if not self._is_answered:
            self._call.expire_in(max(seconds, 0), self._answer)

    def _look(self) -> None:
        if self._is_answered:
            return
        self._pending = [deletion for deletion in self._pending if not deletion.go_on()]
        if self._pending:
            self._runtime.call_later(self._pause, self._look)
            self._pause = min(1.5 * self._pause, LONGEST_PAUSE_SECONDS)
        else:
            self._answer()

    def _answer(self) -> None:
        self._is_answered = True
        self._call.reply(self._response)
