# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
"""Gathers the batches for one broker into requests, and reads the answers."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from streamcluster_client.cluster import Cluster
from streamcluster_client.connection import Connection
from streamcluster_client.delivery import Batch
from streamcluster_client.errors import KafkaError, refusal
from streamcluster_client.lane import Lane
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.produce import (
    PartitionProduceData,
    ProduceRequest,
    ProduceResponse,
    TopicProduceData,
)

# Later versions name topics by id, and add nothing that is used here.
_PRODUCE_VERSION = 12
_LARGEST_REQUEST = 8 << 20

# Gets a lane, its oldest batch in flight, and that batch's first offset or its error.
Outcome = Callable[[Lane, Batch, int | KafkaError], None]


class Sending(NamedTuple):
    acks: int
    is_idempotent: bool
    linger: float
    batch_size: int
    codec: int
    in_flight: int
    buffer_size: int
    delivery_timeout: float


class Link:
    def __init__(self, node: int, cluster: Cluster, settings: Sending, outcome: Outcome) -> None:
        self.connection: Connection | None = None
        self._node = node
        self._cluster = cluster
        self._settings = settings
        self._outcome = outcome
        self._timeout_ms = min(int(cluster.request_timeout * 1000), 2**31 - 1)
        self._loop = asyncio.get_running_loop()
        # The lanes that may have something to send, in the order of their turns.
        self._lanes: dict[Lane, None] = {}
        self._in_flight = 0
        # Once one batch has lingered enough, all go, so that they share a request.
        self._is_due = False
        self._is_scheduled = False
        self._timer: asyncio.TimerHandle | None = None

    def offer(self, lane: Lane, is_due: bool) -> None:
        """The lane has a batch waiting."""
        self._lanes[lane] = None
        if is_due or not self._settings.linger:
            self._is_due = True
        elif self._timer is None and not self._is_due:
            self._timer = self._loop.call_later(self._settings.linger, self._lingered)
        if not self._is_scheduled and (self._is_due or lane.waiting[0].builder.is_closed):
            self._is_scheduled = True
            self._loop.call_soon(self._end_of_turn)

    def _lingered(self) -> None:
        self._timer, self._is_due = None, True
        self._pump()

    def _end_of_turn(self) -> None:
        self._is_scheduled = False
        self._pump()

    def _pump(self) -> None:
        while self._lanes and self._in_flight < self._settings.in_flight and self._send_request():
            pass
        if not self._lanes:
            self._is_due = False
            if self._timer is not None:
                self._timer.cancel()
                self._timer = None

    def _send_request(self) -> bool:
        topics: dict[str, TopicProduceData] = {}
        sent: dict[tuple[str, int], tuple[Lane, Batch]] = {}
        size = 0
        lanes = self._lanes
        for lane in list(lanes):
            if lane.leader != self._node or not lane.can_send():
                del lanes[lane]  # Whatever frees it offers it again.
            elif self._is_due or lane.waiting[0].builder.is_closed:
                batch, records = lane.launch()
                sent[lane.partition] = (lane, batch)
                name, number = lane.partition
                if name not in topics:
                    topics[name] = TopicProduceData(name=name)
                topics[name].partition_data.append(
                    PartitionProduceData(index=number, records=records)
                )
                del lanes[lane]
                if lane.waiting:
                    lanes[lane] = None
                if (size := size + len(records)) >= _LARGEST_REQUEST:
                    break
        if not sent:
            return False
        acks = self._settings.acks
        request = ProduceRequest(
            acks=acks, timeout_ms=self._timeout_ms, topic_data=list(topics.values())
        )
        self._in_flight += 1
        self._send(request, partial(self._answered, sent))
        return True

    def _send(self, request: ProduceRequest, answered: Callable[..., None]) -> None:
        # Answers must come in the order of the requests, so these never span two connections.
        if self.connection is None or self._in_flight == 1:
            try:
                self.connection = self._cluster.connection(self._node, "produce")
            except KafkaError as error:
                self._loop.call_soon(answered, error)
                return
        self.connection.send(request, answered, _PRODUCE_VERSION, 0, request.acks != 0)

    def _answered(
        self,
        sent: dict[tuple[str, int], tuple[Lane, Batch]],
        response: ProduceResponse | KafkaError | None,
    ) -> None:
        self._in_flight -= 1
        rest: int | KafkaError = -1
        if isinstance(response, ProduceResponse):
            for topic in response.responses:
                for result in topic.partition_responses:
                    if (found := sent.pop((topic.name, result.index), None)) is None:
                        continue
                    lane, batch = found
                    if code := result.error_code:
                        subject = f"cannot write to {lane.partition}"
                        self._outcome(lane, batch, refusal(code, subject, result.error_message))
                    else:
                        self._outcome(lane, batch, result.base_offset)
            if sent:
                rest = refusal(ErrorCode.NETWORK_EXCEPTION, "an answer left a partition out")
        elif response is not None:
            rest = response
        for lane, batch in sent.values():
            self._outcome(lane, batch, rest)
        if self._lanes:
            self._pump()
