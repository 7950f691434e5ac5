"""Talks to a group's coordinator, wherever it is, and keeps the group's offsets there."""

from collections.abc import Mapping
from typing import Any

from streamcluster_client.cluster import Cluster
from streamcluster_client.errors import KafkaError, refusal
from streamcluster_client.partition import Partition, by_topic
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import Message
from streamcluster_wire.messages.commits import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
    OffsetFetchRequest,
    OffsetFetchRequestTopic,
)

NO_GENERATION = -1
# Later versions name topics by id.
_OFFSET_COMMIT_VERSION = 9
# Later versions ask for many groups at once.
_OFFSET_FETCH_VERSION = 7
_MOVED = {ErrorCode.NOT_COORDINATOR, ErrorCode.COORDINATOR_NOT_AVAILABLE}


class Coordinator:
    def __init__(self, cluster: Cluster, group: str) -> None:
        self.group = group
        self.member_id = ""
        self.generation = NO_GENERATION
        self._cluster = cluster
        self._node: int | None = None

    async def call(
        self, request: Message, use: str = "group", max_version: int | None = None, held: float = 0
    ) -> Any:
        if self._node is None:
            self._node = await self._cluster.coordinator(self.group)
        try:
            return await self._cluster.connection(self._node, use).call(request, max_version, held)
        except KafkaError:
            self._node = None
            raise

    def check(self, code: int, action: str) -> None:
        if code in _MOVED:
            self._node = None
        if code:
            raise refusal(code, f"cannot {action} the group {self.group}")

    async def committed(self, partitions: list[Partition]) -> dict[Partition, int]:
        """One attempt. A partition for which nothing is committed is left out."""
        numbers = by_topic((partition, partition.number) for partition in partitions)
        request = OffsetFetchRequest(
            group_id=self.group,
            topics=[OffsetFetchRequestTopic(name=n, partition_indexes=each) for n, each in numbers],
        )
        response = await self.call(request, "offsets", _OFFSET_FETCH_VERSION)
        self.check(response.error_code, "read the offsets of")
        offsets = {}
        for topic in response.topics:
            for result in topic.partitions:
                self.check(result.error_code, "read the offsets of")
                offsets[Partition(topic.name, result.partition_index)] = result.committed_offset
        return {each: offsets[each] for each in partitions if offsets.get(each, -1) >= 0}

    async def commit(self, offsets: Mapping[Partition, int]) -> None:
        """One attempt."""
        parts = by_topic(
            (key, OffsetCommitRequestPartition(partition_index=key.number, committed_offset=offset))
            for key, offset in offsets.items()
        )
        request = OffsetCommitRequest(
            group_id=self.group,
            generation_id_or_member_epoch=self.generation,
            member_id=self.member_id,
            topics=[OffsetCommitRequestTopic(name=name, partitions=each) for name, each in parts],
        )
        for topic in (await self.call(request, "offsets", _OFFSET_COMMIT_VERSION)).topics:
            for result in topic.partitions:
                self.check(result.error_code, f"commit {topic.name}-{result.partition_index} for")
