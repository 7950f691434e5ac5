"""One client connection: frames in, replies out in the order of the requests.

As in Kafka, a request starts only when all before it are answered. The exception is a run of
Produce requests, which append at once and wait for their followers side by side.
"""

from __future__ import annotations

import logging
import struct
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from streamcluster_broker.storage.files import FileSlice
from streamcluster_wire.errors import MalformedError
from streamcluster_wire.frames import read_request_header, response_chunks

if TYPE_CHECKING:
    from streamcluster_broker.api.dispatch import Dispatcher
    from streamcluster_broker.net.stream import Stream
    from streamcluster_broker.runtime import Timer
    from streamcluster_wire.apis import Api
    from streamcluster_wire.message import Message

logger = logging.getLogger(__name__)

PRODUCE = 0
SMALLEST_REQUEST = 10
MAX_PIPELINED = 1024
# A client that does not read its replies is not read from.
MAX_BACKLOG = 1 << 20
FOREVER = float("inf")

_unpack_size_and_key = struct.Struct(">ih").unpack_from


class Request:
    """Implements `Call`."""

    __slots__ = (
        "_connection", "_correlation_id", "api", "chunks", "client_id", "deadline", "expire",
        "version",
    )  # fmt: skip

    def __init__(
        self, connection: Connection, api: Api, version: int, correlation_id: int, client_id: str
    ) -> None:
        self._connection = connection
        self._correlation_id = correlation_id
        self.api = api
        self.version = version
        self.client_id = client_id
        self.chunks: list[Any] | None = None
        self.deadline = FOREVER
        self.expire: Callable[[], None] | None = None

    @property
    def client_host(self) -> str:
        return self._connection.host

    def reply(self, response: Message) -> None:
        self.expire = None
        try:
            chunks = response_chunks(self.api, self.version, self._correlation_id, response)
        except Exception:
            # Replies echo what clients send, so a failure here must cost only the connection.
            logger.exception("cannot encode a %s response", self.api.name)
            self.hang_up()
        else:
            self._connection.answered(self, chunks)

    def skip_reply(self) -> None:
        self._connection.answered(self, [])

    def hang_up(self) -> None:
        self._connection.stream.close()

    def expire_in(self, seconds: float, expire: Callable[[], None]) -> None:
        connection = self._connection
        self.deadline = deadline = connection.active_at + seconds
        self.expire = expire
        if deadline < connection.alarm_at:
            connection.set_alarm(deadline)


class Connection:
    def __init__(self, dispatcher: Dispatcher, stream: Stream, host: str) -> None:
        self._dispatcher = dispatcher
        self._runtime = dispatcher.runtime
        self._traffic = dispatcher.traffic
        self._max_request = dispatcher.config.socket_request_max_bytes
        self._unanswered: deque[Request] = deque()
        self._stalled = False
        self._open = True
        # One timer serves all requests. It is left running when a request is answered in time,
        # so a busy connection does not pay for a timer per request.
        self._alarm: Timer | None = None
        self.alarm_at = FOREVER
        self.stream = stream
        self.host = host
        self.active_at = self._runtime.now()

    def received(self, buffer: memoryview, start: int, end: int) -> int:
        self.active_at = now = self._runtime.now()
        if now > self._dispatcher.lease_until:
            self.stream.close()
            return end
        unanswered, first = self._unanswered, start
        self._stalled = False
        try:
            while end - start >= 6 and self._open:
                size, key = _unpack_size_and_key(buffer, start)
                if not SMALLEST_REQUEST <= size <= self._max_request:
                    raise MalformedError(
                        f"a request claims {size} bytes, and socket.request.max.bytes is "
                        f"{self._max_request}"
                    )
                stop = start + 4 + size
                if stop > end:
                    break
                if self.stream.backlog > MAX_BACKLOG or (unanswered and not self._may_join(key)):
                    self._stalled = True
                    break
                self._start(buffer[start + 4 : stop])
                start = stop
        except MalformedError as error:
            self._dispatcher.refuse(self, str(error))
        self._traffic.bytes_in += start - first
        return start

    def answered(self, request: Request, chunks: list[Any]) -> None:
        if not self._open:
            for chunk in chunks:
                if isinstance(chunk, FileSlice):
                    chunk.release()
            return
        request.chunks = chunks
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
        self._expire_until(FOREVER)
        self._unanswered.clear()

    def _may_join(self, key: int) -> bool:
        unanswered = self._unanswered
        return key == PRODUCE == unanswered[0].api.key and len(unanswered) < MAX_PIPELINED

    def _start(self, frame: memoryview) -> None:
        key, version, correlation_id, client_id, position = read_request_header(frame)
        route = self._dispatcher.routes.get((key, version)) or self._dispatcher.route(key, version)
        route.calls += 1
        body = route.decode(frame, position)
        request = Request(self, route.api, route.version, correlation_id, client_id)
        self._unanswered.append(request)
        route.handle(request, body)

    def _ring(self) -> None:
        # The loop's timers count whole milliseconds, and may ring a little early.
        due = max(self.alarm_at, self._runtime.now())
        self._alarm, self.alarm_at = None, FOREVER
        self._expire_until(due)
        deadlines = [request.deadline for request in self._unanswered if request.expire]
        if deadlines and self._open:
            self.set_alarm(min(deadlines))

    def _expire_until(self, moment: float) -> None:
        for request in list(self._unanswered):
            if request.expire and request.deadline <= moment:
                request.expire()
