"""OffsetCommit, OffsetFetch and OffsetDelete."""

from collections.abc import Collection, Mapping, Sequence

from streamcluster_broker.api.call import Call, Cluster
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups.directory import Directory
from streamcluster_broker.groups.group import Commit, Group
from streamcluster_broker.groups.offset_records import CommittedOffset
from streamcluster_broker.groups.offsets import TopicPartition, is_current
from streamcluster_broker.groups.partition import GroupPartition
from streamcluster_broker.metadata.state import Topic
from streamcluster_broker.runtime import Runtime
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.commits import (
    OffsetCommitRequest,
    OffsetCommitResponse,
    OffsetCommitResponsePartition,
    OffsetCommitResponseTopic,
    OffsetDeleteRequest,
    OffsetDeleteResponse,
    OffsetDeleteResponsePartition,
    OffsetDeleteResponseTopic,
    OffsetFetchRequest,
    OffsetFetchRequestTopic,
    OffsetFetchRequestTopics,
    OffsetFetchResponse,
    OffsetFetchResponseGroup,
    OffsetFetchResponsePartition,
    OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic,
    OffsetFetchResponseTopics,
)

_NO_OFFSET = CommittedOffset(offset=-1, leader_epoch=-1, metadata="", commit_ms=0)
_MAX_INT64 = 2**63 - 1
LOAD_WAIT_SECONDS = 2.0
_FIRST_BATCHED_FETCH_VERSION = 8
_FIRST_FETCH_VERSION_WITH_GROUP_ERROR = 2
_FIRST_COMMIT_VERSION_WITH_GROUP_NOT_FOUND = 9

_Wanted = Sequence[OffsetFetchRequestTopic | OffsetFetchRequestTopics] | None
# By topic, then by partition. Whatever a request names twice is answered once.
_Found = dict[str, dict[int, CommittedOffset]]


