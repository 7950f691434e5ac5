"""ListOffsets and OffsetForLeaderEpoch: where a log starts, ends, or was at some time or epoch."""

from collections.abc import Callable, Iterator
from functools import partial

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.leaders import find_leader
from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.manager import ReplicaManager
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.offsets import (
    EpochEndOffset,
    ListOffsetsPartitionResponse,
    ListOffsetsRequest,
    ListOffsetsResponse,
    ListOffsetsTopicResponse,
    OffsetForLeaderEpochRequest,
    OffsetForLeaderEpochResponse,
    OffsetForLeaderPartition,
    OffsetForLeaderTopicResult,
)

LATEST = -1
EARLIEST = -2
MAX_TIMESTAMP = -3
EARLIEST_LOCAL = -4
# Requests whose searches by time may be under way at once.
MAX_SEARCHING = 1024

_Found = tuple[int, int, int] | Exception | None
_Search = tuple[Leader, int, ListOffsetsPartitionResponse]


class OffsetApi:
    def __init__(self, replicas: ReplicaManager) -> None:
        self._replicas = replicas
        self._searching = 0

    def handlers(self) -> Handlers:
        return {
            ListOffsetsRequest: self._list_offsets,
            OffsetForLeaderEpochRequest: self._ends_of_epochs,
        }

    def _list_offsets(self, call: Call, request: ListOffsetsRequest) -> None:
        response = ListOffsetsResponse()
        searches: dict[Leader, _Search] = {}
        for topic in request.topics:
            results = []
            for wanted in topic.partitions:
                index, timestamp = wanted.partition_index, wanted.timestamp
                result = ListOffsetsPartitionResponse(partition_index=index)
                results.append(result)
                leader = find_leader(self._replicas, topic.name, index, wanted.current_leader_epoch)
                if not isinstance(leader, Leader):
                    result.error_code = leader
                elif timestamp < 0 and timestamp != MAX_TIMESTAMP:
                    _answer_from_memory(leader, timestamp, result, call.version)
                elif leader in searches:
                    result.error_code = ErrorCode.INVALID_REQUEST
                elif self._searching >= MAX_SEARCHING:
                    result.error_code = ErrorCode.REQUEST_TIMED_OUT
                else:
                    searches[leader] = leader, timestamp, result
            response.topics.append(ListOffsetsTopicResponse(name=topic.name, partitions=results))
        self._searching += 1
        answer = partial(self._answer, call, response)
        _search_in_turn(iter(searches.values()), call.version, answer)

    def _answer(self, call: Call, response: ListOffsetsResponse) -> None:
        self._searching -= 1
        call.reply(response)

    def _ends_of_epochs(self, call: Call, request: OffsetForLeaderEpochRequest) -> None:
        topics = [
            OffsetForLeaderTopicResult(
                topic=topic.topic,
                partitions=[self._end_of_epoch(topic.topic, wanted) for wanted in topic.partitions],
            )
            for topic in request.topics
        ]
        call.reply(OffsetForLeaderEpochResponse(topics=topics))

    def _end_of_epoch(self, topic: str, wanted: OffsetForLeaderPartition) -> EpochEndOffset:
        result = EpochEndOffset(partition=wanted.partition)
        leader = find_leader(self._replicas, topic, wanted.partition, wanted.current_leader_epoch)
        if not isinstance(leader, Leader):
            result.error_code = leader
        elif wanted.leader_epoch == leader.epoch:
            result.leader_epoch, result.end_offset = leader.epoch, leader.log.end_offset
        elif 0 <= wanted.leader_epoch < leader.epoch:
            epoch, result.end_offset = leader.log.end_of_epoch(wanted.leader_epoch)
            result.leader_epoch = wanted.leader_epoch if epoch < 0 else epoch
        return result


def _not_yet(version: int) -> ErrorCode:
    """A new leader's high watermark may be behind what its predecessor showed."""
    return ErrorCode.OFFSET_NOT_AVAILABLE if version >= 5 else ErrorCode.LEADER_NOT_AVAILABLE


def _answer_from_memory(
    leader: Leader, timestamp: int, result: ListOffsetsPartitionResponse, version: int
) -> None:
    log = leader.log
    if timestamp in (EARLIEST, EARLIEST_LOCAL):
        result.offset = log.start_offset
        is_empty = log.start_offset == log.end_offset
        result.leader_epoch = leader.epoch if is_empty else log.epoch_at(log.start_offset)
    elif timestamp == LATEST and log.high_watermark < leader.inherited_end:
        result.error_code = _not_yet(version)
    elif timestamp == LATEST:
        result.offset, result.leader_epoch = log.high_watermark, leader.epoch


def _search_in_turn(searches: Iterator[_Search], version: int, done: Callable[[], None]) -> None:
    """One at a time, so that a request has one job waiting for the disk."""
    for leader, timestamp, result in searches:
        if not leader.active:
            result.error_code = ErrorCode.NOT_LEADER_OR_FOLLOWER
            continue
        watermark = leader.log.high_watermark
        then = partial(_search_in_turn, searches, version, done)
        finish = partial(_searched, leader, watermark, result, version, then)
        if timestamp == MAX_TIMESTAMP:
            leader.log.find_max_timestamp(watermark, finish)
        else:
            leader.log.find_timestamp(timestamp, watermark, finish)
        return
    done()


def _searched(
    leader: Leader,
    watermark: int,
    result: ListOffsetsPartitionResponse,
    version: int,
    then: Callable[[], None],
    found: _Found,
) -> None:
    if not leader.active:
        result.error_code = ErrorCode.NOT_LEADER_OR_FOLLOWER
    elif isinstance(found, Exception):
        result.error_code = ErrorCode.KAFKA_STORAGE_ERROR
    elif found:
        result.offset, result.timestamp, result.leader_epoch = found
    elif watermark < leader.inherited_end:
        result.error_code = _not_yet(version)
    then()
