"""Gets the markers of decided transactions into their partitions, whatever it takes.

All that becomes due in one turn of the loop shares one call to each leader.
"""

import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from streamcluster_broker.api.call import Cluster
from streamcluster_broker.complaints import Complaints
from streamcluster_broker.metadata.state import NO_NODE
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.transactions.transaction import Place, State, Transaction, by_topic
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import Message
from streamcluster_wire.messages.transactions import (
    WritableTxnMarker,
    WritableTxnMarkerTopic,
    WriteTxnMarkersRequest,
    WriteTxnMarkersResponse,
)

logger = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.005
LONGEST_PAUSE_SECONDS = 0.5
# A call is closed once it has this many, so that the leader's turn stays short.
PLACES_PER_CALL = 500
_VERSION = 2
# After these nothing can be open there: the partition has seen a later epoch, or takes no writes.
_SETTLED = (ErrorCode.NONE, ErrorCode.INVALID_PRODUCER_EPOCH, ErrorCode.INVALID_TOPIC_EXCEPTION)


class Caller(Protocol):
    def send(
        self,
        node: int,
        request: Message,
        version: int,
        done: Callable[[WriteTxnMarkersResponse | None], None],
    ) -> None: ...


@dataclass(slots=True)
class Errand:
    transaction: Transaction
    coordinator_epoch: int
    # Runs when every marker is committed. Set it to None to call the errand off.
    done: Callable[[], None] | None
    unwritten: int


@dataclass(slots=True, eq=False)
class _Part:
    """Some of an errand's places. Each unwritten place is in exactly one part."""

    errand: Errand
    places: list[Place]
    pause: float = FIRST_PAUSE_SECONDS


class Markers:
    def __init__(self, runtime: Runtime, cluster: Cluster, calls: Caller) -> None:
        self._runtime = runtime
        self._cluster = cluster
        self._calls = calls
        self._due: list[_Part] = []
        # The leader that each part was sent to, or that it waits to be sent to again.
        self._away: dict[_Part, int] = {}
        self._complain = Complaints(runtime, logger, logging.WARNING)

    def write(
        self, transaction: Transaction, coordinator_epoch: int, done: Callable[[], None]
    ) -> Errand:
        errand = Errand(transaction, coordinator_epoch, done, len(transaction.places))
        self._make_due(_Part(errand, sorted(transaction.places)))
        return errand

    def state_changed(self) -> None:
        """A dead leader never answers, so its successor is tried at once."""
        for part, node in list(self._away.items()):
            if not part.errand.done or any(self._leader_of(p) != node for p in part.places):
                self._recall(part)

    def _leader_of(self, place: Place) -> int | None:
        """None if it is deleted: a coordinator has seen all that it, or an earlier one, added."""
        name, index = place
        topic = self._cluster.state.topics.get(name)
        return topic.partitions[index].leader if topic and index < len(topic.partitions) else None

    def _make_due(self, part: _Part) -> None:
        if not self._due:
            self._runtime.call_soon(self._send_due)
        self._due.append(part)

    def _recall(self, part: _Part) -> None:
        if self._away.pop(part, None) is not None:
            self._make_due(part)

    def _send_due(self) -> None:
        due, self._due = self._due, []
        by_node: defaultdict[int, list[_Part]] = defaultdict(list)
        for part in due:
            if part.errand.done is None:
                continue
            by_leader: defaultdict[int | None, list[Place]] = defaultdict(list)
            for place in part.places:
                by_leader[self._leader_of(place)].append(place)
            self._count_off(part.errand, len(by_leader.pop(None, ())))
            for node, places in by_leader.items():
                assert node is not None
                for start in range(0, len(places), PLACES_PER_CALL):
                    piece = _Part(part.errand, places[start : start + PLACES_PER_CALL], part.pause)
                    self._away[piece] = node
                    by_node[node].append(piece)
        # These wait for the metadata to change.
        by_node.pop(NO_NODE, None)
        for node, parts in by_node.items():
            self._call(node, parts)

    def _call(self, node: int, parts: list[_Part]) -> None:
        batch, size = [], 0
        for part in parts:
            batch.append(part)
            size += len(part.places)
            if size >= PLACES_PER_CALL or part is parts[-1]:
                request = WriteTxnMarkersRequest(markers=list(map(_marker, batch)))
                self._calls.send(node, request, _VERSION, partial(self._answered, batch))
                batch, size = [], 0

    def _answered(self, parts: list[_Part], response: WriteTxnMarkersResponse | None) -> None:
        errors = {
            (marker.producer_id, (topic.name, result.partition_index)): result.error_code
            for marker in (response.markers if response else ())
            for topic in marker.topics
            for result in topic.partitions
        }
        for part in parts:
            node = self._away.pop(part, None)
            if node is None or part.errand.done is None:
                continue
            producer = part.errand.transaction.producer_id
            failed = [p for p in part.places if errors.get((producer, p)) not in _SETTLED]
            if failed:
                self._try_later(node, part, failed, errors.get((producer, failed[0])))
            self._count_off(part.errand, len(part.places) - len(failed))

    def _try_later(self, node: int, part: _Part, places: list[Place], error: int | None) -> None:
        again = _Part(part.errand, places, min(2 * part.pause, LONGEST_PAUSE_SECONDS))
        self._away[again] = node
        self._runtime.call_later(part.pause, partial(self._recall, again))
        if part.pause == LONGEST_PAUSE_SECONDS:
            why = "does not answer" if error is None else f"answers {ErrorCode(error).name}"
            topic, index = places[0]
            self._complain(
                f"cannot end producer {part.errand.transaction.producer_id}'s transaction yet: "
                f"node {node} {why}",
                {"topic": topic, "partition": index},
            )

    def _count_off(self, errand: Errand, written: int) -> None:
        errand.unwritten -= written
        if errand.done and not errand.unwritten:
            done, errand.done = errand.done, None
            done()


def _marker(part: _Part) -> WritableTxnMarker:
    transaction = part.errand.transaction
    return WritableTxnMarker(
        producer_id=transaction.producer_id,
        producer_epoch=transaction.epoch,
        transaction_result=transaction.state is State.PREPARE_COMMIT,
        coordinator_epoch=part.errand.coordinator_epoch,
        transaction_version=transaction.version,
        topics=[
            WritableTxnMarkerTopic(name=topic, partition_indexes=indexes)
            for topic, indexes in by_topic(part.places).items()
        ],
    )
