"""What a request handler is given."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from streamcluster_broker.metadata.draft import Change, Outcome
from streamcluster_broker.metadata.state import ClusterState
from streamcluster_wire.message import Message


class Call(Protocol):
    """One request on one connection. Answer it exactly once, now or later."""

    @property
    def version(self) -> int: ...

    @property
    def client_id(self) -> str: ...

    @property
    def client_host(self) -> str: ...

    def reply(self, response: Message) -> None:
        """Does nothing if the client has gone."""

    def hang_up(self) -> None:
        """Close the connection in place of an answer."""

    def skip_reply(self) -> None:
        """The client expects no answer."""

    def expire_in(self, seconds: float, expire: Callable[[], None]) -> None:
        """Call `expire`, which must answer, if that time passes or the client goes first."""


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
