"""One client connection: frames in, replies out in the order of the requests.

As in Kafka, a request starts only when all before it are answered. The exception is a run of
Produce requests, which append at once and wait for their followers side by side.
"""

from __future__ import annotations

import struct
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from streamcluster_broker.api.arrival import ANONYMOUS
from streamcluster_broker.api.call import UnfinishedError
from streamcluster_broker.api.held import GROUP_DATA, LIGHT_BYTES, MAX_HELD_BYTES, weigh
from streamcluster_broker.api.request import FOREVER, PRODUCE, HeavyRequest, Request
from streamcluster_broker.storage.files import FileSlice
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.frames import read_request_header

if TYPE_CHECKING:
    from streamcluster_broker.api.arrival import Arrival
    from streamcluster_broker.api.dispatch import Dispatcher
    from streamcluster_broker.net.stream import Stream
    from streamcluster_broker.runtime import Timer

SMALLEST_REQUEST = 10
# A request of this size is too small to be worth weighing.
SMALL_REQUEST = 1024
# The most for a request that carries neither records nor a group's data.
MAX_PLAIN_REQUEST = 2 << 20
MAX_PIPELINED = 1024
# A client that does not read its replies is not read from.
MAX_BACKLOG = 1 << 20

_BULK_KEYS = {PRODUCE, *(API_BY_REQUEST[request].key for request in GROUP_DATA)}
_unpack_size_and_key = struct.Struct(">ih").unpack_from


