# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""A client connection once it has left Kafka's protocol: frames in, and its streams' frames out.

The `Connection` still owns the socket, the lease, the turns and who the client is.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from streamcluster_broker.api.leaders import leader_hint
from streamcluster_broker.api.writes import internal_topic
from streamcluster_broker.metadata.state import INTERNAL_TOPICS
from streamcluster_broker.native.appender import Appender
from streamcluster_broker.native.pace import Pace
from streamcluster_broker.native.subscription import Subscription
from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.manager import NO_LEADERS
from streamcluster_wire import native
from streamcluster_wire.errors import BatchError, ErrorCode, MalformedError
from streamcluster_wire.native import APPEND, CREDIT, CREDIT_FRAME, HEADER, MAX_STREAM

if TYPE_CHECKING:
    from streamcluster_broker.api.connection import Connection
    from streamcluster_broker.native.api import NativeApi
    from streamcluster_broker.storage.descriptors import FileSlice

MAX_STREAMS = 10_000
MAX_CONTROL_BYTES = 1024
# A client is not read from while this many answers wait for followers or the disk, or while it
# leaves this much unread. Records stop sooner, so that they never hold up a client's appends.
MAX_UNSETTLED = 4096
MAX_BACKLOG = 6 << 20
PUSH_BYTES = 2 << 20
CROWDED_BYTES = 64 << 10
# The clock is read after about this much input, in which a frame counts for the second more.
_CHECK_BYTES, _FRAME_BYTES = 256 << 10, 4 << 10

# A stream's consecutive batches are stored together, up to about this size.
_RUN_BYTES = 64 << 10

_unpack_header = HEADER.unpack_from


def _extend_run(
    batches: list[memoryview], tag: int, buffer: memoryview, start: int, end: int
) -> int:
    """Add the whole appends to that stream which come next, and return where they stop."""
    while end - start >= 8:
        size, next_tag = _unpack_header(buffer, start)
        if next_tag != tag or size < 4 or (stop := start + 4 + size) > end:
            break
        batches.append(buffer[start + 8 : stop])
        start = stop
    return start


