"""FindCoordinator, which also makes the coordinators' topics when they are first needed."""

import logging
from collections.abc import Callable
from functools import partial

from streamcluster_broker.api.call import Call, Cluster
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.internal_topics import internal_topic
from streamcluster_broker.metadata.keys import partition_for
from streamcluster_broker.metadata.state import (
    NO_NODE,
    OFFSETS_TOPIC,
    TRANSACTIONS_TOPIC,
)
from streamcluster_broker.runtime import Runtime, Timer
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import (
    Coordinator,
    FindCoordinatorRequest,
    FindCoordinatorResponse,
)

log = logging.getLogger(__name__)

CREATE_WAIT_SECONDS = 1.0
MAX_WAITING = 1000
# By the type of key.
_TOPICS = {0: OFFSETS_TOPIC, 1: TRANSACTIONS_TOPIC}
_FIRST_BATCHED_VERSION = 4


def _refusal(key: str, error: ErrorCode, message: str) -> Coordinator:
    return Coordinator(key=key, node_id=NO_NODE, port=-1, error_code=error, error_message=message)


class TopicMaker:
    """Creates an internal topic once for all who need it."""

    def __init__(self, runtime: Runtime, cluster: Cluster, config: BrokerConfig, name: str) -> None:
        self._runtime = runtime
        self._cluster = cluster
        self._config = config
        self.name = name
        self.why_missing = f"{name} is being created"
        self._creating = False
        self._waiting: list[Callable[[], None]] = []
        self._timer: Timer | None = None

    def make(self, then: Callable[[], None]) -> None:
        """`then` runs once the topic exists, or is refused, or has been awaited long enough."""
        if self.name in self._cluster.state.topics or len(self._waiting) >= MAX_WAITING:
            then()
            return
        self._waiting.append(then)
        if self._timer is None:
            self._timer = self._runtime.call_later(CREATE_WAIT_SECONDS, self._wake)
        if not self._creating:
            self._creating = True
            change = internal_topic(self.name, self._config, self._runtime.random_bytes(16))
            self._cluster.propose(change, self._created)

    def _created(self, outcome: Outcome) -> None:
        self._creating = False
        if self.name not in self._cluster.state.topics:
            why = f"{self.name} cannot be created: {outcome.message}"
            if why != self.why_missing:
                log.warning("%s", why)
            self.why_missing = why
        self._wake()

    def _wake(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        waiting, self._waiting = self._waiting, []
        for then in waiting:
            then()


class Finder:
    def __init__(self, runtime: Runtime, cluster: Cluster, config: BrokerConfig) -> None:
        self._cluster = cluster
        self._makers = {
            key_type: TopicMaker(runtime, cluster, config, name)
            for key_type, name in _TOPICS.items()
        }

    def find(self, call: Call, request: FindCoordinatorRequest) -> None:
        if maker := self._makers.get(request.key_type):
            maker.make(partial(self._answer, call, request))
        else:
            self._answer(call, request)

    def _answer(self, call: Call, request: FindCoordinatorRequest) -> None:
        batched = call.version >= _FIRST_BATCHED_VERSION
        keys = request.coordinator_keys if batched else [request.key]
        found = [self._locate(request.key_type, key, call.arrival.listener) for key in keys]
        if batched:
            call.reply(FindCoordinatorResponse(coordinators=found))
            return
        (only,) = found
        call.reply(
            FindCoordinatorResponse(
                error_code=only.error_code,
                error_message=only.error_message,
                node_id=only.node_id,
                host=only.host,
                port=only.port,
            )
        )

    def _locate(self, key_type: int, key: str, listener: str) -> Coordinator:
        maker = self._makers.get(key_type)
        if maker is None:
            message = f"StreamCluster has no coordinator for keys of type {key_type}"
            return _refusal(key, ErrorCode.INVALID_REQUEST, message)
        state = self._cluster.state
        topic = state.topics.get(maker.name)
        if topic is None:
            return _refusal(key, ErrorCode.COORDINATOR_NOT_AVAILABLE, maker.why_missing)
        index = partition_for(key, len(topic.partitions))
        node = topic.partitions[index].leader
        if node == NO_NODE or not state.is_live(node):
            message = f"{topic.name}-{index} has no leader"
            return _refusal(key, ErrorCode.COORDINATOR_NOT_AVAILABLE, message)
        if (address := state.address_of(node, listener)) is None:
            message = f"node {node} has no address on listener {listener} yet"
            return _refusal(key, ErrorCode.COORDINATOR_NOT_AVAILABLE, message)
        return Coordinator(key=key, node_id=node, host=address[0], port=address[1])
