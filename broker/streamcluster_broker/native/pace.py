"""Holds a native connection to its quotas, from the allowances that Produce and Fetch use."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from streamcluster_wire.native import throttled_frame

if TYPE_CHECKING:
    from streamcluster_broker.api.connection import Connection
    from streamcluster_broker.quotas.throttler import Throttler
    from streamcluster_broker.runtime import Runtime

# So that a raised quota is noticed soon.
LONGEST_WAIT_MS = 1000


class Pace:
    def __init__(
        self,
        runtime: Runtime,
        throttler: Throttler,
        connection: Connection,
        client_id: str,
        write: Callable[[bytes], None],
    ) -> None:
        self._runtime = runtime
        self._throttler = throttler
        self._connection = connection
        self._client_id = client_id
        self._write = write

    def mutes_after_write(self, size: int) -> bool:
        allowance = self._throttler.allowance(self._connection, self._client_id, is_write=True)
        if allowance is None:
            return False
        allowance.balance -= size
        if debt_ms := allowance.debt_ms():
            self._throttler.mute(self._connection, "Produce", debt_ms)
            self._write(throttled_frame(debt_ms))
        return debt_ms > 0

    def charge_read(self, size: int) -> None:
        if allowance := self._throttler.allowance(self._connection, self._client_id, False):
            allowance.balance -= size

    def room_to_read(self, most: int, retry: Callable[[], None]) -> int:
        """With none, `retry` is called later. The connection is still read meanwhile."""
        allowance = self._throttler.allowance(self._connection, self._client_id, is_write=False)
        if allowance is None:
            return most
        if wait_ms := min(allowance.debt_ms(), LONGEST_WAIT_MS):
            self._throttler.note(self._connection, "Fetch", wait_ms)
            self._runtime.call_later(wait_ms / 1000, retry)
            return 0
        return min(most, max(int(allowance.balance), allowance.rate))
