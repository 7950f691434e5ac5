"""Kafka requests from one shard to another, or to itself, over the links and not the client port.

Calls to one shard start in the order in which they were made, and are answered in any order.

A shard serves no caller that knows a later revision of the metadata. Otherwise a coordinator could
send the marker for a topic to its deleted namesake, and a leader that has one coordinator's marker
could ask the one before it whether the transaction is still open.
"""

from __future__ import annotations

import logging
import struct
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from streamcluster_broker.api.arrival import ANONYMOUS, PLAINLY
from streamcluster_broker.api.call import UnfinishedError
from streamcluster_broker.replication.protocol import ANSWER, CALL, HEADER
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.codec import decoder, encoder
from streamcluster_wire.errors import MalformedError

if TYPE_CHECKING:
    from streamcluster_broker.api.call import Cluster
    from streamcluster_broker.api.dispatch import Dispatcher, Route
    from streamcluster_broker.replication.link import Link
    from streamcluster_broker.runtime import Runtime, Timer
    from streamcluster_wire.message import Message

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5.0
MAX_AWAITED = 20_000
# No call joins a link that has this much unsent.
MAX_BACKLOG = 64 << 20
_LEAST_WAIT_SECONDS = 0.1
_REVISION = struct.Struct("<q")

# Gets the response, or None if there is none. The request may have taken effect even so.
Answered = Callable[[Any], None]


class _Awaited(NamedTuple):
    node: int
    response: type[Message]
    version: int
    deadline: float
    done: Answered


class PeerCall:
    """Implements `Call`."""

    is_peer = True
    client_id = "peer"
    client_host = ""
    arrival = PLAINLY
    principal = ANONYMOUS
    throttle_ms = 0

    def __init__(self, runtime: Runtime, route: Route, answer: Answered) -> None:
        self._runtime = runtime
        self._latency = route.latency
        self._answer: Answered | None = answer
        self._timer: Timer | None = None
        self.version = route.version
        self.timed_from = runtime.now()

    def reply(self, response: Message | None) -> None:
        answer, self._answer = self._answer, None
        if self._timer:
            self._timer.cancel()
        if answer:
            self._latency.observe(self._runtime.now() - self.timed_from)
            answer(response)

    def hang_up(self) -> None:
        self.reply(None)

    def skip_reply(self) -> None:
        self.reply(None)

    def expire_in(self, seconds: float, expire: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        if self._answer:
            self._timer = self._runtime.call_later(seconds, expire)


class Calls:
    def __init__(self, runtime: Runtime, cluster: Cluster, dispatcher: Dispatcher) -> None:
        self._runtime = runtime
        self._cluster = cluster
        self._dispatcher = dispatcher
        self._links: dict[int, Link] = {}
        self._numbers = count()
        # Called while the exception is being handled.
        self.report_error: Callable[[str], None] = logger.exception
        # Oldest first, so one timer serves them all.
        self._awaited: dict[int, _Awaited] = {}
        self._timer: Timer | None = None

    def send(self, node: int, request: Message, version: int, done: Answered) -> None:
        """`done` runs once, and never before this returns. Neither message may hold records."""
        api, link = API_BY_REQUEST[type(request)], self._links.get(node)
        has_way = link.stream.backlog < MAX_BACKLOG if link else node == self._cluster.node_id
        if not has_way or len(self._awaited) >= MAX_AWAITED:
            self._runtime.call_soon(partial(done, None))
            return
        number = next(self._numbers)
        if link:
            body = _REVISION.pack(self._cluster.state.revision) + _encoded(request, version)
            _write(link, CALL, api.key << 16 | version, number, body)
        else:
            answer = partial(self._answer_self, number)
            self._runtime.call_soon(partial(self._serve, api.key, version, request, answer))
        deadline = self._runtime.now() + TIMEOUT_SECONDS
        self._awaited[number] = _Awaited(node, api.response, version, deadline, done)
        if self._timer is None:
            self._timer = self._runtime.call_later(TIMEOUT_SECONDS, self._give_up_on_old)

    def link_opened(self, link: Link) -> None:
        self._links[link.node] = link

    def link_closed(self, link: Link) -> None:
        del self._links[link.node]
        for number, awaited in self._awaited.items():
            if awaited.node == link.node:
                self._runtime.call_soon(partial(self._settle, number, None))

    def received(self, link: Link, kind: int, subject: int, number: int, body: memoryview) -> None:
        if kind == CALL:
            key, version = divmod(subject, 1 << 16)
            answer = partial(self._answer_peer, link, number, version)
            if _REVISION.unpack_from(body)[0] > self._cluster.state.revision:
                answer(None)
            else:
                self._serve(key, version, body[_REVISION.size :], answer)
        elif awaited := self._awaited.get(number):
            decode = decoder(awaited.response, awaited.version)
            self._settle(number, decode(body, 0) if subject else None)

    def _serve(
        self, key: int, version: int, request: Message | memoryview, answer: Answered
    ) -> None:
        dispatcher = self._dispatcher
        if self._runtime.now() > dispatcher.lease_until:
            answer(None)
            return
        try:
            route = dispatcher.routes.get((key, version)) or dispatcher.route(key, version)
            body = route.decode(request, 0) if isinstance(request, memoryview) else request
        except MalformedError as error:
            logger.warning("refusing a peer's call: %s", error)
            answer(None)
            return
        route.calls += 1
        call = PeerCall(self._runtime, route, answer)
        try:
            _handle_in_one_piece(route, call, body)
        except Exception:
            # Callers try again, and at the next leader too: one request could end every broker.
            self.report_error("failing a peer's call after an internal error")
            call.hang_up()

    def _answer_self(self, number: int, response: Message | None) -> None:
        self._runtime.call_soon(partial(self._settle, number, response))

    def _answer_peer(self, link: Link, number: int, version: int, response: Message | None) -> None:
        if self._links.get(link.node) is not link:
            return
        try:
            body = None if response is None else _encoded(response, version)
        except Exception:
            self.report_error("cannot encode the answer to a peer's call")
            body = None
        _write(link, ANSWER, body is not None, number, body or b"")

    def _settle(self, number: int, response: Message | None) -> None:
        if awaited := self._awaited.pop(number, None):
            awaited.done(response)

    def _give_up_on_old(self) -> None:
        now = self._runtime.now()
        for number in [n for n, awaited in self._awaited.items() if awaited.deadline <= now]:
            self._settle(number, None)
        self._timer = None
        if oldest := next(iter(self._awaited.values()), None):
            wait = max(oldest.deadline - now, _LEAST_WAIT_SECONDS)
            self._timer = self._runtime.call_later(wait, self._give_up_on_old)


def _handle_in_one_piece(route: Route, call: PeerCall, request: Message) -> None:
    try:
        route.handle(call, request)
    except UnfinishedError as unfinished:
        for _ in unfinished.steps:
            pass


def _encoded(message: Message, version: int) -> bytes:
    return b"".join(encoder(type(message), version)(message))


def _write(link: Link, kind: int, subject: int, number: int, body: bytes) -> None:
    link.stream.write(HEADER.pack(len(body), kind, subject, number) + body)
