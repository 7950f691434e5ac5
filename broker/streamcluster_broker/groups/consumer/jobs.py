"""Long computations, done a slice at a time so that the loop goes on serving."""

from collections import deque
from collections.abc import Generator
from typing import TypeVar

from streamcluster_broker.runtime import Runtime

T = TypeVar("T")
# Yields the work done since it last yielded, in units of a microsecond or two.
Steps = Generator[int, None, T]

WORK_PER_SLICE = 2000


class Jobs:
    """All of a shard's jobs share one slice in each turn. To cancel one, close its generator."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: deque[Steps[None]] = deque()

    def start(self, job: Steps[None]) -> None:
        """The first slice runs at once, and is all that most jobs need."""
        if not _run_slice(job):
            if not self._waiting:
                self._runtime.call_later(0, self._go_on)
            self._waiting.append(job)

    def _go_on(self) -> None:
        if _run_slice(self._waiting[0]):
            self._waiting.popleft()
        else:
            self._waiting.rotate(-1)
        if self._waiting:
            self._runtime.call_later(0, self._go_on)


def _run_slice(job: Steps[None]) -> bool:
    """Whether the job has ended."""
    left = WORK_PER_SLICE
    for work in job:
        left -= work
        if left <= 0:
            return False
    return True
