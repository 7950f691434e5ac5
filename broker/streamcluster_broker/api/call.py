"""What a request handler is given."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

from streamcluster_broker.api.arrival import Arrival
from streamcluster_broker.metadata.draft import Change, Outcome
from streamcluster_broker.metadata.state import ClusterState
from streamcluster_wire.message import Message


class Call(Protocol):
    """One request on one connection. Answer it exactly once, now or later."""

    # Its latency counts from here. A handler that waits on purpose moves it forward.
    timed_from: float

    @property
    def version(self) -> int: ...

    @property
    def client_id(self) -> str: ...

    @property
    def client_host(self) -> str: ...

    @property
    def arrival(self) -> Arrival: ...

    @property
    def principal(self) -> str:
        """Like User:alice. It is the same for all of a connection's requests."""

    @property
    def throttle_ms(self) -> int:
        """Above 0 if the client is over its quota, so that a fetch must bring nothing."""

    @property
    def is_peer(self) -> bool:
        """It comes from a shard of this cluster, and not through the client port."""

    def reply(self, response: Message) -> None:
        """Does nothing if the client has gone."""

    def hang_up(self) -> None:
        """Close the connection in place of an answer."""

    def skip_reply(self) -> None:
        """The client expects no answer."""

    def expire_in(self, seconds: float, expire: Callable[[], None]) -> None:
        """Call `expire`, which must answer, if that time passes or the client goes first."""


class UnfinishedError(Exception):
    """Raised by a handler with much left to do, which the connection then does over several turns.

    Meanwhile the request's views stay valid and later requests wait. If the client goes, the
    remaining steps are dropped.
    """

    def __init__(self, steps: Iterator[None]) -> None:
        self.steps = steps


# By request class. ApiVersions advertises exactly the requests that have a handler.
Handlers = Mapping[type[Message], Callable[[Call, Any], None]]


class Cluster(Protocol):
    """One shard's view of the cluster."""

    @property
    def node_id(self) -> int: ...

    @property
    def state(self) -> ClusterState: ...

    def propose(self, change: Change, done: Callable[[Outcome], None]) -> None:
        """Commit a change from any shard; `state` includes it by the time `done` runs.

        While the store is away `done` waits, so a caller with a deadline keeps its own timer.
        """
