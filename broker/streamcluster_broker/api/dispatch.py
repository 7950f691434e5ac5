"""A shard's client connections, and the handler for each request that it advertises."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from streamcluster_broker.api.arrival import PLAINLY, Arrival
from streamcluster_broker.api.call import Call, Handlers
from streamcluster_broker.api.connection import Connection
from streamcluster_broker.api.held import HeldRequests
from streamcluster_broker.api.turns import Turns
from streamcluster_broker.auth.authenticator import Authenticator
from streamcluster_broker.complaints import Complaints
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.native.session import NativeSession
from streamcluster_broker.net.stream import Stream
from streamcluster_broker.observe.histogram import Histogram
from streamcluster_broker.quotas.throttler import Throttler
from streamcluster_broker.runtime import Runtime
from streamcluster_wire.apis import API_BY_KEY, Api
from streamcluster_wire.codec import decoder
from streamcluster_wire.errors import ErrorCode, MalformedError
from streamcluster_wire.message import Message
from streamcluster_wire.messages.cluster import ApiVersionsRequest

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Traffic:
    bytes_in: int = 0
    bytes_out: int = 0
    records_in: int = 0
    errors: Counter[int] = field(default_factory=Counter)
    # Much is waiting for clients to read it, so fetches bring little.
    is_crowded: bool = False


@dataclass(slots=True)
class Route:
    api: Api
    version: int
    decode: Callable[[memoryview, int], Any]
    handle: Callable[[Call, Any], None]
    calls: int = 0
    latency: Histogram = field(default_factory=Histogram)


class Dispatcher:
    def __init__(self, runtime: Runtime, config: BrokerConfig, cluster_key: bytes = b"") -> None:
        self.runtime = runtime
        self.config = config
        self.traffic = Traffic()
        self.turns = Turns(runtime)
        self.held = HeldRequests()
        self.authenticator = Authenticator(runtime, config, cluster_key)
        self.throttler = Throttler(runtime)
        self.connections: dict[Connection, None] = {}
        self.routes: dict[tuple[int, int], Route] = {}
        # Past this time our metadata may be stale, so a client that calls is hung up on.
        self.lease_until = float("-inf")
        self.handlers: dict[type[Message], Callable[[Call, Any], None]] = {}
        # The shard sets this once it has its replicas.
        self.open_native: Callable[[Connection, int, str], NativeSession]
        self._complain = Complaints(runtime, logger, logging.WARNING)

    def add(self, handlers: Handlers) -> None:
        self.handlers.update(handlers)

    def connect(
        self,
        stream: Stream,
        host: str,
        offer_again: Callable[[], None] | None = None,
        arrival: Arrival = PLAINLY,
    ) -> Connection:
        """`offer_again` does what `stream.resume` does, but at once, so that it can be timed."""
        connection = Connection(self, stream, host, offer_again or stream.resume, arrival)
        self.connections[connection] = None
        if arrival.authentication != "none":
            self.authenticator.greet(connection)
        return connection

    def route(self, key: int, version: int) -> Route:
        api = API_BY_KEY.get(key)
        if api is None or api.request not in self.handlers:
            raise MalformedError(f"API key {key} is not supported")
        if api.min_version <= version <= api.max_version:
            route = Route(api, version, decoder(api.request, version), self.handlers[api.request])
            self.routes[key, version] = route
            return route
        if api.request is ApiVersionsRequest:
            return Route(api, 0, lambda _frame, _position: None, self.handlers[api.request])
        raise MalformedError(f"{api.name} version {version} is not supported")

    def refuse(self, connection: Connection, reason: str) -> None:
        self.traffic.errors[ErrorCode.INVALID_REQUEST] += 1
        fields = {"principal": connection.principal} if connection.login else None
        self._complain(f"closing a connection from {connection.host}: {reason}", fields)
        connection.stream.close()

    def close_idle(self) -> None:
        if self.config.connections_max_idle_ms > 0:
            moment = self.runtime.now() - self.config.connections_max_idle_ms / 1000
            for connection in [c for c in self.connections if c.is_idle_since(moment)]:
                connection.stream.close()

    def close(self) -> None:
        self.lease_until = float("-inf")
        for connection in list(self.connections):
            connection.stream.close()

    def calls_by_api(self) -> dict[str, int]:
        calls: dict[str, int] = {}
        for route in self.routes.values():
            name = route.api.name
            calls[name] = calls.get(name, 0) + route.calls
        return calls

    def latencies_by_api(self) -> dict[str, Histogram]:
        latencies: defaultdict[str, Histogram] = defaultdict(Histogram)
        for route in self.routes.values():
            latencies[route.api.name] += route.latency
        return dict(latencies)
