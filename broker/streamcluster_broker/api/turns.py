"""Shares the loop between clients and all else, so that no load can delay a heartbeat for long."""

from collections import OrderedDict
from collections.abc import Callable

from streamcluster_broker.runtime import Runtime

TURN_SECONDS = 0.01


class Turns:
    """Callers test `now > ends_at and is_over()`, so nearly all of them pay one comparison."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: OrderedDict[Callable[[], None], None] = OrderedDict()
        self._loop_has_moved_on = True
        self.ends_at = float("-inf")

    def is_over(self) -> bool:
        """Whether the loop has gone a whole turn without a look at its timers and sockets."""
        if self._loop_has_moved_on:
            self._begin()
            return False
        return True

    def wait(self, callback: Callable[[], None]) -> None:
        """Call it in a later turn, first come first served."""
        self._waiting[callback] = None
        if self._loop_has_moved_on:
            self._begin()

    def _begin(self) -> None:
        self._loop_has_moved_on = False
        self.ends_at = self._runtime.now() + TURN_SECONDS
        self._runtime.call_later(0, self._serve_waiting)

    def _serve_waiting(self) -> None:
        waiting, now = self._waiting, self._runtime.now
        if not waiting:
            self._loop_has_moved_on = True
            return
        self._begin()
        for _ in range(len(waiting)):
            waiting.popitem(last=False)[0]()
            if now() > self.ends_at:
                break
        # Newcomers get a turn of their own, and so do not queue behind those who overran theirs.
        self.ends_at = now() + TURN_SECONDS
