# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""Fetch: a request names all that it wants, or builds on its session's earlier ones."""

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.dispatch import Traffic
from streamcluster_broker.api.permit import Permit
from streamcluster_broker.api.reading import Reading, Surroundings
from streamcluster_broker.api.session_reading import SessionReading
from streamcluster_broker.api.sessions import (
    NO_SESSION,
    OPENING_EPOCH,
    SESSIONLESS_EPOCH,
    Session,
    Sessions,
)
from streamcluster_broker.api.sources import ISOLATION_LEVELS, Reach, Source, reach_of
from streamcluster_broker.replication.manager import NO_LEADERS, ReplicaManager
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.fetch import (
    FetchableTopicResponse,
    FetchRequest,
    FetchResponse,
    PartitionData,
)

_FIRST_WITH_TOPIC_IDS = 13
# Reading a member of an enum costs several times as much as reading a global.
_UNKNOWN, _FAR = Reach.UNKNOWN, Reach.FAR


class FetchApi:
    def __init__(self, replicas: ReplicaManager, traffic: Traffic) -> None:
        self._shard = Surroundings(replicas, traffic)
        self._sessions = Sessions(replicas.runtime, replicas.config)

    def handlers(self) -> Handlers:
        return {FetchRequest: self._fetch}

    def _fetch(self, call: Call, request: FetchRequest, permit: Permit | None = None) -> None:
        if request.isolation_level not in ISOLATION_LEVELS:
            self._refuse(call, _refusal_of_all(request, call.version))
            return
        if call.throttle_ms:
            self._answer_throttled(call, request)
            return
        reach = reach_of(self._shard.replicas, request.rack_id) if request.rack_id else _UNKNOWN
        if request.session_epoch != SESSIONLESS_EPOCH or request.session_id != NO_SESSION:
            session = self._sessions.take_up(request, call.version >= _FIRST_WITH_TOPIC_IDS)
            if isinstance(session, Session):
                SessionReading(self._shard, call, request, reach, permit).start(session)
                return
            if session is not None:
                self._refuse(call, FetchResponse(error_code=session))
                return
        _PlainReading(self._shard, call, request, reach, permit).start()

    def _answer_throttled(self, call: Call, request: FetchRequest) -> None:
        """With no partitions. A session takes the request's changes, and none is opened."""
        if request.session_epoch == OPENING_EPOCH:
            request.session_epoch = SESSIONLESS_EPOCH
        session = self._sessions.take_up(request, call.version >= _FIRST_WITH_TOPIC_IDS)
        if isinstance(session, ErrorCode):
            self._refuse(call, FetchResponse(error_code=session))
        else:
            call.reply(FetchResponse(session_id=session.id if session else NO_SESSION))

    def _refuse(self, call: Call, response: FetchResponse) -> None:
        self._shard.traffic.errors[response.error_code] += 1
        call.reply(response)


def _refusal_of_all(request: FetchRequest, version: int) -> FetchResponse:
    """Kafka's answer to an isolation level that it does not know."""
    error = ErrorCode.UNKNOWN_SERVER_ERROR
    response = FetchResponse(error_code=error, session_id=request.session_id)
    for topic in request.topics if version < _FIRST_WITH_TOPIC_IDS else ():
        results = [
            PartitionData(partition_index=wanted.partition, error_code=error, high_watermark=-1)
            for wanted in topic.partitions
        ]
        response.responses.append(FetchableTopicResponse(topic=topic.topic, partitions=results))
    return response


class _PlainReading(Reading):
    """Outside any session: every partition that it names is in the answer."""

    def start(self) -> None:
        self._response = FetchResponse()
        has_data, permit = False, self._permit
        source: Source | None
        for topic in self._request.topics:
            key = topic.topic or topic.topic_id
            leaders = self._shard.replicas.leaders.get(key, NO_LEADERS)
            if permit is not None and not permit.may_read(key):
                leaders = NO_LEADERS
            results = []
            for wanted in topic.partitions:
                index, epoch = wanted.partition, wanted.current_leader_epoch
                result = PartitionData(
                    partition_index=index, high_watermark=-1, aborted_transactions=None
                )
                results.append(result)
                source = leaders.get(index)
                if (
                    source is None
                    or (epoch != source.epoch and epoch >= 0)
                    or wanted.last_fetched_epoch >= 0
                    or self._reach is _FAR
                ):
                    source = self._locate(key, wanted, result)
                if source is not None:
                    self._wanted.append((source, wanted, result))
                    has_data = has_data or wanted.fetch_offset != source.log.high_watermark
            self._response.responses.append(
                FetchableTopicResponse(
                    topic=topic.topic, topic_id=topic.topic_id, partitions=results
                )
            )
        if not self._wanted:
            self._is_due = True
        self._begin(has_data)

    def _ask_again(self, permit: Permit) -> None:
        for topic in self._response.responses:
            if refusal := permit.read_refusal(topic.topic or topic.topic_id):
                for result in topic.partitions:
                    self._fail(result, ErrorCode(refusal))

    def _watch(self) -> None:
        wake = self.wake
        for source, _, _ in self._wanted:
            source.watchers[wake] = None

    def _finish(self) -> None:
        wake = self.wake
        for source, _, _ in self._wanted:
            source.watchers.pop(wake, None)
        self._reply(self._response)
