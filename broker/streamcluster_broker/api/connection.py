# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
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
from streamcluster_broker.api.request import FETCH, FOREVER, PRODUCE, HeavyRequest, Request
from streamcluster_broker.quotas.throttler import MeteredRequest
from streamcluster_broker.storage.descriptors import FileSlice
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.frames import read_request_header
from streamcluster_wire.messages.sasl import AlterUserScramCredentialsRequest
from streamcluster_wire.native import OPEN_KEY

if TYPE_CHECKING:
    from streamcluster_broker.api.arrival import Arrival
    from streamcluster_broker.api.dispatch import Dispatcher, Route
    from streamcluster_broker.auth.login import Login
    from streamcluster_broker.auth.sasl import SaslLogin
    from streamcluster_broker.native.session import NativeSession
    from streamcluster_broker.net.stream import Stream
    from streamcluster_broker.runtime import Timer

SMALLEST_REQUEST = 10
# A request of this size is too small to be worth weighing.
SMALL_REQUEST = 1024
# The most for a request that carries neither records nor a group's data.
MAX_PLAIN_REQUEST = 2 << 20
# Before authentication. It fits the smallest buffer, so a stranger takes nothing of the budget.
MAX_LOGIN_REQUEST = 4000
LAST_ANSWER_SECONDS = 1.0
MAX_PIPELINED = 1024
# A client that does not read its replies is not read from.
MAX_BACKLOG = 1 << 20

_BULK_KEYS = {PRODUCE, *(API_BY_REQUEST[request].key for request in GROUP_DATA)}
_unpack_size_and_key = struct.Struct(">ih").unpack_from


