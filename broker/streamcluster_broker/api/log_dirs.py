"""DescribeLogDirs. A broker's shards share one folder, and each lists its own replicas."""

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.replication.manager import ReplicaManager
from streamcluster_wire.messages.log_dirs import (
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
        return {DescribeLogDirsRequest: self._describe}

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
