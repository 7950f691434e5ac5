"""Kafka's throttling (KIP-219): answer at once, say for how long, and mute the connection."""

from __future__ import annotations

import logging
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

from streamcluster_broker.api.request import PRODUCE, HeavyRequest
from streamcluster_broker.complaints import Complaints
from streamcluster_broker.metadata.quota_changes import RATES, by_entity
from streamcluster_broker.quotas.meter import Allowance, Meter
from streamcluster_wire.messages.fetch import FetchRequest, FetchResponse
from streamcluster_wire.messages.produce import ProduceResponse

if TYPE_CHECKING:
    from streamcluster_broker.api.connection import Connection
    from streamcluster_broker.metadata.state import Quota
    from streamcluster_broker.runtime import Runtime, Timer
    from streamcluster_wire.message import Message

logger = logging.getLogger(__name__)

_PREFIX = len("User:")


class MeteredRequest(HeavyRequest):
    """A Produce or Fetch, while the cluster has any quota."""

    __slots__ = ("charge", "throttle_ms")
    # Takes the size of a fetch's answer.
    charge: partial[None] | None

    def reply(self, response: Message) -> None:
        assert isinstance(response, ProduceResponse | FetchResponse)
        response.throttle_time_ms = self.throttle_ms
        super().reply(response)
        if self.charge and self.chunks:
            self.charge(sum(map(len, self.chunks)))


class Throttler:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._quotas: tuple[Quota, ...] = ()
        self._produced, self._fetched = Meter(runtime.now), Meter(runtime.now)
        self._muted: dict[Connection, Timer] = {}
        self._mention = Complaints(runtime, logger, logging.DEBUG)
        self.is_on = False
        # By API name.
        self.throttled = Counter(Produce=0, Fetch=0)
        self.throttled_ms = Counter(Produce=0, Fetch=0)

    def follow(self, quotas: tuple[Quota, ...]) -> None:
        if quotas == self._quotas:
            return
        self._quotas, self.is_on = quotas, bool(quotas)
        entries = by_entity(quotas).items()
        for meter, name in zip((self._produced, self._fetched), RATES, strict=True):
            meter.set_rates({who: rate for who, quota in entries if (rate := getattr(quota, name))})
        # Their debts remain, but a quota that was far too low must not hold them for hours.
        for connection in list(self._muted):
            self._unmute(connection)

    def measure(
        self, connection: Connection, request: MeteredRequest, body: Message, size: int
    ) -> None:
        """A write is paid for before it is made, and a read once its size is known."""
        request.throttle_ms, request.charge = 0, None
        is_write = request.api.key == PRODUCE
        user, client_id = connection.principal[_PREFIX:], request.client_id
        allowance = (self._produced if is_write else self._fetched).allowance(user, client_id)
        if allowance is None:
            return
        if is_write:
            allowance.balance -= size
        if debt_ms := allowance.debt_ms():
            request.throttle_ms = debt_ms
            self.mute(connection, request.api.name, debt_ms)
        elif isinstance(body, FetchRequest):
            body.max_bytes = min(body.max_bytes, max(int(allowance.balance), allowance.rate))
            request.charge = partial(self._charge_read, user, client_id)

    def allowance(self, connection: Connection, client_id: str, is_write: bool) -> Allowance | None:
        meter = self._produced if is_write else self._fetched
        return meter.allowance(connection.principal[_PREFIX:], client_id)

    def forget(self, connection: Connection) -> None:
        if timer := self._muted.pop(connection, None):
            timer.cancel()

    def _charge_read(self, user: str, client_id: str, size: int) -> None:
        if allowance := self._fetched.allowance(user, client_id):
            allowance.balance -= size

    def note(self, connection: Connection, api: str, milliseconds: int) -> None:
        self.throttled[api] += 1
        self.throttled_ms[api] += milliseconds
        self._mention(f"throttling a {api} of {connection.principal} for {milliseconds} ms")

    def mute(self, connection: Connection, api: str, milliseconds: int) -> None:
        self.note(connection, api, milliseconds)
        connection.pause()
        unmute = partial(self._unmute, connection)
        # The loop's timers may ring up to a millisecond early.
        self._muted[connection] = self._runtime.call_later((milliseconds + 1) / 1000, unmute)

    def _unmute(self, connection: Connection) -> None:
        self.forget(connection)
        connection.unpause()
