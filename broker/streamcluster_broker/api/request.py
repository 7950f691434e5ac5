# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""One request, from when it is decoded until its reply is encoded."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from streamcluster_wire.frames import response_chunks

if TYPE_CHECKING:
    from streamcluster_broker.api.arrival import Arrival
    from streamcluster_broker.api.connection import Connection
    from streamcluster_broker.api.dispatch import Route
    from streamcluster_broker.auth.login import Login
    from streamcluster_wire.message import Message

logger = logging.getLogger(__name__)

PRODUCE, FETCH = 0, 1
FOREVER = float("inf")


class Request:
    """Implements `Call`."""

    is_peer = False
    throttle_ms = 0

    def __init__(
        self, connection: Connection, route: Route, correlation_id: int, client_id: str
    ) -> None:
        self._connection = connection
        self._correlation_id = correlation_id
        self.api = route.api
        self.version = route.version
        self.latency = route.latency
        self.timed_from = connection.active_at
        self.client_id = client_id
        self.chunks: list[Any] | None = None
        self.deadline = FOREVER
        self.expire: Callable[[], None] | None = None

    @property
    def client_host(self) -> str:
        """As Java prints an address, which is how Kafka's tools and records have it."""
        return f"/{self._connection.host}"

    @property
    def arrival(self) -> Arrival:
        return self._connection.arrival

    @property
    def principal(self) -> str:
        return self._connection.principal

    @property
    def login(self) -> Login | None:
        return self._connection.login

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


class HeavyRequest(Request):
    """One that counts among the shard's held requests until it is answered. Implements `Held`."""

    __slots__ = ()

    def reply(self, response: Message) -> None:
        self._connection.held.release(self)
        super().reply(response)

    def skip_reply(self) -> None:
        self._connection.held.release(self)
        super().skip_reply()

    def hang_up(self) -> None:
        self._connection.held.release(self)
        super().hang_up()

    def early_answer(self) -> Callable[[], None] | None:
        return self.expire if self.api.key in (PRODUCE, FETCH) else None
