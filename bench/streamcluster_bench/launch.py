"""What a run needs from whoever starts it, besides its plan."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Protocol

from streamcluster_bench.plan import Address
from streamcluster_bench.result import Interval


class Progress(Protocol):
    def step(self, text: str) -> None:
        """The run has begun something that has no figures."""

    def interval(self, phase: str, done: float | None, interval: Interval) -> None:
        """`done` is the share of the current load that has passed, if its length is known."""

    def warn(self, text: str) -> None: ...


@dataclass(frozen=True)
class Meeting:
    """Where the workers of one run find the first of them, when something else starts them."""

    leader: Address
    token: str
    """The same for all workers of the run, and for no other."""


@dataclass(frozen=True)
class Launch:
    progress: Progress
    wait_seconds: float
    """How long to wait for the cluster, and for the other workers."""
    meeting: Meeting | None = None
    """Without one, the run starts its other workers itself, on this machine."""
    restart_broker: Callable[[int], Awaitable[None]] | None = None
    """Carries out the plan's fault, or raises `BenchmarkError`."""
