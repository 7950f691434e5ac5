"""The log-dir requests. A broker's shards share one folder, and each has its own replicas."""

from posixpath import normpath

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.replication.manager import ReplicaManager
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.log_dirs import (
    AlterReplicaLogDirPartitionResult,
    AlterReplicaLogDirsRequest,
    AlterReplicaLogDirsResponse,
    AlterReplicaLogDirTopicResult,
    DescribeLogDirsPartition,
    DescribeLogDirsRequest,
    DescribeLogDirsResponse,
    DescribeLogDirsResult,
    DescribeLogDirsTopic,
)


class LogDirApi:
    def __init__(self, replicas: ReplicaManager) -> None:
        self._replicas = replicas

    def handlers(self) -> Handlers:
        return {DescribeLogDirsRequest: self._describe, AlterReplicaLogDirsRequest: self._alter}

    def _alter(self, call: Call, request: AlterReplicaLogDirsRequest) -> None:
        """There is one folder, so a replica is either in the one asked for or cannot be."""
        results: dict[str, list[AlterReplicaLogDirPartitionResult]] = {}
        for folder in request.dirs:
            for topic in folder.topics:
                results.setdefault(topic.name, []).extend(
                    AlterReplicaLogDirPartitionResult(
                        partition_index=index,
                        error_code=self._why_not_in(folder.path, topic.name, index),
                    )
                    for index in topic.partitions
                )
        topics = [
            AlterReplicaLogDirTopicResult(topic_name=name, partitions=partitions)
            for name, partitions in results.items()
        ]
        call.reply(AlterReplicaLogDirsResponse(results=topics))

    def _why_not_in(self, path: str, name: str, index: int) -> ErrorCode:
        if normpath(path) != normpath(self._replicas.logs.path):
            return ErrorCode.LOG_DIR_NOT_FOUND
        topic = self._replicas.find_topic(name)
        if topic is None or not 0 <= index < len(topic.partitions):
            return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
        is_here = (topic.id, index) in self._replicas.replicas
        return ErrorCode.NONE if is_here else ErrorCode.REPLICA_NOT_AVAILABLE

    def _describe(self, call: Call, request: DescribeLogDirsRequest) -> None:
        wanted = {(each.topic, index) for each in request.topics or () for index in each.partitions}
        held: dict[str, list[DescribeLogDirsPartition]] = {}
        for replica in self._replicas.replicas.values():
            name = replica.topic.name
            if replica.log and (request.topics is None or (name, replica.index) in wanted):
                held.setdefault(name, []).append(
                    DescribeLogDirsPartition(
                        partition_index=replica.index, partition_size=replica.log.size
                    )
                )
        logs = self._replicas.logs
        usable, total = logs.space()
        folder = DescribeLogDirsResult(
            log_dir=logs.path,
            topics=[DescribeLogDirsTopic(name=name, partitions=held[name]) for name in held],
            total_bytes=total,
            usable_bytes=usable,
        )
        call.reply(DescribeLogDirsResponse(results=[folder]))