class NativeSession:
    def __init__(self, api: NativeApi, connection: Connection, client_id: str) -> None:
        self._api = api
        self._connection = connection
        self._stream = connection.stream
        self._runtime = api.runtime
        self._turns = api.turns
        self._throttler = api.throttler
        self._pace = Pace(api.runtime, api.throttler, connection, client_id, self.write)
        self._max_frame = api.config.socket_request_max_bytes
        self._max_run = min(self._max_frame, _RUN_BYTES)
        self._appenders: dict[int, Appender] = {}
        self._subscriptions: dict[int, Subscription] = {}
        # Those that may have something to send, in the order of their turns.
        self._ready: dict[Subscription, None] = {}
        self._is_push_due = False
        self.traffic = api.traffic
        self.is_stalled = False
        self.unsealed: list[Appender] = []
        self.unsettled = 0
        self._stream.keep_unsent_short()

    def received(self, buffer: memoryview, start: int, end: int) -> int:
        """Raises `MalformedError`."""
        appenders, work = self._appenders, 0
        self.is_stalled = self._is_overloaded() or self._connection.is_paused
        while end - start >= 8 and not self.is_stalled:
            size, tag = _unpack_header(buffer, start)
            if not 4 <= size <= (self._max_frame if tag <= MAX_STREAM else MAX_CONTROL_BYTES):
                raise MalformedError(f"a native frame of kind {tag >> 24} claims {size} bytes")
            stop = start + 4 + size
            if stop > end:
                break
            # The kind of an append is 0, so its tag is its stream.
            if appender := appenders.get(tag):
                batches = [buffer[start + 8 : stop]]
                if self._throttler.is_on:
                    appender.append(batches, size)
                    self.is_stalled = self._pace.mutes_after_write(size)
                else:
                    stop = _extend_run(batches, tag, buffer, stop, min(end, start + self._max_run))
                    appender.append(batches, stop - start)
                    size = stop - start + _FRAME_BYTES * (len(batches) - 1)
            else:
                self._control(tag >> 24, tag & MAX_STREAM, buffer[start:stop])
            start = stop
            if (work := work + size + _FRAME_BYTES) > _CHECK_BYTES and start < end:
                work, self.is_stalled = 0, self.is_stalled or self._is_overloaded()
                if self._is_turn_over():
                    self._connection.fall_behind()
                    break
        for appender in self.unsealed:
            appender.seal()
        self.unsealed.clear()
        return start

    def write(self, frame: bytes) -> None:
        self.traffic.bytes_out += len(frame)
        self._stream.write(frame)

    def write_records(self, head: bytes, batches: bytes | FileSlice) -> None:
        self.traffic.bytes_out += len(head) + len(batches)
        if self._throttler.is_on:
            self._pace.charge_read(len(batches))
        if isinstance(batches, bytes):
            self._stream.write(head + batches)
        else:
            self._stream.write(head)
            self._stream.write_file(batches)

    def settled(self, count: int) -> None:
        self.unsettled -= count
        if self.is_stalled:
            self._stream.resume()

    def make_ready(self, subscription: Subscription) -> None:
        # The read waits for the end of the turn, so that it takes all that the turn commits.
        self._ready[subscription] = None
        if not self._is_push_due:
            self._is_push_due = True
            self._runtime.call_soon(self._push)

    def drained(self) -> None:
        if self._ready and not self._is_push_due:
            self._is_push_due = True
            self._runtime.call_soon(self._push)

    def end(self, stream: Appender | Subscription, error: int, message: str) -> None:
        self._forget(stream)
        self._say_end(stream.number, stream.leader.topic, stream.leader.index, error, message)

    def closed(self) -> None:
        self._api.sessions.pop(self, None)
        for stream in self._streams():
            self._forget(stream)

    def review(self) -> None:
        """End the streams that the client may no longer have."""
        for stream in self._streams():
            if not self._may(type(stream), stream.leader.topic):
                stream.end(ErrorCode.TOPIC_AUTHORIZATION_FAILED)

    def _streams(self) -> list[Appender | Subscription]:
        return [*self._appenders.values(), *self._subscriptions.values()]

    def _is_overloaded(self) -> bool:
        return self.unsettled >= MAX_UNSETTLED or self._stream.backlog > MAX_BACKLOG

    def _is_turn_over(self) -> bool:
        return self._runtime.now() > self._turns.ends_at and self._turns.is_over()

    def _push(self) -> None:
        ready, stream = self._ready, self._stream
        room = most = CROWDED_BYTES if self.traffic.is_crowded else PUSH_BYTES
        while ready and stream.backlog < most:
            if self._is_turn_over():
                self._turns.wait(self._push)
                return
            if self._throttler.is_on and not (room := self._pace.room_to_read(most, self._push)):
                return
            subscription = next(iter(ready))
            del ready[subscription]
            if subscription.push(room):
                ready[subscription] = None
        self._is_push_due = False

    def _control(self, kind: int, number: int, frame: memoryview) -> None:
        if kind == CREDIT:
            if len(frame) != CREDIT_FRAME.size or (size := CREDIT_FRAME.unpack(frame)[2]) < 0:
                raise MalformedError("a CREDIT frame holds no count of bytes")
            if subscription := self._subscriptions.get(number):
                subscription.grant(size)
        elif kind == native.BIND:
            self._bind(number, native.read_bind(frame[8:]))
        elif kind == native.SUBSCRIBE:
            self._subscribe(number, native.read_subscribe(frame[8:]))
        elif kind == native.CLOSE:
            if stream := self._appenders.get(number) or self._subscriptions.get(number):
                stream.end(ErrorCode.NONE)
        elif kind == native.PING:
            self.write(native.frame(native.PONG, number))
        elif kind != APPEND:  # which may have been on its way when its stream ended
            raise MalformedError(f"{kind} is no kind of native frame that a client sends")

    def _bind(self, number: int, bind: native.Bind) -> None:
        fault = internal_topic() if bind.topic in INTERNAL_TOPICS else None
        if not -1 <= bind.acks <= 1:
            fault = BatchError(ErrorCode.INVALID_REQUIRED_ACKS, "acks is -1, 0 or 1")
        if leader := self._admit(number, Appender, bind.topic, bind.partition, fault):
            self._appenders[number] = Appender(self, number, leader, bind.acks)

    def _subscribe(self, number: int, wanted: native.Subscribe) -> None:
        if leader := self._admit(number, Subscription, wanted.topic, wanted.partition, None):
            self._subscriptions[number] = Subscription(self, number, leader, wanted)
            self._subscriptions[number].wake()

    def _admit(
        self,
        number: int,
        kind: type[Appender | Subscription],
        topic: str,
        index: int,
        fault: BatchError | None,
    ) -> Leader | None:
        if number in self._appenders or number in self._subscriptions:
            raise MalformedError(f"native stream {number} is open already")
        api = self._api
        leader = api.replicas.leaders.get(topic, NO_LEADERS).get(index)
        try:
            if not self._may(kind, topic):
                raise BatchError(ErrorCode.TOPIC_AUTHORIZATION_FAILED, "")
            if leader is None:
                raise BatchError(api.replicas.why_not_leader(topic, index), "")
            if len(self._appenders) + len(self._subscriptions) >= MAX_STREAMS or api.is_full():
                raise BatchError(ErrorCode.POLICY_VIOLATION, "too many native streams are open")
            if fault:
                raise fault
        except BatchError as error:
            self._say_end(number, topic, index, error.code, error.message)
            return None
        api.streams += 1
        return leader

    def _may(self, kind: type[Appender | Subscription], topic: str) -> bool:
        return self._api.may(self._connection, kind is Appender, topic)

    def _forget(self, stream: Appender | Subscription) -> None:
        self._api.streams -= 1
        stream.drop()
        if isinstance(stream, Appender):
            del self._appenders[stream.number]
        else:
            del self._subscriptions[stream.number]
            self._ready.pop(stream, None)

    def _say_end(self, number: int, topic: str, index: int, error: int, message: str) -> None:
        if error:
            self.traffic.errors[error] += 1
        listener = self._connection.arrival.listener
        hint = leader_hint(self._api.replicas, topic, index, error, [], listener)
        end = native.End(error, hint.leader_id, hint.leader_epoch, message)
        self.write(native.end_frame(number, end))
