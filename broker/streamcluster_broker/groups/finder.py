"""FindCoordinator, which also makes the offsets topic when the first group needs it."""

import logging
from collections.abc import Callable
from functools import partial

from streamcluster_broker.api.call import Call, Cluster
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.keys import partition_for
from streamcluster_broker.metadata.state import NO_NODE, OFFSETS_TOPIC, broker_of, shard_of
from streamcluster_broker.metadata.topic_changes import offsets_topic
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
_GROUP, _TRANSACTION = 0, 1
_FIRST_BATCHED_VERSION = 4


def _refusal(key: str, error: ErrorCode, message: str) -> Coordinator:
    return Coordinator(key=key, node_id=NO_NODE, port=-1, error_code=error, error_message=message)


class Finder:
    def __init__(self, runtime: Runtime, cluster: Cluster, config: BrokerConfig) -> None:
        self._runtime = runtime
        self._cluster = cluster
        self._config = config
        self._creating = False
        self._why_missing = f"{OFFSETS_TOPIC} is being created"
        self._waiting: list[Callable[[], None]] = []
        self._timer: Timer | None = None

    def find(self, call: Call, request: FindCoordinatorRequest) -> None:
        is_missing = request.key_type == _GROUP and OFFSETS_TOPIC not in self._cluster.state.topics
        if not is_missing or len(self._waiting) >= MAX_WAITING:
            self._answer(call, request)
            return
        self._waiting.append(partial(self._answer, call, request))
        if self._timer is None:
            self._timer = self._runtime.call_later(CREATE_WAIT_SECONDS, self._answer_waiting)
        if not self._creating:
            self._creating = True
            change = offsets_topic(self._config, self._runtime.random_bytes(16))
            self._cluster.propose(change, self._created)

    def _created(self, outcome: Outcome) -> None:
        self._creating = False
        if OFFSETS_TOPIC not in self._cluster.state.topics:
            why = f"{OFFSETS_TOPIC} cannot be created: {outcome.message}"
            if why != self._why_missing:
                log.warning("%s", why)
            self._why_missing = why
        self._answer_waiting()

    def _answer_waiting(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        waiting, self._waiting = self._waiting, []
        for answer in waiting:
            answer()

    def _answer(self, call: Call, request: FindCoordinatorRequest) -> None:
        batched = call.version >= _FIRST_BATCHED_VERSION
        keys = request.coordinator_keys if batched else [request.key]
        found = [self._locate(request.key_type, key, batched) for key in keys]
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

    def _locate(self, key_type: int, key: str, batched: bool) -> Coordinator:
        if key_type == _TRANSACTION:
            # librdkafka, which never batches, retries every other code until it times out.
            # Java stops at any, but shows the message only if the code is not that one.
            denied = ErrorCode.TRANSACTIONAL_ID_AUTHORIZATION_FAILED
            error = ErrorCode.UNSUPPORTED_VERSION if batched else denied
            return _refusal(key, error, "StreamCluster does not support transactions")
        if key_type != _GROUP:
            message = f"StreamCluster has no coordinator for keys of type {key_type}"
            return _refusal(key, ErrorCode.INVALID_REQUEST, message)
        state = self._cluster.state
        topic = state.topics.get(OFFSETS_TOPIC)
        if topic is None:
            return _refusal(key, ErrorCode.COORDINATOR_NOT_AVAILABLE, self._why_missing)
        index = partition_for(key, len(topic.partitions))
        node = topic.partitions[index].leader
        if node == NO_NODE or not state.is_live(node):
            message = f"{OFFSETS_TOPIC}-{index} has no leader"
            return _refusal(key, ErrorCode.COORDINATOR_NOT_AVAILABLE, message)
        broker = state.brokers[broker_of(node)]
        return Coordinator(
            key=key, node_id=node, host=broker.host, port=broker.port + shard_of(node)
        )
