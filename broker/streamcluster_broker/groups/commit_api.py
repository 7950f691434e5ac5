"""OffsetCommit and TxnOffsetCommit."""

from collections.abc import Callable
from functools import partial

from streamcluster_broker.api.call import Call
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups.directory import Directory
from streamcluster_broker.groups.group import Commit
from streamcluster_broker.groups.offset_records import CommittedOffset, TopicPartition
from streamcluster_broker.groups.partition import GroupPartition
from streamcluster_broker.groups.topic_finder import TopicFinder
from streamcluster_broker.groups.writer import Done, Transaction
from streamcluster_broker.runtime import Runtime
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.commits import (
    OffsetCommitRequest,
    OffsetCommitResponse,
    OffsetCommitResponsePartition,
    OffsetCommitResponseTopic,
    TxnOffsetCommitRequest,
    TxnOffsetCommitResponse,
    TxnOffsetCommitResponsePartition,
    TxnOffsetCommitResponseTopic,
)

LOAD_WAIT_SECONDS = 2.0
_TOO_LARGE = ErrorCode.OFFSET_METADATA_TOO_LARGE
_MAX_INT64 = 2**63 - 1
_FIRST_VERSION_WITH_GROUP_NOT_FOUND = 9
_FIRST_VERSION_BY_ID = 10
_FIRST_TXN_VERSION_THAT_ADDS = 5
_FIRST_TXN_VERSION_BY_ID = 6

# By error: the first version of TxnOffsetCommit that has it, and what older ones are told.
_NEWER_TXN_ERRORS = {
    ErrorCode.COORDINATOR_LOAD_IN_PROGRESS: (2, ErrorCode.COORDINATOR_NOT_AVAILABLE),
    ErrorCode.TRANSACTION_ABORTABLE: (4, ErrorCode.INVALID_TXN_STATE),
    ErrorCode.GROUP_ID_NOT_FOUND: (6, ErrorCode.ILLEGAL_GENERATION),
    ErrorCode.STALE_MEMBER_EPOCH: (6, ErrorCode.ILLEGAL_GENERATION),
}

_Request = OffsetCommitRequest | TxnOffsetCommitRequest
_Offsets = dict[TopicPartition, CommittedOffset]
# For each topic and partition of a request, what is wrong with it alone.
_Faults = list[list[ErrorCode]]


