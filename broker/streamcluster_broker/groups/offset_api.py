"""OffsetFetch and OffsetDelete."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from streamcluster_broker.api.call import Call
from streamcluster_broker.groups.directory import Directory
from streamcluster_broker.groups.group import Group
from streamcluster_broker.groups.offset_records import CommittedOffset, TopicPartition
from streamcluster_broker.groups.offsets import OffsetTable
from streamcluster_broker.groups.partition import GroupPartition
from streamcluster_broker.groups.topic_finder import TopicFinder
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import NO_UUID
from streamcluster_wire.messages.commits import (
    OffsetDeleteRequest,
    OffsetDeleteResponse,
    OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
    OffsetFetchRequest,
    OffsetFetchRequestGroup,
    OffsetFetchResponse,
    OffsetFetchResponseGroup,
    OffsetFetchResponsePartition,
    OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic,
    OffsetFetchResponseTopics,
)

_NO_OFFSET = CommittedOffset(offset=-1, leader_epoch=-1, metadata="", commit_ms=0)
_FIRST_FETCH_VERSION_WITH_GROUP_ERROR = 2
_FIRST_BATCHED_FETCH_VERSION = 8
_FIRST_FETCH_VERSION_BY_ID = 10

# Partitions by the name or id of their topic.
_Wanted = Sequence[tuple[str | bytes, Iterable[int]]]
# By topic as above, then by partition. Whatever a request names twice is answered once.
_Found = dict[str | bytes, dict[int, tuple[CommittedOffset, ErrorCode]]]
# By group, what came of proving that this shard is its coordinator.
_Verdicts = dict[str, ErrorCode]


class OffsetApi:
    def __init__(self, topics: TopicFinder, directory: Directory) -> None:
        self._topics = topics
        self._directory = directory

    def fetch(self, call: Call, request: OffsetFetchRequest) -> None:
        """A stale offset would have an exactly-once application do committed work again.

        So for a stable fetch of a group that uses transactions, this shard proves that it leads.
        """
        is_batched = call.version >= _FIRST_BATCHED_FETCH_VERSION
        group_ids = [g.group_id for g in request.groups] if is_batched else [request.group_id]
        doubted = {
            group_id: partition
            for group_id in (group_ids if request.require_stable else ())
            if (partition := self._directory.find(group_id))
            and partition.has_loaded(group_id)
            and group_id in partition.offsets.pending.users
        }
        verdicts: _Verdicts = {}

        def proven(group_id: str, error: ErrorCode) -> None:
            verdicts[group_id] = error
            if len(verdicts) == len(doubted):
                self._fetch(call, request, verdicts)

        if not doubted:
            self._fetch(call, request, verdicts)
        for group_id, led in doubted.items():
            led.prove_leadership(group_id, partial(proven, group_id))

    def _fetch(self, call: Call, request: OffsetFetchRequest, verdicts: _Verdicts) -> None:
        if call.version < _FIRST_BATCHED_FETCH_VERSION:
            call.reply(self._fetch_only_group(request, call.version, verdicts))
            return
        by_id = call.version >= _FIRST_FETCH_VERSION_BY_ID
        groups = [
            self._fetch_group(group, by_id, request.require_stable, verdicts)
            for group in {group.group_id: group for group in request.groups}.values()
        ]
        call.reply(OffsetFetchResponse(groups=groups))

    def delete(self, call: Call, request: OffsetDeleteRequest) -> None:
        found = self._group_to_delete_from(request.group_id)
        if isinstance(found, ErrorCode):
            call.reply(OffsetDeleteResponse(error_code=found))
            return
        partition, group = found
        if refusal := group.check_offset_delete():
            call.reply(OffsetDeleteResponse(error_code=refusal))
            return
        subscribed = group.subscribed_topics()
        places: dict[TopicPartition, None] = {}
        response = OffsetDeleteResponse()
        for topic in request.topics:
            known = self._topics.find(topic.name)
            results = OffsetDeleteResponseTopic(name=topic.name)
            response.topics.append(results)
            for index in (p.partition_index for p in topic.partitions):
                result = OffsetDeleteResponsePartition(partition_index=index)
                results.partitions.append(result)
                if known is None or not 0 <= index < len(known.partitions):
                    result.error_code = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
                elif subscribed is None or topic.name in subscribed:
                    result.error_code = ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC
                else:
                    places[topic.name, index] = None

        def answer(error: ErrorCode) -> None:
            call.reply(OffsetDeleteResponse(error_code=error) if error else response)

        if places:
            partition.offsets.remove(group.id, list(places), answer)
        else:
            answer(ErrorCode.NONE)

    def _fetch_only_group(
        self, request: OffsetFetchRequest, version: int, verdicts: _Verdicts
    ) -> OffsetFetchResponse:
        wanted: _Wanted | None = None
        if request.topics is not None:
            wanted = [(topic.name, topic.partition_indexes) for topic in request.topics]
        table = verdicts.get(request.group_id) or self._table_to_read(request.group_id, None, -1)
        error, found = ErrorCode.NONE, _Found()
        if not isinstance(table, ErrorCode):
            found = self._select(table, request.group_id, wanted, False, request.require_stable)
        elif version >= _FIRST_FETCH_VERSION_WITH_GROUP_ERROR:
            error = table
        else:
            for name, indexes in wanted or ():
                found.setdefault(name, {}).update(dict.fromkeys(indexes, (_NO_OFFSET, table)))
        topics = [
            OffsetFetchResponseTopic(
                name=str(name),
                partitions=[
                    OffsetFetchResponsePartition(
                        partition_index=index,
                        committed_offset=committed.offset,
                        committed_leader_epoch=committed.leader_epoch,
                        metadata=committed.metadata,
                        error_code=fault,
                    )
                    for index, (committed, fault) in partitions.items()
                ],
            )
            for name, partitions in found.items()
        ]
        return OffsetFetchResponse(topics=topics, error_code=error)

    def _fetch_group(
        self, group: OffsetFetchRequestGroup, by_id: bool, stable: bool, verdicts: _Verdicts
    ) -> OffsetFetchResponseGroup:
        table = verdicts.get(group.group_id) or self._table_to_read(
            group.group_id, group.member_id, group.member_epoch
        )
        if isinstance(table, ErrorCode):
            return OffsetFetchResponseGroup(group_id=group.group_id, error_code=table)
        wanted: _Wanted | None = None
        if group.topics is not None:
            wanted = [(t.topic_id if by_id else t.name, t.partition_indexes) for t in group.topics]
        topics = [
            OffsetFetchResponseTopics(
                name=key if isinstance(key, str) else "",
                topic_id=key if isinstance(key, bytes) else NO_UUID,
                partitions=[
                    OffsetFetchResponsePartitions(
                        partition_index=index,
                        committed_offset=committed.offset,
                        committed_leader_epoch=committed.leader_epoch,
                        metadata=committed.metadata,
                        error_code=fault,
                    )
                    for index, (committed, fault) in partitions.items()
                ],
            )
            for key, partitions in self._select(
                table, group.group_id, wanted, by_id, stable
            ).items()
        ]
        return OffsetFetchResponseGroup(group_id=group.group_id, topics=topics)

    def _table_to_read(
        self, group_id: str, member_id: str | None, epoch: int
    ) -> OffsetTable | ErrorCode:
        partition = self._directory.for_reading(group_id)
        if isinstance(partition, ErrorCode):
            return partition
        group = partition.groups.get(group_id)
        if group is not None and (error := group.check_fetch(member_id, epoch)):
            return error
        return partition.offsets

    def _select(
        self, table: OffsetTable, group_id: str, wanted: _Wanted | None, by_id: bool, stable: bool
    ) -> _Found:
        held = table.of(group_id)
        found: _Found = {}
        for key, indexes in self._all_of(held, by_id) if wanted is None else wanted:
            partitions = found.setdefault(key, {})
            if (topic := self._topics.find(key)) is None:
                fault = ErrorCode.UNKNOWN_TOPIC_ID if by_id else ErrorCode.NONE
                partitions.update(dict.fromkeys(indexes, (_NO_OFFSET, fault)))
                continue
            for index in indexes:
                committed = held.get((topic.name, index), _NO_OFFSET)
                if stable and table.is_unstable(group_id, (topic.name, index)):
                    partitions[index] = _NO_OFFSET, ErrorCode.UNSTABLE_OFFSET_COMMIT
                elif committed.topic_id == topic.id:
                    partitions[index] = committed, ErrorCode.NONE
                else:
                    partitions[index] = _NO_OFFSET, ErrorCode.NONE
        return found

    def _all_of(self, held: Mapping[TopicPartition, CommittedOffset], by_id: bool) -> _Wanted:
        indexes: dict[str | bytes, list[int]] = {}
        for (name, index), committed in held.items():
            if self._topics.find(committed.topic_id):
                indexes.setdefault(committed.topic_id if by_id else name, []).append(index)
        return list(indexes.items())

    def _group_to_delete_from(self, group_id: str) -> tuple[GroupPartition, Group] | ErrorCode:
        if not group_id:
            return ErrorCode.INVALID_GROUP_ID
        partition = self._directory.for_writing(group_id)
        if isinstance(partition, ErrorCode):
            return partition
        group = partition.groups.get(group_id)
        return ErrorCode.GROUP_ID_NOT_FOUND if group is None else (partition, group)
