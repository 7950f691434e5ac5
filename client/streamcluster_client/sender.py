# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
"""Holds a producer's batches from the first record until they are acknowledged or given up."""

from __future__ import annotations

import asyncio
import math
import random
from contextlib import suppress

from streamcluster_client.building import Builder, Rows
from streamcluster_client.cluster import Cluster, stop
from streamcluster_client.delivery import Batch, Delivery, Receipt
from streamcluster_client.errors import BACKOFF, SEND_AGAIN, KafkaError, check
from streamcluster_client.lane import NO_PRODUCER, Lane
from streamcluster_client.link import Link, Sending
from streamcluster_client.metadata import NO_NODE
from streamcluster_client.native.link import NativeLink
from streamcluster_client.partition import Partition
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.producers import InitProducerIdRequest

_SWEEP_INTERVAL = 0.1
_OUT_OF_SEQUENCE = {
    ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
    ErrorCode.UNKNOWN_PRODUCER_ID,
    ErrorCode.INVALID_PRODUCER_EPOCH,
}


class Sender:
    def __init__(self, cluster: Cluster, settings: Sending) -> None:
        # Bytes in batches that are not settled.
        self.buffered = 0
        self.has_shrunk = asyncio.Event()
        self.topics: dict[str, list[Lane]] = {}
        self._cluster = cluster
        self._settings = settings
        self._loop = asyncio.get_running_loop()
        self._lanes: dict[Partition, Lane] = {}
        self._links: dict[int, Link] = {}
        self._sticky: dict[str, int] = {}
        self._identity = (NO_PRODUCER, -1)
        self._renewal: asyncio.Task[None] | None = None
        self._sweeper: asyncio.TimerHandle | None = None
        cluster.listeners.append(self.follow_leaders)

    async def identify(self) -> None:
        async def ask() -> tuple[int, int]:
            request = InitProducerIdRequest(transactional_id=None, transaction_timeout_ms=60_000)
            response = await self._cluster.call(request)
            check(response.error_code, "cannot get an id for an idempotent producer")
            return response.producer_id, response.producer_epoch

        self._identity = await self._cluster.retrying(ask)
        self.follow_leaders()

    async def close(self) -> None:
        """Give up whatever is left."""
        error = KafkaError("Closed", "the producer was closed before these records were delivered")
        for lane in self._lanes.values():
            for batch in lane.take_expired(math.inf):
                self._settle(lane, batch, -1, error)
        self.has_shrunk.set()
        if self._sweeper:
            self._sweeper.cancel()
        await stop(self._renewal)

    def follow_leaders(self) -> None:
        metadata = self._cluster.metadata
        for topic in self._cluster.watched:
            partitions = [Partition(topic, n) for n in range(metadata.partition_counts[topic])]
            for partition in partitions:
                if partition not in self._lanes:
                    self._lanes[partition] = Lane(partition, self._settings.is_idempotent)
            self.topics[topic] = [self._lanes[partition] for partition in partitions]
        for lane in self._lanes.values():
            could_send, old_leader = lane.can_send(), lane.leader
            lane.leader = metadata.leader(lane.partition)
            if lane.lacks_identity() and lane.spent_producer_id != self._identity[0]:
                lane.identify(*self._identity)
            if lane.flying and lane.leader not in (lane.flying_to, NO_NODE):
                connection = self._links[lane.flying_to].connection
                if connection and connection.is_slow:
                    connection.close("Disconnected", "it does not answer, and no longer leads")
            if not could_send or lane.leader != old_leader:
                self._offer(lane, True)

    def add(
        self, topic: str, rows: Rows, ranges: list[tuple[int, int, int]]
    ) -> asyncio.Future[Receipt]:
        """Copy each range of rows to its partition; -1 stands for any."""
        delivery = Delivery(self._loop.create_future(), Receipt(rows.count, rows.order))
        lanes = self.topics[topic]
        for number, position, end in ranges:
            while position < end:
                lane = lanes[number] if number >= 0 else self._sticky_lane(topic, lanes)
                position = self._fill(lane, rows, position, end, delivery)
        if not rows.count:
            delivery.future.set_result(delivery.receipt)
        elif self._sweeper is None:
            self._sweeper = self._loop.call_later(_SWEEP_INTERVAL, self._sweep)
        return delivery.future

    def _sticky_lane(self, topic: str, lanes: list[Lane]) -> Lane:
        """The same one until its batch is full or gone, then the next that has a leader."""
        if topic not in self._sticky:
            self._sticky[topic] = random.randrange(len(lanes))
        number = self._sticky[topic] % len(lanes)
        if not (waiting := lanes[number].waiting) or waiting[-1].builder.is_closed:
            for _ in lanes:
                number = (number + 1) % len(lanes)
                if lanes[number].leader != NO_NODE:
                    break
            self._sticky[topic] = number
        return lanes[number]

    def _fill(self, lane: Lane, rows: Rows, position: int, end: int, delivery: Delivery) -> int:
        waiting = lane.waiting
        if waiting and not waiting[-1].builder.is_closed:
            batch = waiting[-1]
            builder = batch.builder
            size_before = builder.size
        else:
            settings = self._settings
            expected = max(rows.size * (end - position) // rows.count, lane.last_size)
            builder = Builder(settings.batch_size, expected + expected // 8, settings.codec)
            batch = Batch(builder, self._loop.time() + settings.delivery_timeout)
            waiting.append(batch)
            size_before = 0
        index = builder.count
        reached = builder.add(rows, position, end)
        if reached > position:
            batch.shares.append((delivery, position, reached - position, index))
            delivery.unsettled += 1
            self.buffered += builder.size - size_before
        if not size_before or builder.is_closed:
            self._offer(lane, False)
        return reached

    def _offer(self, lane: Lane, is_due: bool) -> None:
        if not lane.waiting:
            return
        if (link := self._links.get(lane.leader)) is None:
            if lane.leader == NO_NODE:
                self._cluster.want_refresh()
                return
            kind = NativeLink if self._cluster.is_native else Link
            link = kind(lane.leader, self._cluster, self._settings, self._landed)
            self._links[lane.leader] = link
        link.offer(lane, is_due)

    def hurry(self) -> None:
        """Let nothing that is here now linger."""
        for lane in self._lanes.values():
            self._offer(lane, True)

    async def flush(self) -> None:
        delivery = Delivery(self._loop.create_future(), Receipt(0, None))
        for lane in self._lanes.values():
            for batch in lane.unsettled():
                batch.shares.append((delivery, 0, 0, 0))
                delivery.unsettled += 1
        if delivery.unsettled:
            self.hurry()
            with suppress(KafkaError):  # It belongs to the send.
                await delivery.future

    def _landed(self, lane: Lane, batch: Batch, outcome: int | KafkaError) -> None:
        could_send = lane.can_send()
        if not isinstance(outcome, KafkaError):
            lane.acknowledged()
            self._settle(lane, batch, outcome, None)
        elif outcome is SEND_AGAIN:
            lane.bounced(outcome, False)
        elif outcome.code == ErrorCode.DUPLICATE_SEQUENCE_NUMBER:
            lane.acknowledged()
            self._settle(lane, batch, -1, None)
        elif outcome.retriable or (outcome.code in _OUT_OF_SEQUENCE and batch.sequence >= 0):
            lane.bounced(outcome, not outcome.retriable)
            if outcome.retriable:
                self._cluster.doubt_leader(lane.partition)
            if not lane.is_resting:
                lane.is_resting = True
                self._loop.call_later(BACKOFF, self._rested, lane)
        else:
            lane.refused()
            self._settle(lane, batch, -1, outcome)
        if (not could_send or outcome is SEND_AGAIN) and lane.waiting:
            self._offer(lane, True)

    def _rested(self, lane: Lane) -> None:
        lane.is_resting = False
        self._offer(lane, True)

    def _settle(self, lane: Lane, batch: Batch, offset: int, error: KafkaError | None) -> None:
        if not batch.is_settled:
            self.buffered -= batch.builder.size
            self.has_shrunk.set()
            batch.settle(lane.partition.number, offset, error)

    def _sweep(self) -> None:
        now = self._loop.time()
        for lane in self._lanes.values():
            if not (lane.waiting or lane.flying):
                continue
            for batch in lane.take_expired(now):
                self._settle(lane, batch, -1, self._timeout_of(lane))
            if lane.leader == NO_NODE:
                self._cluster.want_refresh()
            if lane.lacks_identity() and self._renewal is None:
                self._renewal = self._loop.create_task(self._renew())
        self._sweeper = None
        if self.buffered:
            self._sweeper = self._loop.call_later(_SWEEP_INTERVAL, self._sweep)

    async def _renew(self) -> None:
        """A lane has used up its epochs. The next sweep tries again if this fails."""
        with suppress(KafkaError):
            await self.identify()
        self._renewal = None

    def _timeout_of(self, lane: Lane) -> KafkaError:
        silence = "it has no leader" if lane.leader == NO_NODE else "its leader has not answered"
        return KafkaError(
            "DeliveryTimeout",
            f"records for {lane.partition} were not acknowledged in"
            f" {self._settings.delivery_timeout:g} s: {lane.last_error or silence}",
        )
