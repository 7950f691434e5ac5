"""A planned stop: drain, hand leadership over, redirect clients, flush, and record a clean stop."""

import logging
from collections.abc import Callable
from functools import partial

from streamcluster_broker.control.copy import BrokerDisk
from streamcluster_broker.control.crew import Crew
from streamcluster_broker.control.messages import Drain, Stop
from streamcluster_broker.control.register import Register
from streamcluster_broker.metadata.broker_changes import RetireBroker
from streamcluster_broker.runtime import Lane, Runtime
from streamcluster_wire.errors import ErrorCode

logger = logging.getLogger(__name__)

DRAIN_SECONDS = 0.5
HANDOVER_SECONDS = 5.0
# Lets the new revision reach the peers, and the last replies their clients.
LINGER_SECONDS = 0.1
# A client that learns of the handover from this broker never dials it again. So it stays while
# clients are connected, until it has redirected none for a while.
QUIET_SECONDS = 0.6
REDIRECT_SECONDS = 2.0
FLUSH_SECONDS = 60.0
CHECK_SECONDS = 0.005


class Shutdown:
    def __init__(
        self,
        runtime: Runtime,
        crew: Crew,
        register: Register,
        disk: BrokerDisk,
        retirement: RetireBroker,
        on_exit: Callable[[str | None], None],
    ) -> None:
        self._runtime = runtime
        self._crew = crew
        self._register = register
        self._disk = disk
        self._retirement = retirement
        self._on_exit = on_exit
        self._handed_over = False
        self._redirects = 0
        self._redirected_at = 0.0

    def begin(self) -> None:
        if self._retirement.incarnation:
            self._crew.tell_all(Drain())
            self._await(self._crew.has_drained, DRAIN_SECONDS, self._hand_over)
        else:
            self._on_exit(None)

    def _hand_over(self) -> None:
        self._register.propose(self._retirement, lambda _: setattr(self, "_handed_over", True))
        self._await(lambda: self._handed_over, HANDOVER_SECONDS, self._linger)

    def _linger(self) -> None:
        if not self._handed_over:
            logger.warning("stopping without a handover: %s", self._register.problem)
        self._redirected_at = self._runtime.now()
        wait = partial(self._await, self._have_clients_left, REDIRECT_SECONDS, self._flush)
        self._runtime.call_later(LINGER_SECONDS, wait if self._handed_over else self._flush)

    def _have_clients_left(self) -> bool:
        stats, now = self._crew.stats(), self._runtime.now()
        redirects = sum(one.errors.get(ErrorCode.NOT_LEADER_OR_FOLLOWER.name, 0) for one in stats)
        if redirects != self._redirects:
            self._redirects, self._redirected_at = redirects, now
        is_quiet = now - self._redirected_at >= QUIET_SECONDS
        return is_quiet or not any(one.connections for one in stats)

    def _flush(self) -> None:
        self._crew.tell_all(Stop())
        self._await(self._crew.has_stopped, FLUSH_SECONDS, self._mark_clean)

    def _mark_clean(self) -> None:
        if self._crew.has_flushed():
            job = partial(self._disk.mark_clean, self._retirement.incarnation)
            self._runtime.offload(Lane.COPY, job, self._marked)
        else:
            self._on_exit("the logs could not be flushed, so the next start will recover them")

    def _marked(self, error: Exception | None) -> None:
        self._on_exit(f"cannot record the clean stop: {error}" if error else None)

    def _await(self, met: Callable[[], bool], seconds: float, then: Callable[[], None]) -> None:
        deadline = self._runtime.now() + seconds

        def check() -> None:
            if met() or self._runtime.now() >= deadline:
                then()
            else:
                self._runtime.call_later(CHECK_SECONDS, check)

        check()
