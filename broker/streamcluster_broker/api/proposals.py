"""Takes an admin request's changes to the cluster, and collects their outcomes by a deadline."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial

from streamcluster_broker.api.call import Cluster
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.control.messages import ShardChange
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.topic_rules import MAX_TOPICS
from streamcluster_broker.runtime import Runtime
from streamcluster_wire.errors import ErrorCode

DEFAULT_TIMEOUT_MS = 30_000
# The controller applies a batch of changes in one turn of its loop, so batches stay small.
MAX_IN_FLIGHT = 16
MAX_WAITING = MAX_TOPICS

# A change to propose, or the answer if that is already known.
Step = ShardChange | Outcome

_TIMED_OUT = Outcome(
    ErrorCode.REQUEST_TIMED_OUT, "The change was not committed in time, though it may yet be."
)
_CROWDED = Outcome(
    ErrorCode.THROTTLING_QUOTA_EXCEEDED, f"{MAX_WAITING} changes are waiting already."
)
NAMED_TWICE = Outcome(ErrorCode.INVALID_REQUEST, "The request names this more than once.")


def repeated(keys: Iterable[Hashable]) -> set[Hashable]:
    return {key for key, count in Counter(keys).items() if count > 1}


class _Request:
    def __init__(self, outcomes: list[Outcome], done: Callable[[list[Outcome]], None]) -> None:
        self.outcomes = outcomes
        self.done = done
        self.unsettled = 0
        self.answered = False
        self.cancel_timer: Callable[[], None] = lambda: None

    def answer(self) -> None:
        if not self.answered:
            self.answered = True
            self.cancel_timer()
            self.done(self.outcomes)


class Proposals:
    def __init__(self, runtime: Runtime, cluster: Cluster) -> None:
        self._runtime = runtime
        self._cluster = cluster
        self._waiting: deque[tuple[_Request, int, ShardChange]] = deque()
        self._in_flight = 0

    def settle(
        self, steps: Sequence[Step], timeout_ms: int, done: Callable[[list[Outcome]], None]
    ) -> None:
        """Call `done` once, with an outcome for each step."""
        request = _Request([_TIMED_OUT] * len(steps), done)
        for index, step in enumerate(steps):
            if isinstance(step, Outcome):
                request.outcomes[index] = step
            elif len(self._waiting) >= MAX_WAITING:
                request.outcomes[index] = _CROWDED
            else:
                request.unsettled += 1
                self._waiting.append((request, index, step))
        if not request.unsettled:
            request.answer()
            return
        # Some clients send 0 for "do not wait for the new leaders", and still expect an answer.
        seconds = (timeout_ms if timeout_ms > 0 else DEFAULT_TIMEOUT_MS) / 1000
        timer = self._runtime.call_later(seconds, partial(self._expire, request))
        request.cancel_timer = timer.cancel
        self._propose()

    def _propose(self) -> None:
        while self._waiting and self._in_flight < MAX_IN_FLIGHT:
            request, index, change = self._waiting.popleft()
            self._in_flight += 1
            self._cluster.propose(change, partial(self._settled, request, index))

    def _settled(self, request: _Request, index: int, outcome: Outcome) -> None:
        self._in_flight -= 1
        self._runtime.call_soon(self._propose)
        request.outcomes[index] = outcome
        request.unsettled -= 1
        if not request.unsettled:
            request.answer()

    def _expire(self, request: _Request) -> None:
        self._waiting = deque(entry for entry in self._waiting if entry[0] is not request)
        request.answer()


class AdminApi:
    """What every handler of admin requests holds."""

    def __init__(self, runtime: Runtime, cluster: Cluster, config: BrokerConfig) -> None:
        self._runtime = runtime
        self._cluster = cluster
        self._config = config
        self._proposals = Proposals(runtime, cluster)
