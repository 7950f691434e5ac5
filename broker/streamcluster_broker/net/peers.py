"""A broker's connections to other brokers.

Heartbeats have connections of their own, so that they never queue behind records. Each broker dials
every other and only sends, so one that returns at a new address can tell the others so. Two shards
share one connection for replication, which the lower node id dials.
"""

import logging
import socket
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from streamcluster_broker.complaints import Complaints
from streamcluster_broker.config.file import split_address
from streamcluster_broker.control.health import is_formed
from streamcluster_broker.control.messages import PeerMessage
from streamcluster_broker.metadata.state import ClusterState, broker_of, shard_of
from streamcluster_broker.net.channel import Channel
from streamcluster_broker.net.dialler import Dialler, Target
from streamcluster_broker.net.frames import MessageSession
from streamcluster_broker.net.greetings import Greetings
from streamcluster_broker.net.handshake import Credentials, HandshakeError, accept
from streamcluster_broker.net.stream import Hello
from streamcluster_broker.replication.manager import ReplicaManager
from streamcluster_broker.runtime import Runtime

logger = logging.getLogger(__name__)

MAX_HANDSHAKES = 256


class ControlEvents(Protocol):
    def from_peer(self, sender: int, message: PeerMessage) -> None: ...

    def peer_connected(self, broker: int) -> None: ...

    def peer_refused(self, broker: int) -> None: ...


class ControlLinks:
    """Implements `PeerNetwork`."""

    def __init__(
        self, runtime: Runtime, me: int, seeds: Sequence[str], credentials: Credentials
    ) -> None:
        self._runtime = runtime
        self._me = me
        self._seeds = seeds
        self._dialler = Dialler(
            credentials, self._dialled, lambda broker: self.events.peer_refused(broker)
        )
        self._outgoing: dict[int, MessageSession] = {}
        self._versions: dict[int, int] = {}
        self._incoming: dict[int, Channel] = {}
        self.events: ControlEvents

    def track(self, state: ClusterState) -> None:
        targets = {}
        for number, address in enumerate(self._seeds):
            targets[number] = Target(*split_address(address), Hello(self._me, number), 0)
        if is_formed(state):
            targets = {number: targets[number] for number in targets if number in state.brokers}
        for broker in state.brokers.values():
            hello = Hello(self._me, broker.id)
            seed = targets[broker.id][:2] if broker.id in targets else None
            targets[broker.id] = Target(
                broker.peer_host, broker.peer_port, hello, broker.incarnation, seed
            )
        targets.pop(self._me, None)
        self._dialler.keep(targets.values())

    def connected(self) -> list[int]:
        return list(self._outgoing)

    def send(self, broker: int, message: PeerMessage) -> None:
        if (session := self._outgoing.get(broker)) and message.since <= self._versions[broker]:
            session.send(message)

    def is_wanted(self, hello: Hello) -> bool:
        return hello.target == self._me

    def accepted(self, hello: Hello, connection: socket.socket, _version: int) -> None:
        if old := self._incoming.get(hello.source):
            old.close()
        channel = self._incoming[hello.source] = Channel(self._runtime, connection)
        deliver = partial(self.events.from_peer, hello.source)
        channel.attach(MessageSession(channel, PeerMessage, deliver, lambda: None))

    def _dialled(self, hello: Hello, connection: socket.socket, version: int) -> Channel:
        def forget() -> None:
            if self._outgoing.get(hello.target) is session:
                del self._outgoing[hello.target]

        channel = Channel(self._runtime, connection)
        session = MessageSession(channel, PeerMessage, lambda _: None, forget)
        self._outgoing[hello.target], self._versions[hello.target] = session, version
        channel.attach(session)
        self.events.peer_connected(hello.target)
        return channel


class DataLinks:
    def __init__(
        self, runtime: Runtime, replicas: ReplicaManager, credentials: Credentials
    ) -> None:
        self._runtime = runtime
        self._replicas = replicas
        self._dialler = Dialler(credentials, self._dialled)

    def track(self, state: ClusterState) -> None:
        targets = []
        for hello in self._replicas.links_to_dial():
            broker = state.brokers[broker_of(hello.target)]
            port = broker.peer_port + shard_of(hello.target)
            targets.append(Target(broker.peer_host, port, hello, broker.incarnation))
        self._dialler.keep(targets)

    def is_wanted(self, hello: Hello) -> bool:
        return self._replicas.wants_link(hello)

    def accepted(self, hello: Hello, connection: socket.socket, version: int) -> None:
        self._link(connection, hello.source, hello.source_incarnation, version)

    def _dialled(self, hello: Hello, connection: socket.socket, version: int) -> Channel:
        return self._link(connection, hello.target, hello.target_incarnation, version)

    def _link(
        self, connection: socket.socket, node: int, incarnation: int, version: int
    ) -> Channel:
        channel = Channel(self._runtime, connection)
        channel.attach(self._replicas.add_link(channel, node, incarnation, version))
        # The metadata may have moved on during the handshake.
        if not self._replicas.is_current(node, incarnation):
            channel.close()
        return channel


class PeerPort:
    """Admits holders of the cluster's key. Only the first shard has control links."""

    def __init__(
        self,
        runtime: Runtime,
        credentials: Credentials,
        data: DataLinks,
        control: ControlLinks | None,
    ) -> None:
        self._credentials = credentials
        self._data = data
        self._control = control
        self._complain = Complaints(runtime, logger, logging.WARNING)
        self._greetings = Greetings(MAX_HANDSHAKES)

    def admit(self, connection: socket.socket, host: str) -> None:
        self._greetings.start(connection, partial(self._shake_hands, connection, host))

    def _links_for(self, hello: Hello) -> DataLinks | ControlLinks:
        return self._control if self._control and not hello.cluster_id else self._data

    def _is_wanted(self, hello: Hello) -> bool:
        return self._links_for(hello).is_wanted(hello)

    async def _shake_hands(self, connection: socket.socket, host: str) -> None:
        try:
            agreed = await accept(connection, self._credentials, self._is_wanted)
        except HandshakeError as error:
            self._complain(f"refusing {host} on the peer port: {error}")
        except OSError as error:
            logger.debug("a handshake with %s failed: %r", host, error)
        else:
            if agreed:
                self._links_for(agreed[0]).accepted(*agreed)