def _too_large_for_login(size: int) -> MalformedError:
    return MalformedError(
        f"a frame claims {size} bytes, and may have {MAX_LOGIN_REQUEST} before authentication"
    )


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
        self._throttler = dispatcher.throttler
        # While it has to authenticate, it has a gate and no routes. So only a miss costs a check.
        self._routes = dispatcher.routes
        self._gate: SaslLogin | None = None
        self._sends_bare_tokens = False
        # It is open, is not paused, and sends requests.
        self._is_taking = True
        self.is_paused = False
        self.login: Login | None = None
        self._turns = dispatcher.turns
        self._offer_again = offer_again
        # What is left to do of the request at the head of the input.
        self._unfinished: Iterator[None] | None = None
        self._unanswered: deque[Request] = deque()
        self._native: NativeSession | None = None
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
            self.fall_behind()
            return start
        try:
            if self._native:
                start = self._native.received(buffer, start, end)
                self._stalled, end = self._native.is_stalled, start
            elif self._unfinished:
                if not self._carry_on(self._unfinished):
                    return start
                start += 4 + _unpack_size_and_key(buffer, start)[0]
            while end - start >= 6 and self._is_taking:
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
                    self.fall_behind()
                    break
                if key == OPEN_KEY and not self._gate:
                    _, version, _, client_id, _ = read_request_header(buffer[start + 4 : stop])
                    self._native = self._dispatcher.open_native(self, version, client_id)
                    return self.received(buffer, stop, end)
                self._start(buffer[start + 4 : stop], size)
                start = stop
            if self._sends_bare_tokens:
                start = self._take_bare_tokens(buffer, start, end)
        except UnfinishedError as unfinished:
            self._unfinished = unfinished.steps
            self.fall_behind()
        except MalformedError as error:
            self.refuse(str(error))
        self._traffic.bytes_in += start - first
        return start

    def refuse(self, reason: str) -> None:
        if self._gate:
            self._gate.turn_away(reason)
        else:
            self._dispatcher.refuse(self, reason)

    def restrict(self, gate: SaslLogin, *, bare_tokens: bool = False) -> None:
        if self._native:  # which has no way to authenticate again
            self.stream.close()
        self._gate, self._routes, self._max_plain = gate, {}, MAX_LOGIN_REQUEST
        self._sends_bare_tokens = bare_tokens
        self._is_taking = self._is_taking and not bare_tokens

    def admit(self, principal: str) -> None:
        self.principal = principal
        self._gate, self._routes, self._sends_bare_tokens = None, self._dispatcher.routes, False
        self._max_plain = min(self._max_request, MAX_PLAIN_REQUEST)
        self.unpause()

    def pause(self) -> None:
        """No further request starts. Those under way are still answered."""
        self.is_paused, self._is_taking = True, False

    def unpause(self) -> None:
        self.is_paused, self._is_taking = False, self._open and not self._sends_bare_tokens
        self.stream.resume()

    def end(self) -> None:
        """Close. A client that has just changed its own password first learns that it has."""
        if any(r.api.request is AlterUserScramCredentialsRequest for r in self._unanswered):
            self.pause()
            self._runtime.call_later(LAST_ANSWER_SECONDS, self.stream.close)
        else:
            self.stream.close()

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
        while unanswered:
            head = unanswered[0]
            if head.chunks is None:
                break
            unanswered.popleft()
            for chunk in head.chunks:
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
        return self._stalled or self.is_paused

    def drained(self) -> None:
        if self._native:
            self._native.drained()
        if self._stalled:
            self.stream.resume()

    def closed(self) -> None:
        self._open = self._is_taking = False
        self._throttler.forget(self)
        if self.login:
            self.login.closed()
        self._dispatcher.connections.pop(self, None)
        if self._native:
            self._native.closed()
        if self._alarm:
            self._alarm.cancel()
        if self._unfinished and self._unanswered:
            self._unanswered[-1].skip_reply()
        self._unfinished = None
        self._expire_until(FOREVER)
        self._unanswered.clear()

    def _check_size(self, size: int, key: int) -> None:
        if self._gate:
            raise _too_large_for_login(size)
        if not SMALLEST_REQUEST <= size <= self._max_request:
            raise MalformedError(
                f"a request claims {size} bytes, and socket.request.max.bytes is "
                f"{self._max_request}"
            )
        if key not in _BULK_KEYS:
            raise MalformedError(
                f"a request with API key {key} claims {size} bytes, and may have {self._max_plain}"
            )

    def _take_bare_tokens(self, buffer: memoryview, start: int, end: int) -> int:
        while end - start >= 4 and self._gate and self._open and not self.is_paused:
            size = int.from_bytes(buffer[start : start + 4])
            if size > MAX_LOGIN_REQUEST:
                raise _too_large_for_login(size)
            if (stop := start + 4 + size) > end:
                break
            self._gate.take_token(bytes(buffer[start + 4 : stop]))
            start = stop
        return start

    def _route(self, key: int, version: int) -> Route:
        if self._gate and not self._gate.lets_in(key):
            raise MalformedError(f"a request with API key {key} came before authentication")
        return self._dispatcher.routes.get((key, version)) or self._dispatcher.route(key, version)

    def _is_turn_over(self) -> bool:
        return self._runtime.now() > self._turns.ends_at and self._turns.is_over()

    def fall_behind(self) -> None:
        self.is_behind = True
        self._turns.wait(self._catch_up)

    def _catch_up(self) -> None:
        self.is_behind = False
        self._offer_again()

    def _carry_on(self, steps: Iterator[None]) -> bool:
        """Whether the steps came to their end in this turn."""
        for _ in steps:
            if self._is_turn_over():
                self.fall_behind()
                return False
        self._unfinished = None
        return True

    def _may_join(self, key: int) -> bool:
        unanswered = self._unanswered
        return key == PRODUCE == unanswered[0].api.key and len(unanswered) < MAX_PIPELINED

    def _start(self, frame: memoryview, size: int) -> None:
        key, version, correlation_id, client_id, position = read_request_header(frame)
        route = self._routes.get((key, version)) or self._route(key, version)
        route.calls += 1
        body = route.decode(frame, position)
        request: Request
        if self._throttler.is_on and key <= FETCH:
            request = MeteredRequest(self, route, correlation_id, client_id)
            self._hold(request, weigh(body, size))
            self._throttler.measure(self, request, body, size)
        elif size <= SMALL_REQUEST or (weight := weigh(body, size)) <= LIGHT_BYTES:
            request = Request(self, route, correlation_id, client_id)
        else:
            request = HeavyRequest(self, route, correlation_id, client_id)
            self._hold(request, weight)
        self.started += 1
        self._unanswered.append(request)
        route.handle(request, body)

    def _hold(self, request: HeavyRequest, weight: int) -> None:
        if weight > LIGHT_BYTES and not self.held.admit(request, weight):
            raise MalformedError(
                f"its {request.api.name} request does not fit in the {MAX_HELD_BYTES} bytes "
                "that unanswered requests may hold"
            )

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
