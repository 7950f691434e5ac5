"""What a shard's native sessions share, and the opening of one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from streamcluster_broker.native.session import NativeSession
from streamcluster_wire import native
from streamcluster_wire.acl_codes import Operation, Resource
from streamcluster_wire.errors import MalformedError

if TYPE_CHECKING:
    from streamcluster_broker.acl.authorizer import Authorizer
    from streamcluster_broker.api.connection import Connection
    from streamcluster_broker.api.dispatch import Dispatcher
    from streamcluster_broker.replication.manager import ReplicaManager

MAX_SHARD_STREAMS = 200_000


class NativeApi:
    def __init__(
        self, replicas: ReplicaManager, dispatcher: Dispatcher, authorizer: Authorizer | None
    ) -> None:
        self._authorizer = authorizer
        self._reviewed_version = 0
        self.replicas = replicas
        self.runtime = replicas.runtime
        self.config = replicas.config
        self.traffic = dispatcher.traffic
        self.throttler = dispatcher.throttler
        self.turns = dispatcher.turns
        self.sessions: dict[NativeSession, None] = {}
        self.streams = 0

    def open(self, connection: Connection, version: int, client_id: str) -> NativeSession:
        if version != native.VERSION:
            raise MalformedError(f"version {version} of the native protocol is not supported")
        session = NativeSession(self, connection, client_id)
        self.sessions[session] = None
        replicas, path = self.replicas, connection.arrival.socket_path
        opened = native.Opened(version, replicas.node_id, replicas.state.cluster_id, path)
        session.write(native.opened_frame(opened))
        return session

    def is_full(self) -> bool:
        return self.streams >= MAX_SHARD_STREAMS

    def may(self, connection: Connection, writes: bool, topic: str) -> bool:
        if self._authorizer is None:
            return True
        rights = self._authorizer.rights_of(connection.principal, connection.host)
        operation = Operation.WRITE if writes else Operation.READ
        return not rights.refusal(operation, Resource.TOPIC, topic)

    def review(self) -> None:
        if self._authorizer and self._authorizer.version != self._reviewed_version:
            self._reviewed_version = self._authorizer.version
            for session in self.sessions:
                session.review()
