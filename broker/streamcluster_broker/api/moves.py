"""AlterPartitionReassignments, ListPartitionReassignments and ElectLeaders."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.proposals import (
    DEFAULT_TIMEOUT_MS,
    NAMED_TWICE,
    AdminApi,
    Step,
    repeated,
)
from streamcluster_broker.metadata.draft import DONE, Outcome
from streamcluster_broker.metadata.move_changes import (
    CancelMove,
    MovePartition,
    PreferLeader,
    absence,
    why_not_preferred,
)
from streamcluster_broker.metadata.state import NO_NODE, Partition
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import (
    ListPartitionReassignmentsRequest,
    ListPartitionReassignmentsResponse,
    OngoingPartitionReassignment,
    OngoingTopicReassignment,
)
from streamcluster_wire.messages.moves import (
    AlterPartitionReassignmentsRequest,
    AlterPartitionReassignmentsResponse,
    ElectLeadersRequest,
    ElectLeadersResponse,
    PartitionResult,
    ReassignablePartitionResponse,
    ReassignableTopicResponse,
    ReplicaElectionResult,
)

T = TypeVar("T")
_Key = tuple[str, int]

_ELECTIONS = _PREFERRED, _UNCLEAN = 0, 1
_CHECK_SECONDS = 0.1
_HANDING_OVER = Outcome(
    ErrorCode.REQUEST_TIMED_OUT, "The leader has not handed over in time, though it may yet."
)
_NEVER_UNCLEAN = Outcome(
    ErrorCode.ELIGIBLE_LEADERS_NOT_AVAILABLE,
    "An unclean election may lose acknowledged records, so it is not made on this request. "
    "`streamcluster admin` shows what would be given up, and can then do it.",
)


class MoveApi(AdminApi):
    def handlers(self) -> Handlers:
        return {
            AlterPartitionReassignmentsRequest: self._alter,
            ListPartitionReassignmentsRequest: self._list,
            ElectLeadersRequest: self._elect,
        }

    def _alter(self, call: Call, request: AlterPartitionReassignmentsRequest) -> None:
        asked = [(topic.name, each) for topic in request.topics for each in topic.partitions]
        keys = [(name, each.partition_index) for name, each in asked]
        twice, may_change = repeated(keys), request.allow_replication_factor_change

        def step(key: _Key, replicas: list[int] | None) -> Step:
            if key in twice:
                return NAMED_TWICE
            if replicas is None:
                return CancelMove(*key)
            return MovePartition(*key, tuple(replicas), may_change)

        def result(index: int, outcome: Outcome) -> ReassignablePartitionResponse:
            return ReassignablePartitionResponse(
                partition_index=index, error_code=outcome.error, error_message=outcome.message
            )

        def answer(outcomes: list[Outcome]) -> None:
            results = _by_topic(zip(keys, outcomes, strict=True), result)
            call.reply(
                AlterPartitionReassignmentsResponse(
                    allow_replication_factor_change=may_change,
                    error_message=None,
                    responses=[
                        ReassignableTopicResponse(name=name, partitions=partitions)
                        for name, partitions in results.items()
                    ],
                )
            )

        steps = [step((name, each.partition_index), each.replicas) for name, each in asked]
        self._proposals.settle(steps, request.timeout_ms, answer)

    def _list(self, call: Call, request: ListPartitionReassignmentsRequest) -> None:
        asked = {(t.name, index) for t in request.topics or () for index in t.partition_indexes}
        topics = []
        for name, topic in self._cluster.state.topics.items():
            if moving := [
                _ongoing(index, partition)
                for index, partition in enumerate(topic.partitions)
                if partition.target and (request.topics is None or (name, index) in asked)
            ]:
                topics.append(OngoingTopicReassignment(name=name, partitions=moving))
        call.reply(ListPartitionReassignmentsResponse(error_message=None, topics=topics))

    def _elect(self, call: Call, request: ElectLeadersRequest) -> None:
        error = ErrorCode.NONE if request.election_type in _ELECTIONS else ErrorCode.INVALID_REQUEST
        asked, topics = request.topic_partitions, self._cluster.state.topics
        if asked is None:
            keys = [(name, n) for name in topics for n in range(len(topics[name].partitions))]
        else:
            keys = list(dict.fromkeys((each.topic, n) for each in asked for n in each.partitions))
        timeout_ms = request.timeout_ms if request.timeout_ms > 0 else DEFAULT_TIMEOUT_MS
        deadline = self._runtime.now() + timeout_ms / 1000

        def result(index: int, outcome: Outcome) -> PartitionResult:
            return PartitionResult(
                partition_id=index, error_code=outcome.error, error_message=outcome.message
            )

        def await_handovers(outcomes: list[Outcome]) -> None:
            pairs = zip(keys, outcomes, strict=True)
            so_far = {key: each if each.error else self._handover(key) for key, each in pairs}
            if _HANDING_OVER in so_far.values() and self._runtime.now() < deadline:
                self._runtime.call_later(_CHECK_SECONDS, lambda: await_handovers(outcomes))
                return
            shown = (
                (key, outcome)
                for key, outcome in so_far.items()
                if asked is not None or outcome.error != ErrorCode.ELECTION_NOT_NEEDED
            )
            results = [
                ReplicaElectionResult(topic=name, partition_result=partitions)
                for name, partitions in _by_topic(shown, result).items()
            ]
            call.reply(ElectLeadersResponse(error_code=error, replica_election_results=results))

        steps = [self._election(key, request.election_type) for key in keys]
        self._proposals.settle(steps, timeout_ms, await_handovers)

    def _partition(self, key: _Key) -> Partition | Outcome:
        state = self._cluster.state
        return absence(state, *key) or state.topics[key[0]].partitions[key[1]]

    def _election(self, key: _Key, kind: int) -> Step:
        if kind not in _ELECTIONS:
            return Outcome(ErrorCode.INVALID_REQUEST, f"There is no election of type {kind}.")
        partition = self._partition(key)
        if isinstance(partition, Outcome):
            return partition
        if kind == _PREFERRED:
            return why_not_preferred(partition) or PreferLeader(*key)
        if partition.leader == NO_NODE:
            return _NEVER_UNCLEAN
        return Outcome(ErrorCode.ELECTION_NOT_NEEDED, "The partition has a leader.")

    def _handover(self, key: _Key) -> Outcome:
        partition = self._partition(key)
        if isinstance(partition, Outcome):
            return partition
        if partition.leader == partition.replicas[0]:
            return DONE
        return why_not_preferred(partition) or _HANDING_OVER


def _by_topic(
    outcomes: Iterable[tuple[_Key, Outcome]], result: Callable[[int, Outcome], T]
) -> dict[str, list[T]]:
    results: dict[str, list[T]] = {}
    for (name, index), outcome in outcomes:
        results.setdefault(name, []).append(result(index, outcome))
    return results


def _ongoing(index: int, partition: Partition) -> OngoingPartitionReassignment:
    removing = [node for node in partition.replicas if node not in partition.target]
    return OngoingPartitionReassignment(
        partition_index=index,
        replicas=[*partition.target, *removing],
        adding_replicas=[node for node in partition.adding if node in partition.target],
        removing_replicas=removing,
    )
