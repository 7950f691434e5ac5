"""The Kafka requests that keep topics. Each is for any number of topics at once."""

import base64
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from streamcluster_client import KafkaError, Security
from streamcluster_client.addresses import parse_bootstrap
from streamcluster_client.connection import Connection
from streamcluster_client.errors import check, refusal
from streamcluster_operator.kinds import MANAGER
from streamcluster_operator.resources.topic import TopicSpec
from streamcluster_operator.topic.facts import Broker, Observed, Partition, Topic, broker_of
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import Message
from streamcluster_wire.messages import cluster, configs, moves, topics

_TIMEOUT_SECONDS = 10
_BROKER_TIMEOUT_MS = 8000
_USE_DEFAULT = -1
_TOPIC_RESOURCE = 2
_SET_ON_TOPIC = 1
_SET, _RESET = 0, 1

# By topic.
Refusals = dict[str, KafkaError]


class TopicAdmin:
    """One connection to one broker. A request that gets no answer raises KafkaError.

    Any broker takes these requests, and one broker shows what it has just changed. Besides,
    whoever owns the namespace chooses the image, so the addresses that it lists are not dialled.
    """

    def __init__(self, address: str, security: Security | None = None) -> None:
        self._connection = Connection(
            parse_bootstrap(address)[0], MANAGER, _TIMEOUT_SECONDS, lambda: None, security
        )

    def close(self) -> None:
        self._connection.close()

    async def observe(self, declared: Collection[str], brokers: int) -> Observed:
        """Brokers from the id `brokers` on are left out."""
        # Replicas and moves are two readings, which a move that starts or ends between them parts.
        for _ in range(3):
            before = await self._moves()
            everything = cluster.MetadataRequest(topics=None, allow_auto_topic_creation=False)
            listed = [each for each in (await self._call(everything)).topics if each.partitions]
            if (moving := await self._moves()) == before:
                break
        own = await self._settings([each.name for each in listed if each.name in declared])
        found = {
            each.name: Topic(
                base64.urlsafe_b64encode(each.topic_id).decode().rstrip("="),
                tuple(
                    _partition(part, moving.get((each.name, part.partition_index)))
                    for part in each.partitions
                ),
                own.get(each.name, {}),
            )
            for each in listed
        }
        return Observed(tuple(each for each in await self._brokers() if each.id < brokers), found)

    async def _brokers(self) -> list[Broker]:
        answer = await self._call(cluster.DescribeClusterRequest(include_fenced_brokers=True))
        check(answer.error_code, "cannot list the brokers")
        found: dict[int, Broker] = {}
        for node in answer.brokers:
            number = broker_of(node.broker_id)
            others = found[number].nodes if number in found else ()
            found[number] = Broker(number, (*others, node.broker_id), node.rack, not node.is_fenced)
        return list(found.values())

    async def _moves(self) -> dict[tuple[str, int], Any]:
        answer = await self._call(cluster.ListPartitionReassignmentsRequest())
        check(answer.error_code, "cannot list the moves")
        return {
            (topic.name, each.partition_index): each
            for topic in answer.topics
            for each in topic.partitions
        }

    async def _settings(self, names: list[str]) -> dict[str, dict[str, str]]:
        asked = [
            configs.DescribeConfigsResource(
                resource_type=_TOPIC_RESOURCE, resource_name=name, configuration_keys=None
            )
            for name in names
        ]
        found = {}
        for result in (await self._call(configs.DescribeConfigsRequest(resources=asked))).results:
            check(result.error_code, f"cannot read the settings of {result.resource_name}")
            found[result.resource_name] = {
                each.name: each.value
                for each in result.configs
                if each.config_source == _SET_ON_TOPIC
            }
        return found

    async def create(self, specs: Mapping[str, TopicSpec]) -> Refusals:
        if not specs:
            return {}
        wanted = [
            topics.CreatableTopic(
                name=name,
                num_partitions=spec.partitions or _USE_DEFAULT,
                replication_factor=spec.replication_factor or _USE_DEFAULT,
                configs=[
                    topics.CreatableTopicConfig(name=setting, value=value)
                    for setting, value in spec.config.items()
                ],
            )
            for name, spec in specs.items()
        ]
        request = topics.CreateTopicsRequest(topics=wanted, timeout_ms=_BROKER_TIMEOUT_MS)
        results = (await self._call(request)).topics
        return _refusals("cannot create the topic", ((each.name, each) for each in results))

    async def configure(self, edits: Mapping[str, Mapping[str, str | None]]) -> Refusals:
        """A topic gets all its edits or none."""
        if not edits:
            return {}
        resources = [
            configs.IncrementalAlterConfigsResource(
                resource_type=_TOPIC_RESOURCE,
                resource_name=name,
                configs=[
                    configs.IncrementalAlterableConfig(
                        name=setting,
                        config_operation=_RESET if value is None else _SET,
                        value=value,
                    )
                    for setting, value in settings.items()
                ],
            )
            for name, settings in edits.items()
        ]
        answer = await self._call(configs.IncrementalAlterConfigsRequest(resources=resources))
        results = ((each.resource_name, each) for each in answer.responses)
        return _refusals("cannot change the settings", results)

    async def grow(self, counts: Mapping[str, int], *, validate_only: bool = False) -> Refusals:
        if not counts:
            return {}
        request = topics.CreatePartitionsRequest(
            topics=[
                topics.CreatePartitionsTopic(name=name, count=count, assignments=None)
                for name, count in counts.items()
            ],
            timeout_ms=_BROKER_TIMEOUT_MS,
            validate_only=validate_only,
        )
        results = (await self._call(request)).results
        return _refusals("cannot add partitions", ((each.name, each) for each in results))

    async def move(self, targets: Mapping[str, Mapping[int, tuple[int, ...]]]) -> Refusals:
        if not targets:
            return {}
        wanted = [
            moves.ReassignableTopic(
                name=name,
                partitions=[
                    moves.ReassignablePartition(partition_index=index, replicas=list(nodes))
                    for index, nodes in partitions.items()
                ],
            )
            for name, partitions in targets.items()
        ]
        answer = await self._call(
            moves.AlterPartitionReassignmentsRequest(topics=wanted, timeout_ms=_BROKER_TIMEOUT_MS)
        )
        results = [(topic.name, each) for topic in answer.responses for each in topic.partitions]
        results += [(name, answer) for name in targets]
        return _refusals("cannot change the replication factor", results)

    async def delete(self, ids: Iterable[str]) -> dict[str, KafkaError | None]:
        """By id, so a later topic of the same name is safe. One that is not there is left out."""
        by_bytes = {base64.urlsafe_b64decode(f"{each}=="): each for each in ids}
        if not by_bytes:
            return {}
        doomed = [topics.DeleteTopicState(topic_id=each) for each in by_bytes]
        request = topics.DeleteTopicsRequest(topics=doomed, timeout_ms=_BROKER_TIMEOUT_MS)
        results = {
            by_bytes[each.topic_id]: each
            for each in (await self._call(request)).responses
            if each.error_code != ErrorCode.UNKNOWN_TOPIC_ID
        }
        refused = _refusals("cannot delete the topic", results.items())
        return {each: refused.get(each) for each in results}

    async def _call(self, request: Message) -> Any:
        return await self._connection.call(request)


def _partition(listed: cluster.MetadataResponsePartition, move: Any) -> Partition:
    if move is None:
        return Partition(tuple(listed.replica_nodes), tuple(listed.isr_nodes))
    nodes = move.replicas, listed.isr_nodes, move.adding_replicas, move.removing_replicas
    return Partition(*map(tuple, nodes))


def _refusals(subject: str, results: Iterable[tuple[str, Any]]) -> Refusals:
    return {
        name: refusal(result.error_code, subject, result.error_message)
        for name, result in results
        if result.error_code
    }
