"""WriteTxnMarkers: a coordinator, or a person with a hanging transaction, ends transactions."""

from collections.abc import Iterator
from functools import partial

from streamcluster_broker.api.call import Call, Handlers, UnfinishedError
from streamcluster_broker.metadata.state import TRANSACTIONS_TOPIC
from streamcluster_broker.replication.manager import NO_LEADERS, ReplicaManager
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.transactions import (
    WritableTxnMarker,
    WritableTxnMarkerPartitionResult,
    WritableTxnMarkerResult,
    WritableTxnMarkerTopicResult,
    WriteTxnMarkersRequest,
    WriteTxnMarkersResponse,
)

TIMEOUT_SECONDS = 30.0
# A client's request with more markers than this is spread over turns of the loop.
AT_ONCE = 256

_Write = tuple[WritableTxnMarker, str, WritableTxnMarkerPartitionResult]


class _Reply:
    def __init__(self, call: Call, response: WriteTxnMarkersResponse, writes: int) -> None:
        self._call: Call | None = call
        self._response = response
        # One more, until all have been begun.
        self._waiting = writes + 1

    def settle(self, result: WritableTxnMarkerPartitionResult, error: int) -> None:
        if self._call:
            result.error_code = error
            self._count_down()

    def all_begun(self) -> None:
        if self._call and self._waiting > 1:
            self._call.expire_in(TIMEOUT_SECONDS, self._send)
        self._count_down()

    def _count_down(self) -> None:
        self._waiting -= 1
        if not self._waiting:
            self._send()

    def _send(self) -> None:
        call, self._call = self._call, None
        if call:
            call.reply(self._response)


class MarkerApi:
    def __init__(self, replicas: ReplicaManager) -> None:
        self._replicas = replicas

    def handlers(self) -> Handlers:
        return {WriteTxnMarkersRequest: self._write_markers}

    def _write_markers(self, call: Call, request: WriteTxnMarkersRequest) -> None:
        response = WriteTxnMarkersResponse()
        writes: list[_Write] = []
        for marker in request.markers:
            topics = []
            for topic in marker.topics:
                results = [
                    WritableTxnMarkerPartitionResult(
                        partition_index=index, error_code=ErrorCode.REQUEST_TIMED_OUT
                    )
                    for index in topic.partition_indexes
                ]
                writes += [(marker, topic.name, result) for result in results]
                topics.append(WritableTxnMarkerTopicResult(name=topic.name, partitions=results))
            response.markers.append(
                WritableTxnMarkerResult(producer_id=marker.producer_id, topics=topics)
            )
        steps = self._steps(writes, _Reply(call, response, len(writes)))
        if len(writes) > AT_ONCE:
            raise UnfinishedError(steps)
        for _ in steps:
            pass

    def _steps(self, writes: list[_Write], reply: _Reply) -> Iterator[None]:
        for marker, topic, result in writes:
            yield
            done = partial(reply.settle, result)
            leader = self._replicas.leaders.get(topic, NO_LEADERS).get(result.partition_index)
            if leader is None:
                done(self._replicas.why_not_leader(topic, result.partition_index))
            elif topic == TRANSACTIONS_TOPIC:
                done(ErrorCode.INVALID_TOPIC_EXCEPTION)
            elif marker.producer_id < 0 or marker.producer_epoch < 0:
                done(ErrorCode.INVALID_REQUEST)
            else:
                leader.write_marker(
                    marker.producer_id,
                    marker.producer_epoch,
                    marker.transaction_result,
                    marker.coordinator_epoch,
                    marker.transaction_version,
                    done,
                )
        reply.all_begun()
