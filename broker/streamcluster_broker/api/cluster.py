"""Metadata and DescribeCluster."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from streamcluster_broker.api.call import Call, Cluster, Handlers
from streamcluster_broker.api.proposals import AdminApi
from streamcluster_broker.api.topics import new_topic_id
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.internal_topics import internal_topic
from streamcluster_broker.metadata.state import (
    INTERNAL_TOPICS,
    NO_NODE,
    Broker,
    ClusterState,
    Topic,
    broker_of,
)
from streamcluster_broker.metadata.topic_changes import CreateTopic
from streamcluster_broker.metadata.topic_rules import name_fault
from streamcluster_broker.runtime import Runtime
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import NO_UUID, OPERATIONS_OMITTED
from streamcluster_wire.messages.cluster import (
    DescribeClusterBroker,
    DescribeClusterRequest,
    DescribeClusterResponse,
    MetadataRequest,
    MetadataResponse,
    MetadataResponseBroker,
    MetadataResponsePartition,
    MetadataResponseTopic,
)

# Bit sets of Kafka's ACL operations. A guard takes out those that no ACL allows.
TOPIC_OPERATIONS = sum(1 << operation for operation in (3, 4, 5, 6, 7, 8, 10, 11))
CLUSTER_OPERATIONS = sum(1 << operation for operation in (5, 7, 8, 9, 10, 11, 12))

# Of the topics that one Metadata request would create. The client asks again for the others.
MAX_CREATIONS = 100
# Metadata waits this long for a topic that it creates, which spares the client a retry.
_CREATION_WAIT_MS = 1000
# Two versions before it have the field, but may not use it.
_FIRST_WITH_IDS = 12
_FIRST_WITH_LISTENERS = 6
_BROKER_ENDPOINTS, _CONTROLLER_ENDPOINTS = 1, 2
# Creation errors that asking again will not mend.
_LASTING = (
    ErrorCode.INVALID_TOPIC_EXCEPTION,
    ErrorCode.INVALID_REPLICATION_FACTOR,
    ErrorCode.POLICY_VIOLATION,
)


class ClusterApi(AdminApi):
    def __init__(
        self,
        runtime: Runtime,
        cluster: Cluster,
        config: BrokerConfig,
        unreached: Collection[int] = (),
    ) -> None:
        super().__init__(runtime, cluster, config)
        self._unreached = unreached

    def handlers(self) -> Handlers:
        return {
            MetadataRequest: self._metadata,
            DescribeClusterRequest: self._describe_cluster,
        }

    def _controller(self) -> int:
        """Any node can take admin requests, so clients are never sent to a dead one."""
        state = self._cluster.state
        known = state.controller != NO_NODE and state.is_live(state.controller)
        is_usable = known and state.controller not in self._unreached
        return state.controller if is_usable else self._cluster.node_id

    def _unlisted(self) -> set[int]:
        """Brokers that clients cannot dial yet, and have no need to."""
        if not self._unreached:
            return set()
        topics = self._cluster.state.topics.values()
        leaders = {partition.leader for topic in topics for partition in topic.partitions}
        return set(self._unreached) - {broker_of(node) for node in leaders - {NO_NODE}}

    def _metadata(self, call: Call, request: MetadataRequest) -> None:
        if misuses_ids(request, call.version):
            call.reply(_ids_refused(request))
            return
        known = self._cluster.state.topics
        # Each is a name or an id. Version 0 has no null, and asks for all with an empty list.
        wanted: list[str | bytes] = list(known)
        if request.topics or (request.topics is not None and call.version > 0):
            wanted = list(
                dict.fromkeys(
                    topic.topic_id if topic.topic_id != NO_UUID else topic.name or ""
                    for topic in request.topics
                )
            )
        absent = []
        if request.allow_auto_topic_creation and self._config.auto_create_topics_enable:
            names = (key for key in wanted if isinstance(key, str) and key not in known)
            absent = [name for name in names if not name_fault(name)]

        def answer(outcomes: list[Outcome]) -> None:
            errors: dict[str, int] = dict.fromkeys(absent, ErrorCode.LEADER_NOT_AVAILABLE)
            for name, outcome in zip(absent, outcomes, strict=False):
                if outcome.error in _LASTING:
                    errors[name] = outcome.error
            call.reply(self._metadata_response(call, request, wanted, errors))

        creations = [self._creation(name) for name in absent[:MAX_CREATIONS]]
        self._proposals.settle(creations, _CREATION_WAIT_MS, answer)

    def _creation(self, name: str) -> CreateTopic:
        topic_id = new_topic_id(self._runtime)
        if name in INTERNAL_TOPICS:
            return internal_topic(name, self._config, topic_id)
        return CreateTopic(
            name=name,
            topic_id=topic_id,
            partitions=self._config.num_partitions,
            replication_factor=self._config.default_replication_factor,
            default_min_isr=self._config.min_insync_replicas,
        )

    def _metadata_response(
        self,
        call: Call,
        request: MetadataRequest,
        wanted: list[str | bytes],
        errors: dict[str, int],
    ) -> MetadataResponse:
        state = self._cluster.state
        live, listener = live_nodes(state), call.arrival.listener
        leader_errors = why_no_leader(state, live, listener, call.version >= _FIRST_WITH_LISTENERS)
        by_id = {}
        if any(isinstance(key, bytes) for key in wanted):
            by_id = {topic.id: topic for topic in state.topics.values()}
        operations = _if_asked(TOPIC_OPERATIONS, request.include_topic_authorized_operations)
        topics = []
        for key in wanted:
            if topic := by_id.get(key) if isinstance(key, bytes) else state.topics.get(key):
                topics.append(_topic_metadata(topic, live, leader_errors, operations))
            elif isinstance(key, bytes):
                code: int = ErrorCode.UNKNOWN_TOPIC_ID
                topics.append(MetadataResponseTopic(error_code=code, name=None, topic_id=key))
            else:
                code = errors.get(key) or why_absent(key)
                topics.append(
                    MetadataResponseTopic(
                        error_code=code, name=key, topic_authorized_operations=operations
                    )
                )
        unlisted = self._unlisted()
        return MetadataResponse(
            brokers=[
                MetadataResponseBroker(
                    node_id=node, host=host, port=port, rack=state.rack_of(broker.id)
                )
                for broker, node, host, port in _nodes(state, listener)
                if not broker.fenced and broker.id not in unlisted
            ],
            cluster_id=state.cluster_id,
            controller_id=self._controller(),
            topics=topics,
            cluster_authorized_operations=_if_asked(
                CLUSTER_OPERATIONS, request.include_cluster_authorized_operations
            ),
        )

    def _describe_cluster(self, call: Call, request: DescribeClusterRequest) -> None:
        state = self._cluster.state
        if request.endpoint_type != _BROKER_ENDPOINTS:
            call.reply(
                DescribeClusterResponse(
                    error_code=ErrorCode.MISMATCHED_ENDPOINT_TYPE
                    if request.endpoint_type == _CONTROLLER_ENDPOINTS
                    else ErrorCode.UNSUPPORTED_ENDPOINT_TYPE,
                    error_message="This is a broker; the controller has no endpoint of its own.",
                )
            )
            return
        unlisted = self._unlisted()
        brokers = [
            DescribeClusterBroker(
                broker_id=node,
                host=host,
                port=port,
                rack=state.rack_of(broker.id),
                is_fenced=broker.fenced,
            )
            for broker, node, host, port in _nodes(state, call.arrival.listener)
            if request.include_fenced_brokers or not (broker.fenced or broker.id in unlisted)
        ]
        call.reply(
            DescribeClusterResponse(
                cluster_id=state.cluster_id,
                controller_id=self._controller(),
                brokers=brokers,
                cluster_authorized_operations=_if_asked(
                    CLUSTER_OPERATIONS, request.include_cluster_authorized_operations
                ),
            )
        )


def _nodes(state: ClusterState, listener: str) -> Iterator[tuple[Broker, int, str, int]]:
    """The broker, node id, host and port of every shard that has an address on the listener."""
    for _, broker in sorted(state.brokers.items()):
        for node in broker.nodes():
            if address := state.address_of(node, listener):
                yield broker, node, *address


def live_nodes(state: ClusterState) -> set[int]:
    return {node for broker in state.live_brokers() for node in broker.nodes()}


def why_no_leader(
    state: ClusterState, live: set[int], listener: str, knows_listeners: bool = True
) -> dict[int, int]:
    """The error of a partition, by its leader: none if the client can dial that."""
    absent = ErrorCode.LEADER_NOT_AVAILABLE
    unlisted = ErrorCode.LISTENER_NOT_FOUND if knows_listeners else absent
    errors = {node: 0 if state.address_of(node, listener) else unlisted for node in live}
    return defaultdict(lambda: absent, errors)


def _if_asked(operations: int, asked: bool) -> int:
    return operations if asked else OPERATIONS_OMITTED


def why_absent(name: str) -> ErrorCode:
    if name_fault(name):
        return ErrorCode.INVALID_TOPIC_EXCEPTION
    return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION


def misuses_ids(request: MetadataRequest, version: int) -> bool:
    return version < _FIRST_WITH_IDS and any(
        topic.name is None or topic.topic_id != NO_UUID for topic in request.topics or ()
    )


def _ids_refused(request: MetadataRequest) -> MetadataResponse:
    code = ErrorCode.INVALID_REQUEST
    return MetadataResponse(
        topics=[
            MetadataResponseTopic(error_code=code, name=topic.name, topic_id=topic.topic_id)
            for topic in request.topics or ()
        ]
    )


def _topic_metadata(
    topic: Topic, live: set[int], leader_errors: dict[int, int], operations: int
) -> MetadataResponseTopic:
    return MetadataResponseTopic(
        name=topic.name,
        topic_id=topic.id,
        is_internal=topic.name in INTERNAL_TOPICS,
        partitions=[
            MetadataResponsePartition(
                error_code=leader_errors[partition.leader],
                partition_index=index,
                leader_id=NO_NODE if leader_errors[partition.leader] else partition.leader,
                leader_epoch=partition.leader_epoch,
                replica_nodes=list(partition.replicas),
                isr_nodes=list(partition.isr),
                offline_replicas=[node for node in partition.replicas if node not in live],
            )
            for index, partition in enumerate(topic.partitions)
        ],
        topic_authorized_operations=operations,
    )