class OffsetApi:
    def __init__(
        self, runtime: Runtime, cluster: Cluster, config: BrokerConfig, directory: Directory
    ) -> None:
        self._runtime = runtime
        self._cluster = cluster
        self._config = config
        self._directory = directory

    def commit(self, call: Call, request: OffsetCommitRequest) -> None:
        """Waits for a load: librdkafka fails a commit that is told of one three times."""
        partition = self._directory.find(request.group_id)
        if partition is None or partition.loaded:
            self._commit(call, request)
            return

        def go_on() -> None:
            timer.cancel()
            del partition.load_watchers[go_on]
            self._commit(call, request)

        partition.load_watchers[go_on] = None
        timer = self._runtime.call_later(LOAD_WAIT_SECONDS, go_on)

    def _commit(self, call: Call, request: OffsetCommitRequest) -> None:
        offsets, refused = self._screen(request)

        def answer(error: ErrorCode) -> None:
            topics = [
                OffsetCommitResponseTopic(
                    name=topic.name,
                    partitions=[
                        OffsetCommitResponsePartition(
                            partition_index=p.partition_index,
                            error_code=refused.get((topic.name, p.partition_index), error),
                        )
                        for p in topic.partitions
                    ],
                )
                for topic in request.topics
            ]
            call.reply(OffsetCommitResponse(topics=topics))

        partition = self._directory.for_writing(request.group_id)
        if isinstance(partition, ErrorCode):
            refused.clear()
            answer(partition)
        elif not offsets:
            answer(ErrorCode.NONE)
        elif error := self._check_committer(partition, request, call.version, offsets):
            answer(error)
        else:
            partition.offsets.commit(request.group_id, offsets, answer)

    def fetch(self, call: Call, request: OffsetFetchRequest) -> None:
        if call.version >= _FIRST_BATCHED_FETCH_VERSION:
            wanted = {group.group_id: group.topics for group in request.groups}
            groups = [self._fetch_group(group_id, topics) for group_id, topics in wanted.items()]
            call.reply(OffsetFetchResponse(groups=groups))
            return
        error, found = self._look_up(request.group_id, request.topics)
        if error and call.version < _FIRST_FETCH_VERSION_WITH_GROUP_ERROR:
            found = self._select({}, request.topics)
        topics = [
            OffsetFetchResponseTopic(
                name=name,
                partitions=[
                    OffsetFetchResponsePartition(
                        partition_index=index,
                        committed_offset=committed.offset,
                        committed_leader_epoch=committed.leader_epoch,
                        metadata=committed.metadata,
                        error_code=error,
                    )
                    for index, committed in partitions.items()
                ],
            )
            for name, partitions in found.items()
        ]
        call.reply(OffsetFetchResponse(topics=topics, error_code=error))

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
            results = OffsetDeleteResponseTopic(name=topic.name)
            response.topics.append(results)
            for index in (p.partition_index for p in topic.partitions):
                result = OffsetDeleteResponsePartition(partition_index=index)
                results.partitions.append(result)
                if self._topic_with(topic.name, index) is None:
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

    def _topic_with(self, name: str, index: int) -> Topic | None:
        topic = self._cluster.state.topics.get(name)
        return topic if topic is not None and 0 <= index < len(topic.partitions) else None

    def _screen(
        self, request: OffsetCommitRequest
    ) -> tuple[dict[TopicPartition, CommittedOffset], dict[TopicPartition, ErrorCode]]:
        """The offsets that are fit to store, and what is wrong with each of the others."""
        now_ms = self._runtime.wall_ms()
        retention_ms = request.retention_time_ms
        expiry_ms = None if retention_ms < 0 else min(now_ms + retention_ms, _MAX_INT64)
        offsets: dict[TopicPartition, CommittedOffset] = {}
        refused: dict[TopicPartition, ErrorCode] = {}
        for named in request.topics:
            for p in named.partitions:
                where = (named.name, p.partition_index)
                metadata = p.committed_metadata or ""
                if (topic := self._topic_with(*where)) is None:
                    refused[where] = ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
                elif len(metadata.encode()) > self._config.offset_metadata_max_bytes:
                    refused[where] = ErrorCode.OFFSET_METADATA_TOO_LARGE
                else:
                    offsets[where] = CommittedOffset(
                        offset=p.committed_offset,
                        leader_epoch=p.committed_leader_epoch,
                        metadata=metadata,
                        commit_ms=now_ms,
                        topic_id=topic.id,
                        expiry_ms=expiry_ms,
                    )
        return offsets, refused

    def _check_committer(
        self,
        partition: GroupPartition,
        request: OffsetCommitRequest,
        version: int,
        places: Collection[TopicPartition],
    ) -> ErrorCode:
        generation = request.generation_id_or_member_epoch
        if (group := partition.groups.get(request.group_id)) is not None:
            return group.check_commit(
                Commit(
                    member_id=request.member_id,
                    instance_id=request.group_instance_id,
                    epoch=generation,
                    transactional=False,
                    version=version,
                    places=places,
                )
            )
        if generation < 0:
            created = self._directory.create(partition, request.group_id)
            return created if isinstance(created, ErrorCode) else ErrorCode.NONE
        if version >= _FIRST_COMMIT_VERSION_WITH_GROUP_NOT_FOUND:
            return ErrorCode.GROUP_ID_NOT_FOUND
        return ErrorCode.ILLEGAL_GENERATION

    def _fetch_group(self, group_id: str, wanted: _Wanted) -> OffsetFetchResponseGroup:
        error, found = self._look_up(group_id, wanted)
        topics = [
            OffsetFetchResponseTopics(
                name=name,
                partitions=[
                    OffsetFetchResponsePartitions(
                        partition_index=index,
                        committed_offset=committed.offset,
                        committed_leader_epoch=committed.leader_epoch,
                        metadata=committed.metadata,
                    )
                    for index, committed in partitions.items()
                ],
            )
            for name, partitions in found.items()
        ]
        return OffsetFetchResponseGroup(group_id=group_id, topics=topics, error_code=error)

    def _look_up(self, group_id: str, wanted: _Wanted) -> tuple[ErrorCode, _Found]:
        partition = self._directory.for_reading(group_id)
        if isinstance(partition, ErrorCode):
            return partition, {}
        return ErrorCode.NONE, self._select(partition.offsets.of(group_id), wanted)

    def _select(self, held: Mapping[TopicPartition, CommittedOffset], wanted: _Wanted) -> _Found:
        state = self._cluster.state
        found: _Found = {}
        if wanted is None:
            for (name, index), committed in held.items():
                if is_current(state, name, committed):
                    found.setdefault(name, {})[index] = committed
            return found
        for topic in wanted:
            partitions = found.setdefault(topic.name, {})
            for index in topic.partition_indexes:
                committed = held.get((topic.name, index), _NO_OFFSET)
                current = is_current(state, topic.name, committed)
                partitions[index] = committed if current else _NO_OFFSET
        return found

    def _group_to_delete_from(self, group_id: str) -> tuple[GroupPartition, Group] | ErrorCode:
        if not group_id:
            return ErrorCode.INVALID_GROUP_ID
        partition = self._directory.for_writing(group_id)
        if isinstance(partition, ErrorCode):
            return partition
        group = partition.groups.get(group_id)
        return ErrorCode.GROUP_ID_NOT_FOUND if group is None else (partition, group)
