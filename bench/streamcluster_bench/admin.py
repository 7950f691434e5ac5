"""A run's dealings with the cluster besides its load: reaching it, and its topics and groups."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from streamcluster_bench.drivers.base import CLIENT_ID
from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.plan import Address, Plan
from streamcluster_client import Cluster, KafkaError, Partition, Security
from streamcluster_client.errors import refusal
from streamcluster_client.offsets import LATEST, list_offsets
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import configs, topics
from streamcluster_wire.messages.cluster import MetadataRequest, MetadataRequestTopic
from streamcluster_wire.messages.groups import DeleteGroupsRequest, HeartbeatRequest
from streamcluster_wire.messages.log_dirs import DescribeLogDirsRequest

T = TypeVar("T")

METRICS_URL = "streamcluster.metrics.url"
_REQUEST_SECONDS = 10
_OPTIONAL_SECONDS = 3
_RETRY_SECONDS = 0.2
_CREATE_SECONDS = 60.0
_PARTITIONS_PER_REQUEST = 1000
_BROKER_RESOURCE = 4
_NODE_IDS_PER_SHARD = 1000  # a shard's node id is its broker's ordinal + 1000 * shard
_MAY_PASS = (ErrorCode.NOT_CONTROLLER, ErrorCode.NON_EMPTY_GROUP)


class _NotYetError(Exception):
    """Another attempt may succeed."""


@dataclass(frozen=True)
class Node:
    id: int
    address: Address
    config: dict[str, str]

    @property
    def broker(self) -> int:
        return self.id % _NODE_IDS_PER_SHARD if METRICS_URL in self.config else self.id


class Admin:
    def __init__(self, bootstrap: str, security: Security | None = None) -> None:
        self._cluster = Cluster(
            bootstrap, CLIENT_ID, request_timeout=_REQUEST_SECONDS, security=security
        )

    async def close(self) -> None:
        await self._cluster.close()

    async def wait_for_nodes(self, brokers: int, seconds: float) -> list[Node]:
        """Waits for the cluster to answer, and if there is time, to have so many brokers."""
        deadline = time.monotonic() + seconds
        while True:
            nodes = await _retry(self._nodes, deadline - time.monotonic(), "cannot use the cluster")
            if len({node.broker for node in nodes}) >= brokers or time.monotonic() > deadline:
                return nodes
            await asyncio.sleep(_RETRY_SECONDS)

    async def nodes(self) -> list[Node]:
        return await _retry(self._nodes, 0, "cannot list the brokers")

    async def free_bytes(self, nodes: list[Node]) -> int | None:
        """As if every broker had as little as the fullest. None if one does not say."""
        brokers = {node.broker: node.id for node in nodes}
        asked = (self._ask(DescribeLogDirsRequest(), node) for node in brokers.values())
        usable = [
            [folder.usable_bytes for folder in answer.results] if answer else []
            for answer in await asyncio.gather(*asked)
        ]
        if not all(sizes and min(sizes) >= 0 for sizes in usable):
            return None
        return int(min(map(sum, usable))) * len(brokers)

    async def shape_of(self, topic: str) -> tuple[int, int]:
        """Its partitions and replication factor."""

        async def describe() -> tuple[int, int]:
            (found,) = (await self._cluster.refresh([topic])).topics
            _check([(topic, found.error_code, None)])
            return len(found.partitions), len(found.partitions[0].replica_nodes)

        return await _retry(describe, 1, "cannot use the topic")

    async def create_topics(self, names: list[str], plan: Plan) -> None:
        """Returns once every broker knows a leader for each partition."""
        config = [
            topics.CreatableTopicConfig(name=name, value=value)
            for name, value in plan.topic_config.items()
        ]
        for part in _in_parts(names, max(_PARTITIONS_PER_REQUEST // plan.partitions, 1)):
            wanted = [
                topics.CreatableTopic(
                    name=name,
                    num_partitions=plan.partitions,
                    replication_factor=plan.replication_factor,
                    configs=config,
                )
                for name in part
            ]
            request = topics.CreateTopicsRequest(topics=wanted, timeout_ms=_REQUEST_SECONDS * 1000)
            await _retry(partial(self._create, request), _CREATE_SECONDS, "cannot create the topic")
        check = partial(self._check_leaders, names, plan.partitions)
        await _retry(check, _CREATE_SECONDS, "the topic is not ready")

    async def check_may_join(self, group: str) -> None:
        """Some clients would only keep trying. A stranger's heartbeat changes nothing."""
        answer = await self._ask(HeartbeatRequest(group_id=group, member_id="none"), None)
        if answer and answer.error_code == ErrorCode.GROUP_AUTHORIZATION_FAILED:
            raise BenchmarkError(str(refusal(answer.error_code, f"cannot join the group {group}")))

    async def delete_topics(self, names: list[str], seconds: float) -> None:
        async def delete() -> None:
            request = topics.DeleteTopicsRequest(
                topics=[topics.DeleteTopicState(name=name) for name in names],
                topic_names=names,
                timeout_ms=_REQUEST_SECONDS * 1000,
            )
            answers = (await self._call_controller(request)).responses
            outcomes = ((each.name, each.error_code, each.error_message) for each in answers)
            _check(outcomes, harmless=ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)

        await _retry(delete, seconds, "could not remove the run's topics")

    async def delete_groups(self, names: list[str], seconds: float) -> None:
        async def delete() -> None:
            by_node: dict[int, list[str]] = {}
            for name in names:
                by_node.setdefault(await self._cluster.coordinator(name), []).append(name)
            for node, own in by_node.items():
                answer = await self._cluster.call(DeleteGroupsRequest(groups_names=own), node)
                outcomes = ((each.group_id, each.error_code, None) for each in answer.results)
                _check(outcomes, harmless=ErrorCode.GROUP_ID_NOT_FOUND)

        await _retry(delete, seconds, "could not remove the run's groups")

    async def end_offsets(
        self, names: list[str], partitions: int, seconds: float
    ) -> dict[str, dict[int, int]]:
        async def find() -> dict[Partition, int]:
            await self._cluster.refresh(names)
            wanted = [Partition(name, number) for name in names for number in range(partitions)]
            return await list_offsets(self._cluster, wanted, LATEST)

        ends = await _retry(find, seconds, "cannot find where the topic ends")
        return {name: {n: ends[Partition(name, n)] for n in range(partitions)} for name in names}

    async def _nodes(self) -> list[Node]:
        async def describe(node: int, address: Address) -> Node:
            resource = configs.DescribeConfigsResource(
                resource_type=_BROKER_RESOURCE,
                resource_name=str(node),
                configuration_keys=[METRICS_URL],
            )
            answer = await self._ask(configs.DescribeConfigsRequest(resources=[resource]), node)
            entries = answer.results[0].configs if answer else []
            return Node(node, address, {each.name: each.value for each in entries if each.value})

        brokers = (await self._cluster.refresh([])).brokers
        return await asyncio.gather(
            *(describe(each.node_id, Address(each.host, each.port)) for each in brokers)
        )

    async def _ask(self, request: Any, node: int | None) -> Any:
        """For what a run can do without, and may have no right to know."""
        with contextlib.suppress(KafkaError, TimeoutError):
            async with asyncio.timeout(_OPTIONAL_SECONDS):
                return await self._cluster.call(request, node)

    async def _call_controller(self, request: Any) -> Any:
        view = await self._cluster.refresh([])
        is_listed = any(each.node_id == view.controller_id for each in view.brokers)
        return await self._cluster.call(request, view.controller_id if is_listed else None)

    async def _create(self, request: topics.CreateTopicsRequest) -> None:
        answers = (await self._call_controller(request)).topics
        # The names are this run's own, so one that exists is from an earlier attempt.
        outcomes = ((each.name, each.error_code, each.error_message) for each in answers)
        _check(outcomes, harmless=ErrorCode.TOPIC_ALREADY_EXISTS)

    async def _check_leaders(self, names: list[str], partitions: int) -> None:
        asked = [MetadataRequestTopic(name=name) for name in names]
        request = MetadataRequest(topics=asked, allow_auto_topic_creation=False)
        for broker in (await self._cluster.refresh([])).brokers:
            for topic in (await self._cluster.call(request, broker.node_id)).topics:
                leaders = [each.leader_id for each in topic.partitions]
                if len(leaders) < partitions or min(leaders) < 0:
                    raise _NotYetError(f"a partition of {topic.name} has no leader")


def _in_parts(names: list[str], size: int) -> Iterator[list[str]]:
    return (names[start : start + size] for start in range(0, len(names), size))


def _check(outcomes: Iterable[tuple[str, int, str | None]], harmless: int = 0) -> None:
    for name, code, message in outcomes:
        if code not in (ErrorCode.NONE, harmless):
            raise refusal(code, name, message)


async def _retry(attempt: Callable[[], Awaitable[T]], seconds: float, failure: str) -> T:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await attempt()
        except _NotYetError as error:
            cause, may_pass = str(error), True
        except KafkaError as error:
            cause, may_pass = str(error), error.retriable or error.code in _MAY_PASS
        if not may_pass or time.monotonic() + _RETRY_SECONDS > deadline:
            raise BenchmarkError(f"{failure}: {cause}")
        await asyncio.sleep(_RETRY_SECONDS)