class Connection:
    def __init__(
        self,
        dispatcher: Dispatcher,
        stream: Stream,
        host: str,
        offer_again: Callable[[], None],
        arrival: Arrival,
    ) -> None:
        self._dispatcher = dispatcher
        self._runtime = dispatcher.runtime
        self._traffic = dispatcher.traffic
        self._max_request = dispatcher.config.socket_request_max_bytes
        self._max_plain = min(self._max_request, MAX_PLAIN_REQUEST)
        self._turns = dispatcher.turns
        self._offer_again = offer_again
        # What is left to do of the request at the head of the input.
        self._unfinished: Iterator[None] | None = None
        self._unanswered: deque[Request] = deque()
        self._stalled = False
        self._open = True
        # One timer serves all requests. It is left running when a request is answered in time,
        # so a busy connection does not pay for a timer per request.
        self._alarm: Timer | None = None
        self.alarm_at = FOREVER
        self.started = 0
        self.is_behind = False
        self.held = dispatcher.held
        self.stream = stream
        self.host = host
        self.arrival = arrival
        self.principal = ANONYMOUS
        self.active_at = self._runtime.now()

    def received(self, buffer: memoryview, start: int, end: int) -> int:
        self.active_at = now = self._runtime.now()
        if now > self._dispatcher.lease_until:
            self.stream.close()
            return end
        unanswered, turns, first = self._unanswered, self._turns, start
        self._stalled = False
        if self.is_behind or (now > turns.ends_at and turns.is_over()):
            self._fall_behind()
            return start
        try:
            if self._unfinished:
                if not self._carry_on(self._unfinished):
                    return start
                start += 4 + _unpack_size_and_key(buffer, start)[0]
            while end - start >= 6 and self._open:
                size, key = _unpack_size_and_key(buffer, start)
                if not SMALLEST_REQUEST <= size <= self._max_plain:
                    self._check_size(size, key)
                stop = start + 4 + size
                if stop > end:
                    break
                if self.stream.backlog > MAX_BACKLOG or (unanswered and not self._may_join(key)):
                    self._stalled = True
                    break
                if start != first and self._is_turn_over():
                    self._fall_behind()
                    break
                self._start(buffer[start + 4 : stop], size)
                start = stop
        except UnfinishedError as unfinished:
            self._unfinished = unfinished.steps
            self._fall_behind()
        except MalformedError as error:
            self.refuse(str(error))
        self._traffic.bytes_in += start - first
        return start

    def refuse(self, reason: str) -> None:
        self._dispatcher.refuse(self, reason)

    def answered(self, request: Request, chunks: list[Any]) -> None:
        if not self._open:
            for chunk in chunks:
                if isinstance(chunk, FileSlice):
                    chunk.release()
            return
        request.chunks = chunks
        request.latency.observe(self._runtime.now() - request.timed_from)
        unanswered, stream = self._unanswered, self.stream
        backlog = stream.backlog
        while unanswered and (ready := unanswered[0].chunks) is not None:
            unanswered.popleft()
            for chunk in ready:
                if isinstance(chunk, FileSlice):
                    stream.write_file(chunk)
                else:
                    stream.write(chunk)
        self._traffic.bytes_out += stream.backlog - backlog
        if self._stalled:
            stream.resume()

    def set_alarm(self, deadline: float) -> None:
        if self._alarm:
            self._alarm.cancel()
        self.alarm_at = deadline
        self._alarm = self._runtime.call_later(deadline - self._runtime.now(), self._ring)

    def is_idle_since(self, moment: float) -> bool:
        return self.active_at < moment and not self._unanswered

    def is_stalled(self) -> bool:
        return self._stalled

    def drained(self) -> None:
        if self._stalled:
            self.stream.resume()

    def closed(self) -> None:
        self._open = False
        self._dispatcher.connections.pop(self, None)
        if self._alarm:
            self._alarm.cancel()
        if self._unfinished and self._unanswered:
            self._unanswered[-1].skip_reply()
        self._unfinished = None
        self._expire_until(FOREVER)
        self._unanswered.clear()

    def _check_size(self, size: int, key: int) -> None:
        if not SMALLEST_REQUEST <= size <= self._max_request:
            raise MalformedError(
                f"a request claims {size} bytes, and socket.request.max.bytes is "
                f"{self._max_request}"
            )
        if key not in _BULK_KEYS:
            raise MalformedError(
                f"a request with API key {key} claims {size} bytes, and may have {self._max_plain}"
            )

    def _is_turn_over(self) -> bool:
        return self._runtime.now() > self._turns.ends_at and self._turns.is_over()

    def _fall_behind(self) -> None:
        self.is_behind = True
        self._turns.wait(self._catch_up)

    def _catch_up(self) -> None:
        self.is_behind = False
        self._offer_again()

    def _carry_on(self, steps: Iterator[None]) -> bool:
        """Whether the steps came to their end in this turn."""
        for _ in steps:
            if self._is_turn_over():
                self._fall_behind()
                return False
        self._unfinished = None
        return True

    def _may_join(self, key: int) -> bool:
        unanswered = self._unanswered
        return key == PRODUCE == unanswered[0].api.key and len(unanswered) < MAX_PIPELINED

    def _start(self, frame: memoryview, size: int) -> None:
        key, version, correlation_id, client_id, position = read_request_header(frame)
        route = self._dispatcher.routes.get((key, version)) or self._dispatcher.route(key, version)
        route.calls += 1
        body = route.decode(frame, position)
        if size <= SMALL_REQUEST or (weight := weigh(body, size)) <= LIGHT_BYTES:
            request = Request(self, route, correlation_id, client_id)
        else:
            request = HeavyRequest(self, route, correlation_id, client_id)
            if not self.held.admit(request, weight):
                raise MalformedError(
                    f"its {route.api.name} request does not fit in the {MAX_HELD_BYTES} bytes "
                    "that unanswered requests may hold"
                )
        self.started += 1
        self._unanswered.append(request)
        route.handle(request, body)

    def _ring(self) -> None:
        # The loop's timers count whole milliseconds, and may ring a little early.
        due = max(self.alarm_at, self._runtime.now())
        self._alarm, self.alarm_at = None, FOREVER
        self._expire_until(due)
        # An expired fetch may still await the disk, and must not ring again meanwhile.
        deadlines = [r.deadline for r in self._unanswered if r.expire and r.deadline > due]
        if deadlines and self._open and min(deadlines) < self.alarm_at:
            self.set_alarm(min(deadlines))

    def _expire_until(self, moment: float) -> None:
        for request in list(self._unanswered):
            if request.expire and request.deadline <= moment:
                # A fetch that awaits the disk answers later, and must not ring again meanwhile.
                expire, request.expire = request.expire, None
                expire()
