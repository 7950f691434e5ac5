"""Connections to a cluster's brokers, and metadata that is kept fresh."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, Literal, Self, TypeVar, cast

from streamcluster_client.addresses import Address, parse_bootstrap
from streamcluster_client.connection import Connection
from streamcluster_client.errors import BACKOFF, KafkaError, check, refusal, require_positive
from streamcluster_client.metadata import Metadata
from streamcluster_client.native.connection import (
    FEATURES_REQUEST,
    NativeConnection,
    require_support,
)
from streamcluster_client.partition import Partition
from streamcluster_client.security import Security
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.message import Message
from streamcluster_wire.messages.cluster import (
    FindCoordinatorRequest,
    MetadataRequest,
    MetadataRequestTopic,
    MetadataResponse,
)
from streamcluster_wire.messages.produce import ProduceRequest

log = logging.getLogger("streamcluster_client")
T = TypeVar("T")
ProtocolName = Literal["kafka", "native"]

METADATA_MAX_AGE = 30.0
# How long one broker has to answer before the next is asked as well.
_HEAD_START = 0.1
# A topic that was just created takes a moment to reach every broker.
_NEW_TOPIC_PATIENCE = 3.0
# For this long a refused login or certificate is the answer, and the broker is not asked again.
_REFUSAL_STANDS = 1.0


class Cluster:
    """Producers and consumers each have one. Use it yourself to send any other request."""

    def __init__(
        self,
        bootstrap: str,
        client_id: str = "streamcluster",
        *,
        request_timeout: float = 30.0,
        security: Security | None = None,
        protocol: ProtocolName = "kafka",
        unix_socket: bool = False,
    ) -> None:
        if protocol not in ("kafka", "native"):
            raise ValueError(f'protocol must be "kafka" or "native", not {protocol!r}')
        if unix_socket and protocol != "native":
            raise ValueError('unix_socket needs protocol="native"')
        require_positive(request_timeout=request_timeout)
        if len(client_id.encode()) >= 2**15:
            raise ValueError("client_id must be shorter than 32 KiB")
        self.metadata = Metadata()
        self.request_timeout = request_timeout
        self.is_native = protocol == "native"
        # Called after each refresh.
        self.listeners: list[Callable[[], None]] = []
        # The topics that are refreshed unasked.
        self.watched: set[str] = set()
        self._bootstrap = parse_bootstrap(bootstrap)
        self._client_id = client_id
        self._security = security or Security()
        self._connections: dict[tuple[Address, str], Connection] = {}
        self._misled: set[Address] | None = set() if unix_socket else None
        self._last_answered: Address | None = None
        self._ever_listed: set[Address] = set()
        self._is_stale = asyncio.Event()
        self._refresher: asyncio.Task[None] | None = None
        self._is_closed = False

    async def start(self) -> None:
        """Raises, within about 4 s, if no bootstrap address answers."""
        try:
            await self.refresh([])
            if self.is_native:
                require_support(await self._ask_any(FEATURES_REQUEST), self._last_answered)
        except BaseException:
            self._close_connections()
            raise

    async def close(self) -> None:
        self._is_closed = True
        self._close_connections()
        await stop(self._refresher)
        await asyncio.sleep(0)  # The loop closes sockets in its next turn.

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def refresh(self, topics: Iterable[str] | None = None) -> MetadataResponse:
        """Fresh metadata of these topics, or of all. It never creates one."""
        if isinstance(topics, str):
            raise TypeError(f"topics is a list of names, such as [{topics!r}]")
        asked = None if topics is None else [MetadataRequestTopic(name=name) for name in topics]
        request = MetadataRequest(topics=asked, allow_auto_topic_creation=False)
        response: MetadataResponse = await self._ask_any(request)
        self.metadata.update(response)
        listed = set(self.metadata.nodes.values())
        # A bootstrap address may be an alias, which no broker lists.
        self._ever_listed |= listed
        for (address, use), connection in list(self._connections.items()):
            if connection.is_slow and address in self._ever_listed - listed:
                connection.close("Disconnected", "it does not answer, and has left the cluster")
            if _is_spent(connection):
                del self._connections[address, use]
        for listener in self.listeners:
            listener()
        return response

    async def call(
        self, request: Message, node: int | None = None, *, max_version: int | None = None
    ) -> Any:
        """Send it once, to this node or any, at the highest version that both sides have.

        Error codes in the response are the caller's to read.
        """
        if node not in self.metadata.nodes:
            await self.refresh([])
        if node is None:
            assert self._last_answered is not None
            connection = self._connect(self._last_answered, "calls")
        else:
            connection = self.connection(node, "calls")
        is_answered = not (isinstance(request, ProduceRequest) and request.acks == 0)
        return await connection.call(request, max_version, 0, is_answered)

    async def coordinator(self, group: str) -> int:
        """The node that coordinates this group. It waits for one up to the request timeout."""

        async def find() -> int:
            # Later versions ask for many groups at once.
            found = await self._ask_any(FindCoordinatorRequest(key=group), 3)
            check(found.error_code, f"no coordinator for the group {group}")
            self.metadata.nodes[found.node_id] = Address(found.host, found.port)
            return int(found.node_id)

        return await self.retrying(find)

    async def partitions(self, topic: str) -> int:
        """How many the topic has. From now on its metadata is kept fresh."""

        async def load() -> None:
            await self.refresh([topic])
            if topic not in self.metadata.partition_counts:
                code = self.metadata.topic_errors.get(topic, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION)
                raise refusal(code, f"cannot use the topic {topic!r}")

        if topic not in self.watched or topic not in self.metadata.partition_counts:
            await self.retrying(load, _NEW_TOPIC_PATIENCE)
            self.watch([topic])
        return self.metadata.partition_counts[topic]

    async def retrying(self, attempt: Callable[[], Awaitable[T]], patience: float = 0) -> T:
        """Repeat it while its errors may pass, for `patience` or else the request timeout."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + (patience or self.request_timeout)
        while True:
            try:
                return await attempt()
            except KafkaError as error:
                if not error.retriable or clock() > deadline:
                    raise
            self.want_refresh()
            await asyncio.sleep(2 * BACKOFF)

    def watch(self, topics: Iterable[str]) -> None:
        self.watched.update(topics)
        self._start_refresher()

    def want_refresh(self) -> None:
        self._is_stale.set()
        self._start_refresher()

    def doubt_leader(self, partition: Partition) -> None:
        self.metadata.doubt(partition)
        self.want_refresh()

    def take_hint(self, partition: Partition, refuser: int, node: int, epoch: int) -> bool:
        """Whether the leader that a refusal names can be tried at once."""
        self.want_refresh()
        return node != refuser and self.metadata.take_hint(partition, node, epoch)

    def native_connection(self, node: int) -> NativeConnection:
        return cast(NativeConnection, self.connection(node, "native"))

    def connection(self, node: int, use: str) -> Connection:
        """A broker answers each connection in order, so each use has one of its own."""
        if (address := self.metadata.nodes.get(node)) is None:
            raise refusal(ErrorCode.BROKER_NOT_AVAILABLE, f"the cluster lists no node {node}")
        return self._connect(address, use)

    def _connect(self, address: Address, use: str) -> Connection:
        """Every connection is made here."""
        connection = self._connections.get((address, use))
        if connection is None or (connection.error and _is_spent(connection)):
            on_slow = (lambda: None) if use == "metadata" else self.want_refresh
            common = (address, self._client_id, self.request_timeout, on_slow, self._security)
            is_native = use == "native"
            connection = (
                NativeConnection(*common, self._misled) if is_native else Connection(*common)
            )
            if self._is_closed:
                connection.close()
            self._connections[address, use] = connection
        return connection

    def _close_connections(self) -> None:
        for connection in self._connections.values():
            connection.close()
        self._connections.clear()

    def _candidates(self) -> list[Address]:
        """The last to answer, the other brokers, then the bootstrap list; slow ones last."""
        slow = {each.address for each in self._connections.values() if each.is_slow}
        known = [*self.metadata.nodes.values(), *self._bootstrap]
        return sorted(
            dict.fromkeys(known), key=lambda each: (each in slow, each != self._last_answered)
        )

    async def _ask_any(self, request: Message, max_version: int | None = None) -> Any:
        """The first answer from any broker. Only for requests that change nothing."""
        answers: asyncio.Queue[tuple[Address, Any]] = asyncio.Queue()
        candidates = self._candidates()
        unasked = candidates[::-1]
        failures: dict[Address, KafkaError] = {}

        def ask(address: Address) -> None:
            self._connect(address, "metadata").send(
                request, lambda answer: answers.put_nowait((address, answer)), max_version
            )

        while len(failures) < len(candidates):
            if unasked:
                ask(unasked.pop())
            with suppress(TimeoutError):
                async with asyncio.timeout(_HEAD_START if unasked else None):
                    address, answer = await answers.get()
                if isinstance(answer, MetadataResponse) and not answer.brokers:
                    answer = KafkaError("Unreachable", f"{address}: it knows of no broker yet")
                if not isinstance(answer, KafkaError):
                    self._last_answered = address
                    return answer
                # An old address may now be a stranger's, with a certificate of its own.
                if not answer.retriable and answer.name != "TlsFailed":
                    raise KafkaError(*answer.args)
                failures[address] = answer
        causes = "; ".join(str(failures[address]) for address in candidates)
        is_tls = any(failure.name == "TlsFailed" for failure in failures.values())
        raise KafkaError("TlsFailed" if is_tls else "Unreachable", f"no broker answers: {causes}")

    def _start_refresher(self) -> None:
        if self._refresher is None and not self._is_closed:
            self._refresher = asyncio.create_task(self._keep_fresh())

    async def _keep_fresh(self) -> None:
        streak = 0
        while True:
            streak = streak + 1 if self._is_stale.is_set() else 0
            with suppress(TimeoutError):
                async with asyncio.timeout(METADATA_MAX_AGE):
                    await self._is_stale.wait()
            self._is_stale.clear()
            try:
                await self.refresh(sorted(self.watched))
            except KafkaError as error:
                log.debug("cannot refresh metadata: %s", error)
                if error.retriable:
                    self._is_stale.set()
            # Trouble that lasts is asked about less often.
            await asyncio.sleep(min(BACKOFF * (1 + streak / 10), 1.0))


def _is_spent(connection: Connection) -> bool:
    """Whether a new one should take its place."""
    if (error := connection.error) is None:
        return False
    age = asyncio.get_running_loop().time() - connection.closed_at
    return error.retriable or error.name == "Closed" or age > _REFUSAL_STANDS


async def stop(task: "asyncio.Task[None] | None") -> None:
    if task is not None:
        task.cancel()
        await asyncio.wait([task])
