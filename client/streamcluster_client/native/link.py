# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
"""Writes the batches for one broker to a stream for each lane, and reads the acknowledgements."""

from __future__ import annotations

from functools import partial
from typing import Any

from streamcluster_client.cluster import Cluster
from streamcluster_client.errors import SEND_AGAIN, KafkaError, refusal
from streamcluster_client.lane import Lane
from streamcluster_client.link import Link, Outcome, Sending
from streamcluster_wire import native
from streamcluster_wire.errors import ErrorCode, MalformedError

# The window is `in_flight` times this, or times the batch size if that is more.
_WINDOW_STEP = 1 << 20
_LAST_OFFSET = 2**62
_pack_header = native.HEADER.pack


class _Appends:
    """Implements `Stream`."""

    def __init__(self, link: NativeLink, lane: Lane) -> None:
        self.link = link
        self.lane = lane
        self.number = 0
        # The batches that await an ACK here. They are all that the lane has in flight.
        self.count = 0

    def acknowledged(self, count: int, offset: int) -> None:
        self.link._acknowledged(self, count, offset)

    def received(self, batches: memoryview) -> None:
        raise MalformedError("it brings records to a stream of appends")

    def aborted(self, entries: list[tuple[int, int]]) -> None:
        raise MalformedError("it brings transactions to a stream of appends")

    def ended(self, end: native.End) -> None:
        self.link._ended(self, end)

    def lost(self, error: KafkaError) -> None:
        self.link._fail(self, error, error)


class NativeLink(Link):
    connection: Any

    def __init__(self, node: int, cluster: Cluster, settings: Sending, outcome: Outcome) -> None:
        super().__init__(node, cluster, settings, outcome)
        self._acks = settings.acks
        self._is_idempotent = settings.is_idempotent
        self._depth = settings.in_flight
        # What is left of the window. Idempotent lanes are bounded by their depth.
        self._room = 2**62
        if not settings.is_idempotent:
            self._room = min(settings.in_flight * max(settings.batch_size, _WINDOW_STEP), 2**62)
        self._streams: dict[Lane, _Appends] = {}
        # Lanes that wait for an answer before they send more, and whether they were due.
        self._held: dict[Lane, bool] = {}
        # A refusal wastes all that follows it, so these send one at a time until one is taken.
        self._refused: set[Lane] = set()

    def _send_request(self) -> bool:
        """All that may go now goes in one write, so there is never more to send."""
        if not self._is_connected():
            return False
        chunks: list[Any] = []
        small: list[bytes] = []
        unanswered: list[Lane] = []
        count = 0
        lanes = self._lanes
        for lane in list(lanes):
            if self._room <= 0:
                break
            del lanes[lane]  # Whatever frees it offers it again.
            while lane.leader == self._node and lane.can_send():
                is_full = lane.waiting[0].builder.is_closed
                if self._room <= 0 or not (is_full or self._is_due):
                    lanes[lane] = None
                    break
                if self._must_wait(lane, is_full):
                    self._held[lane] = self._is_due or self._held.get(lane, False)
                    break
                stream = self._streams.get(lane) or self._bind(lane, small)
                batch, records = lane.launch()
                self._room -= batch.builder.size
                count += 1
                if self._acks:
                    stream.count += 1
                else:
                    unanswered.append(lane)
                size = len(records)
                small.append(_pack_header(size + 4, stream.number))
                if type(records) is bytes:
                    small.append(records)
                else:
                    chunks += (b"".join(small), records)
                    small.clear()
        if count:
            if small:
                chunks.append(b"".join(small))
            connection = self.connection
            connection.expect(count)
            written = None if self._acks else partial(self._written, connection, unanswered)
            connection.write(chunks, written)
        return False

    def _is_connected(self) -> bool:
        """A lane's batches never span two connections, so the old one's streams end first."""
        connection = self.connection
        address = self._cluster.metadata.nodes.get(self._node)
        if self._streams:
            if address is not None and address != connection.address:
                connection.close("Disconnected", "the broker has moved")
            return not (connection.error or connection.is_retiring)
        if address is None:
            self._lanes.clear()  # They have no leader now, and are offered again when they do.
            return False
        self.connection = self._cluster.native_connection(self._node)
        return True

    def _must_wait(self, lane: Lane, is_full: bool) -> bool:
        """Behind a deep queue, a batch that has room would do better to fill."""
        if len(lane.flying) >= self._depth and (self._is_idempotent or not is_full):
            return True
        return bool(self._refused) and lane in self._refused and bool(lane.flying)

    def _bind(self, lane: Lane, small: list[bytes]) -> _Appends:
        stream = self._streams[lane] = _Appends(self, lane)
        stream.number = self.connection.add(stream)
        topic, index = lane.partition
        small.append(native.bind_frame(stream.number, native.Bind(index, self._acks, topic)))
        return stream

    def _land(self, lane: Lane, outcome: int | KafkaError) -> int:
        """Tell what became of the lane's oldest batch, and return how many records it has."""
        batch = lane.flying[0]
        builder = batch.builder
        self._room += builder.size
        self._outcome(lane, batch, outcome)
        return builder.count

    def _go_on(self, lane: Lane) -> None:
        if self._held and lane in self._held:
            was_due = self._held.pop(lane)
            if lane.waiting:
                self.offer(lane, was_due)
        if self._lanes and not self._is_scheduled:
            self._is_scheduled = True
            self._loop.call_soon(self._end_of_turn)

    def _acknowledged(self, stream: _Appends, count: int, offset: int) -> None:
        if not (0 < count <= stream.count and 0 <= offset < _LAST_OFFSET):
            raise MalformedError(f"it acknowledges {count} of {stream.count} batches at {offset}")
        stream.count -= count
        for _ in range(count):
            offset += self._land(stream.lane, offset)
        if self._refused:
            self._refused.discard(stream.lane)
        self.connection.answered(count)
        self._go_on(stream.lane)

    def _written(self, connection: Any, lanes: list[Lane], error: KafkaError | None) -> None:
        connection.answered(len(lanes))
        for lane in lanes:
            self._land(lane, error or -1)
            self._go_on(lane)

    def _ended(self, stream: _Appends, end: native.End) -> None:
        lane = stream.lane
        code = end.error or ErrorCode.NETWORK_EXCEPTION
        error = refusal(code, f"cannot write to {lane.partition}", end.message)
        if not error.retriable:
            if stream.count:
                self._refused.add(lane)
            self._fail(stream, error, SEND_AGAIN)
        elif self._cluster.take_hint(lane.partition, self._node, end.leader, end.leader_epoch):
            if stream.count:
                lane.leader = end.leader
            self._fail(stream, SEND_AGAIN, SEND_AGAIN)
        else:
            self._cluster.doubt_leader(lane.partition)
            self._fail(stream, error, error)

    def _fail(self, stream: _Appends, first: KafkaError, rest: KafkaError) -> None:
        del self._streams[stream.lane]
        for index in range(stream.count):
            self._land(stream.lane, rest if index else first)
        self.connection.answered(stream.count)
        self._go_on(stream.lane)
