"""A run's dealings with the cluster besides its load: reaching it, and its topics and group.

Every attempt starts from the bootstrap addresses, so none depends on a broker that has since gone.
"""

import asyncio
import os
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from aiokafka import errors
from aiokafka.client import AIOKafkaClient
from aiokafka.protocol.admin import (
    CreateTopicsRequest,
    DeleteGroupsRequest,
    DeleteTopicsRequest,
    DescribeConfigsRequest,
)
from aiokafka.protocol.metadata import MetadataRequest

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.plan import Address, Plan

T = TypeVar("T")

_ANSWER_SECONDS = 4.0
_REQUEST_MS = 10_000
_RETRY_SECONDS = 0.5
_CREATE_SECONDS = 60.0
_BROKER_RESOURCE = 4
_GROUP_COORDINATOR = 0


class _NotYetError(Exception):
    """Another attempt may succeed."""


@dataclass(frozen=True)
class Node:
    id: int
    address: Address
    config: dict[str, str]


class Admin:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    async def wait_for_cluster(self, seconds: float) -> None:
        """Returns once the cluster answers, with enough brokers for the topics."""

        async def check() -> None:
            async with self._connection() as client:
                found, needed = len(client.cluster.brokers()), self._plan.replication_factor
            if found < needed:
                raise _NotYetError(f"replicationFactor is {needed}, but it has {found} broker(s)")

        await _retry(check, seconds, "cannot use the cluster")

    async def create_topics(self, names: list[str]) -> None:
        """Returns once every broker knows a leader for each partition."""
        plan = self._plan
        config = list(plan.topic_config.items())
        topics: list[object] = [
            (name, plan.partitions, plan.replication_factor, [], config) for name in names
        ]

        async def create() -> None:
            request = CreateTopicsRequest(topics, _REQUEST_MS, False)
            async with self._connection() as client:
                response = await client.send(_controller(client), request)
            # The names are this run's own, so one that exists is from an earlier attempt.
            _check(response.topic_errors, harmless=errors.TopicAlreadyExistsError)

        async def check_leaders() -> None:
            request = MetadataRequest(names, allow_auto_topic_creation=False)
            async with self._connection() as client:
                for broker in client.cluster.brokers():
                    for topic in (await client.send(broker.nodeId, request)).to_object()["topics"]:
                        leaders = [each["leader"] for each in topic["partitions"]]
                        if len(leaders) < plan.partitions or min(leaders) < 0:
                            raise _NotYetError(f"a partition of {topic['topic']} has no leader")

        await _retry(create, _CREATE_SECONDS, "cannot create the topic")
        await _retry(check_leaders, _CREATE_SECONDS, "the topic is not ready")

    async def delete_topics(self, names: list[str], seconds: float) -> None:
        async def delete() -> None:
            async with self._connection() as client:
                request = DeleteTopicsRequest(names, _REQUEST_MS)
                response = await client.send(_controller(client), request)
            _check(response.topic_error_codes, harmless=errors.UnknownTopicOrPartitionError)

        await _retry(delete, seconds, f"could not remove topic {', '.join(names)}")

    async def delete_group(self, name: str, seconds: float) -> None:
        async def delete() -> None:
            async with self._connection() as client:
                coordinator = await client.coordinator_lookup(_GROUP_COORDINATOR, name)
                response = await client.send(coordinator, DeleteGroupsRequest([name]))
            _check(response.results, harmless=errors.GroupIdNotFound)

        await _retry(delete, seconds, f"could not remove group {name}")

    async def nodes(self, config_names: list[str]) -> list[Node]:
        """The live brokers, each with those of the named settings that it shows."""

        async def describe(client: AIOKafkaClient, broker: Any) -> Node:
            request = DescribeConfigsRequest([(_BROKER_RESOURCE, str(broker.nodeId), config_names)])
            try:
                *_, entries = (await client.send(broker.nodeId, request)).resources[0]
            except errors.KafkaError:
                entries = []
            config = {name: value for name, value, *_ in entries if value}
            return Node(broker.nodeId, Address(broker.host, broker.port), config)

        async def describe_all() -> list[Node]:
            async with self._connection() as client:
                brokers = client.cluster.brokers()
                return await asyncio.gather(*(describe(client, broker) for broker in brokers))

        return await _retry(describe_all, 0, "cannot list the brokers")

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[AIOKafkaClient]:
        client = _client(await _first_to_answer(self._plan.addresses))
        try:
            await client.bootstrap()
            if not client.cluster.brokers():
                raise _NotYetError("it has no live broker")
            yield client
        finally:
            await client.close()


def _client(address: Address) -> AIOKafkaClient:
    return AIOKafkaClient(
        bootstrap_servers=str(address),
        client_id="streamcluster-bench",
        request_timeout_ms=_REQUEST_MS,
    )


def _controller(client: AIOKafkaClient) -> int:
    controller = client.cluster.controller
    return int(controller.nodeId if controller else client.get_random_node())


async def _first_to_answer(addresses: list[Address]) -> Address:
    probes = [asyncio.create_task(_probe(address)) for address in addresses]
    try:
        for probe in asyncio.as_completed(probes):
            address, fault = await probe
            if fault is None:
                return address
    finally:
        for probe in probes:
            probe.cancel()
    raise _NotYetError("; ".join("{}: {}".format(*probe.result()) for probe in probes))


async def _probe(address: Address) -> tuple[Address, str | None]:
    """Why an address does not answer, if it does not. aiokafka keeps the cause to itself."""
    client = _client(address)
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            _, writer = await asyncio.open_connection(address.host, address.port)
            writer.close()
            await client.bootstrap()
    except TimeoutError:
        return address, f"no answer in {_ANSWER_SECONDS:.0f} s"
    except (socket.gaierror, UnicodeError):
        return address, "no such host"
    except OSError as error:
        return address, os.strerror(error.errno).lower() if error.errno else "cannot connect"
    except errors.KafkaError:
        return address, "it accepts connections, but does not answer as a plaintext Kafka broker"
    finally:
        await client.close()
    return address, None


def _check(outcomes: Iterable[tuple[Any, ...]], harmless: type[Exception]) -> None:
    for _, code, *message in outcomes:
        error = errors.for_code(code)
        if code and error is not harmless:
            raise error(*filter(None, message))


async def _retry(attempt: Callable[[], Awaitable[T]], seconds: float, failure: str) -> T:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await attempt()
        except _NotYetError as error:
            cause, may_pass = str(error), True
        except errors.KafkaError as error:
            cause = ": ".join([type(error).__name__, *map(str, error.args)])
            may_pass = error.retriable or isinstance(error, errors.NonEmptyGroup)
        if not may_pass or time.monotonic() + _RETRY_SECONDS > deadline:
            raise BenchmarkError(f"{failure}: {cause}")
        await asyncio.sleep(_RETRY_SECONDS)
