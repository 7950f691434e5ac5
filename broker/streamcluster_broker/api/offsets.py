"""ListOffsets and OffsetForLeaderEpoch: where a log starts, ends, or was at some time or epoch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.leaders import find_leader
from streamcluster_broker.api.sources import (
    DEBUGGING_CONSUMER,
    ISOLATION_LEVELS,
    READ_COMMITTED,
    Reach,
    Source,
    end_of_epoch,
    find_source,
)
from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.manager import ReplicaManager
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.offsets import (
    EpochEndOffset,
    ListOffsetsPartition,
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
LATEST_TIERED = -5
EARLIEST_PENDING_UPLOAD = -6
# Requests whose searches by time may be under way at once.
MAX_SEARCHING = 1024

_Found = tuple[int, int, int] | Exception | None
_FIRST_VERSIONS = {
    LATEST: 0,
    EARLIEST: 0,
    MAX_TIMESTAMP: 7,
    EARLIEST_LOCAL: 8,
    LATEST_TIERED: 9,
    EARLIEST_PENDING_UPLOAD: 11,
}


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
        # Kafka answers once for a partition that is named twice, and with an error.
        asked: dict[str, dict[int, ListOffsetsPartition | None]] = {}
        for topic in request.topics:
            by_index = asked.setdefault(topic.name, {})
            for each in topic.partitions:
                by_index[each.partition_index] = None if each.partition_index in by_index else each
        response = ListOffsetsResponse()
        searches: list[_Lookup] = []
        for name, by_index in asked.items():
            results = []
            for index, wanted in by_index.items():
                result = ListOffsetsPartitionResponse(partition_index=index)
                results.append(result)
                source = self._find_source(request, call.version, name, wanted)
                if isinstance(source, ErrorCode):
                    result.error_code = source
                    continue
                assert wanted
                only_stable = request.isolation_level == READ_COMMITTED
                lookup = _Lookup(source, wanted.timestamp, only_stable, call.version, result)
                if wanted.timestamp < 0 and wanted.timestamp != MAX_TIMESTAMP:
                    lookup.answer_from_memory()
                elif self._searching >= MAX_SEARCHING:
                    result.error_code = ErrorCode.REQUEST_TIMED_OUT
                else:
                    searches.append(lookup)
            response.topics.append(ListOffsetsTopicResponse(name=name, partitions=results))
        self._searching += 1
        _search_in_turn(iter(searches), partial(self._answer, call, response))

    def _find_source(
        self,
        request: ListOffsetsRequest,
        version: int,
        name: str,
        wanted: ListOffsetsPartition | None,
    ) -> Source | ErrorCode:
        if request.isolation_level not in ISOLATION_LEVELS:
            return ErrorCode.UNKNOWN_SERVER_ERROR  # as in Kafka
        if wanted is None:
            return ErrorCode.INVALID_REQUEST
        if wanted.timestamp < 0 and version < _FIRST_VERSIONS.get(wanted.timestamp, version + 1):
            return ErrorCode.UNSUPPORTED_VERSION
        reach = Reach.NEAR if request.replica_id == DEBUGGING_CONSUMER else Reach.UNKNOWN
        index, epoch = wanted.partition_index, wanted.current_leader_epoch
        return find_source(self._replicas, name, index, epoch, reach)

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
        else:
            result.leader_epoch, result.end_offset = end_of_epoch(leader, wanted.leader_epoch)
        return result


class _Lookup(NamedTuple):
    source: Source
    timestamp: int
    only_stable: bool
    version: int
    result: ListOffsetsPartitionResponse

    def answer_from_memory(self) -> None:
        """Nothing is tiered, so the two lookups for that find nothing."""
        source, log, result = self.source, self.source.log, self.result
        if self.timestamp in (EARLIEST, EARLIEST_LOCAL):
            result.offset = log.start_offset
            is_empty = log.start_offset == log.end_offset
            result.leader_epoch = source.epoch if is_empty else log.epoch_at(log.start_offset)
        elif self.timestamp == LATEST and log.high_watermark < source.inherited_end:
            self._not_yet()
        elif self.timestamp == LATEST:
            result.offset, result.leader_epoch = self._limit(), source.epoch

    def search(self, then: Callable[[], None]) -> None:
        log, limit = self.source.log, self._limit()
        is_behind = log.high_watermark < self.source.inherited_end
        finish = partial(self._searched, limit, is_behind, then)
        if self.timestamp == MAX_TIMESTAMP:
            # As in Kafka, a newest record that is not yet stable hides the older ones.
            log.find_max_timestamp(log.high_watermark, finish)
        else:
            log.find_timestamp(self.timestamp, limit, finish)

    def _searched(
        self, limit: int, was_behind: bool, then: Callable[[], None], found: _Found
    ) -> None:
        result = self.result
        if not self.source.active:
            result.error_code = ErrorCode.NOT_LEADER_OR_FOLLOWER
        elif isinstance(found, Exception):
            result.error_code = ErrorCode.KAFKA_STORAGE_ERROR
        elif was_behind and (not found or self.timestamp == MAX_TIMESTAMP):
            self._not_yet()
        elif found and found[0] < limit:
            result.offset, result.timestamp, result.leader_epoch = found
        then()

    def _limit(self) -> int:
        log = self.source.log
        return log.last_stable_offset if self.only_stable else log.high_watermark

    def _not_yet(self) -> None:
        """A new leader's marks may be behind what its predecessor showed."""
        self.result.error_code = (
            ErrorCode.OFFSET_NOT_AVAILABLE if self.version >= 5 else ErrorCode.LEADER_NOT_AVAILABLE
        )


def _search_in_turn(searches: Iterator[_Lookup], done: Callable[[], None]) -> None:
    """One at a time, so that a request has one job waiting for the disk."""
    for lookup in searches:
        if lookup.source.active:
            lookup.search(partial(_search_in_turn, searches, done))
            return
        lookup.result.error_code = ErrorCode.NOT_LEADER_OR_FOLLOWER
    done()