class CommitApi:
    def __init__(
        self, runtime: Runtime, topics: TopicFinder, config: BrokerConfig, directory: Directory
    ) -> None:
        self._runtime = runtime
        self._topics = topics
        self._config = config
        self._directory = directory

    def commit(self, call: Call, request: OffsetCommitRequest) -> None:
        self._after_load(request.group_id, partial(self._commit, call, request))

    def commit_in_transaction(self, call: Call, request: TxnOffsetCommitRequest) -> None:
        self._after_load(request.group_id, partial(self._commit_in_transaction, call, request))

    def _after_load(self, group_id: str, serve: Callable[[], None]) -> None:
        """Waits for a load: librdkafka fails a commit that is told of one three times."""
        partition = self._directory.find(group_id)
        if partition is None or partition.has_loaded(group_id):
            serve()
            return

        def go_on() -> None:
            timer.cancel()
            del partition.load_watchers[look]
            serve()

        def look() -> None:
            if partition.closed or partition.has_loaded(group_id):
                go_on()

        partition.load_watchers[look] = None
        timer = self._runtime.call_later(LOAD_WAIT_SECONDS, go_on)

    def _commit(self, call: Call, request: OffsetCommitRequest) -> None:
        by_id = call.version >= _FIRST_VERSION_BY_ID
        offsets, faults = self._screen(request, by_id, request.retention_time_ms)

        def answer(error: ErrorCode) -> None:
            if error == ErrorCode.GROUP_ID_NOT_FOUND and (
                call.version < _FIRST_VERSION_WITH_GROUP_NOT_FOUND
            ):
                error = ErrorCode.ILLEGAL_GENERATION
            topics = [
                OffsetCommitResponseTopic(
                    name=topic.name,
                    topic_id=topic.topic_id,
                    partitions=[
                        OffsetCommitResponsePartition(
                            partition_index=p.partition_index, error_code=_verdict(fault, error)
                        )
                        for p, fault in zip(topic.partitions, of_topic, strict=True)
                    ],
                )
                for topic, of_topic in zip(request.topics, faults, strict=True)
            ]
            call.reply(OffsetCommitResponse(topics=topics))

        if partition := self._partition_for(request, offsets, faults, answer):
            self._store(partition, request, call.version, offsets, answer, None)

    def _commit_in_transaction(self, call: Call, request: TxnOffsetCommitRequest) -> None:
        offsets, faults = self._screen(request, call.version >= _FIRST_TXN_VERSION_BY_ID, -1)

        def answer(error: ErrorCode) -> None:
            since, older = _NEWER_TXN_ERRORS.get(error, (0, error))
            told = error if call.version >= since else older
            topics = [
                TxnOffsetCommitResponseTopic(
                    name=topic.name,
                    topic_id=topic.topic_id,
                    partitions=[
                        TxnOffsetCommitResponsePartition(
                            partition_index=p.partition_index, error_code=_verdict(fault, told)
                        )
                        for p, fault in zip(topic.partitions, of_topic, strict=True)
                    ],
                )
                for topic, of_topic in zip(request.topics, faults, strict=True)
            ]
            call.reply(TxnOffsetCommitResponse(topics=topics))

        def verified(partition: GroupPartition, error: int, guard: int) -> None:
            if partition.closed or error == ErrorCode.NOT_LEADER_OR_FOLLOWER:
                answer(ErrorCode.NOT_COORDINATOR)
            elif error:
                answer(ErrorCode(error))
            elif request.group_id in partition.dying:
                answer(ErrorCode.COORDINATOR_NOT_AVAILABLE)
            else:
                # The member is checked only now, since the group may have rebalanced meanwhile.
                transaction = Transaction(request.producer_id, request.producer_epoch, guard)
                self._store(partition, request, call.version, offsets, answer, transaction)

        if partition := self._partition_for(request, offsets, faults, answer):
            partition.journal.verify(
                request.transactional_id,
                request.producer_id,
                request.producer_epoch,
                call.version >= _FIRST_TXN_VERSION_THAT_ADDS,
                partial(verified, partition),
            )

    def _partition_for(
        self, request: _Request, offsets: _Offsets, faults: _Faults, answer: Done
    ) -> GroupPartition | None:
        """Where to write the offsets. If nowhere, it has answered."""
        partition = self._directory.for_writing(request.group_id)
        if isinstance(partition, ErrorCode):
            # A shard that is not the coordinator may not know the topics either.
            faults[:] = [[ErrorCode.NONE] * len(of_topic) for of_topic in faults]
            answer(partition)
        elif not offsets and not any(_TOO_LARGE in of_topic for of_topic in faults):
            answer(ErrorCode.NONE)
        else:
            return partition
        return None

    def _screen(
        self, request: _Request, by_id: bool, retention_ms: int
    ) -> tuple[_Offsets, _Faults]:
        """The offsets that are fit to store, and what is wrong with the others."""
        now_ms = self._runtime.wall_ms()
        expiry_ms = None if retention_ms < 0 else min(now_ms + retention_ms, _MAX_INT64)
        offsets: _Offsets = {}
        faults: _Faults = []
        for named in request.topics:
            topic = self._topics.find(named.topic_id if by_id else named.name)
            of_topic: list[ErrorCode] = []
            faults.append(of_topic)
            for p in named.partitions:
                metadata = p.committed_metadata or ""
                if topic is None and by_id:
                    of_topic.append(ErrorCode.UNKNOWN_TOPIC_ID)
                elif topic is None or not 0 <= p.partition_index < len(topic.partitions):
                    of_topic.append(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
                elif len(metadata.encode()) > self._config.offset_metadata_max_bytes:
                    of_topic.append(_TOO_LARGE)
                else:
                    of_topic.append(ErrorCode.NONE)
                    offsets[topic.name, p.partition_index] = CommittedOffset(
                        offset=p.committed_offset,
                        leader_epoch=p.committed_leader_epoch,
                        metadata=metadata,
                        commit_ms=now_ms,
                        topic_id=topic.id,
                        expiry_ms=expiry_ms,
                    )
        return offsets, faults

    def _store(
        self,
        partition: GroupPartition,
        request: _Request,
        version: int,
        offsets: _Offsets,
        answer: Done,
        transaction: Transaction | None,
    ) -> None:
        commit = Commit(
            member_id=request.member_id,
            instance_id=request.group_instance_id,
            epoch=request.generation_id_or_member_epoch,
            transactional=transaction is not None,
            version=version,
            places=offsets,
        )
        if error := self._check_committer(partition, request.group_id, commit):
            answer(error)
        elif offsets:
            partition.offsets.commit(request.group_id, offsets, answer, transaction)
        else:
            answer(ErrorCode.NONE)

    def _check_committer(
        self, partition: GroupPartition, group_id: str, commit: Commit
    ) -> ErrorCode:
        if (group := partition.groups.get(group_id)) is not None:
            return group.check_commit(commit)
        if commit.epoch >= 0:
            return ErrorCode.GROUP_ID_NOT_FOUND
        if not commit.places:
            return ErrorCode.NONE
        created = self._directory.create(partition, group_id)
        return created if isinstance(created, ErrorCode) else ErrorCode.NONE


def _verdict(fault: ErrorCode, error: ErrorCode) -> ErrorCode:
    """As in Kafka, the partition is checked first, then the committer, and the metadata last."""
    return error or fault if fault == _TOO_LARGE else fault or error
