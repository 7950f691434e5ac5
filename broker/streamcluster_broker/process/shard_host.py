"""Gives a shard its sockets, its disk and its clock."""

import logging
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass

from msgspec.structs import replace

from streamcluster_broker.api.arrival import Arrival
from streamcluster_broker.complaints import Complaints
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.control.messages import FromShard, Report
from streamcluster_broker.metadata.state import ClusterState, node_id
from streamcluster_broker.net.budgets import InputBudget, OutputBudget
from streamcluster_broker.net.certificates import ServerCertificate
from streamcluster_broker.net.client_channel import ClientChannel, Limits
from streamcluster_broker.net.client_port import ClientPort
from streamcluster_broker.net.greetings import Greetings
from streamcluster_broker.net.handshake import Credentials
from streamcluster_broker.net.listener import Listener
from streamcluster_broker.net.peers import ControlLinks, DataLinks, PeerPort
from streamcluster_broker.net.reach import Reach
from streamcluster_broker.process.lifetime import leave
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.settings import BrokerSettings, TlsSettings
from streamcluster_broker.shard import Shard
from streamcluster_broker.storage.files import OsFileSystem
from streamcluster_broker.storage.folder import DataFolder
from streamcluster_broker.storage.log import Log
from streamcluster_broker.storage.manager import LogManager

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 1.0
# Descriptors kept for peers, the store and the like. Logs get a third of the rest.
RESERVED_FILES = 128
MAX_TLS_HANDSHAKES = 1024


@dataclass(frozen=True)
class Plan:
    """What every shard of a broker starts from."""

    settings: BrokerSettings
    config: BrokerConfig
    key: bytes
    files: OsFileSystem
    folder: DataFolder
    open_file_limit: int
    certificates: dict[TlsSettings, ServerCertificate]

    def certificate(self, tls: TlsSettings | None) -> ServerCertificate | None:
        return self.certificates[tls] if tls else None

    @property
    def credentials(self) -> Credentials:
        return Credentials(self.key, self.certificate(self.settings.tls))


@dataclass(frozen=True)
class ShardSockets:
    # One for each listener, in their order.
    clients: list[socket.socket]
    # The Unix sockets, by the listener's name.
    local: dict[str, socket.socket]
    peers: socket.socket

    def close(self) -> None:
        for bound in (*self.clients, *self.local.values(), self.peers):
            bound.close()


class ShardHost:
    def __init__(
        self,
        runtime: Runtime,
        plan: Plan,
        number: int,
        sockets: ShardSockets,
        to_agent: Callable[[FromShard], None],
        control: ControlLinks | None = None,
    ) -> None:
        config = plan.config
        spare_files = max(plan.open_file_limit - RESERVED_FILES, 48)
        self._runtime = runtime
        self._to_agent = to_agent
        self._room_for_connections = spare_files * 2 // 3
        self._channels: list[ClientChannel] = []
        buffered = max(config.queued_max_request_bytes, config.socket_request_max_bytes * 5 // 4)
        self._limits = Limits(
            InputBudget(runtime, buffered),
            OutputBudget(buffered // 2, spare_files // 4, self._set_crowded),
            receive_seconds=config.request_receive_timeout_ms / 1000,
            idle_seconds=config.connections_max_idle_ms / 1000,
            records_written=lambda: self.shard.dispatcher.traffic.records_in,
        )
        self._complain = Complaints(runtime, logger, logging.WARNING)
        logs = LogManager(
            plan.files,
            runtime,
            plan.folder.logs_path,
            max_open_files=spare_files // 3,
            min_free_bytes=config.log_dir_min_free_bytes,
            paced_writeback=config.log_paced_writeback,
            retention_check_interval=config.log_retention_check_interval_ms / 1000,
            cleaner_backoff=config.log_cleaner_backoff_ms / 1000,
            cleaner_memory=config.log_cleaner_dedupe_buffer_size,
            on_failure=_log_failed,
        )
        node = node_id(plan.settings.broker_id, number)
        self.shard = Shard(
            runtime,
            config,
            node,
            logs,
            self._report,
            self._track,
            leave,
            authorization=plan.settings.authorization,
            super_users=plan.settings.super_users,
            cluster_key=plan.key,
        )
        authenticator = self.shard.dispatcher.authenticator
        authenticator.room = self._room_for_connections
        self._links = DataLinks(runtime, self.shard.replicas, plan.credentials)
        self._reach = Reach(plan.settings.broker_id, self.shard.replicas.unreached)
        peer_port = PeerPort(runtime, plan.credentials, self._links, control)
        Listener(sockets.peers, peer_port.admit)
        greetings = Greetings(min(MAX_TLS_HANDSHAKES, self._room_for_connections // 2))
        for listener, bound in zip(plan.settings.client_listeners(), sockets.clients, strict=True):
            certificate = plan.certificate(listener.tls)
            local = sockets.local.get(listener.name)
            if plan.settings.socket_dir and local is None:
                logger.warning("socketDir is too long for a Unix socket; going on without one")
            port = ClientPort(
                runtime,
                listener,
                certificate,
                greetings,
                self._admit_client,
                authenticator.note_bad_certificate,
                local.getsockname() if local else "",
            )
            for each in filter(None, (bound, local)):
                Listener(each, port.admit)
        for certificate in plan.certificates.values():
            certificate.watch(runtime)
        self._sweep()

    def _report(self, message: FromShard) -> None:
        if isinstance(message, Report):
            message = replace(message, stats=replace(message.stats, pid=os.getpid()))
        self._to_agent(message)

    def _track(self, state: ClusterState) -> None:
        self._links.track(state)
        self._reach.track(state)
        self._limits.receive_seconds = self.shard.config.request_receive_timeout_ms / 1000
        self._limits.idle_seconds = self.shard.config.connections_max_idle_ms / 1000

    def _admit_client(self, connection: socket.socket, host: str, arrival: Arrival) -> None:
        dispatcher = self.shard.dispatcher
        open_now = len(dispatcher.connections)
        if open_now >= min(self.shard.config.max_connections, self._room_for_connections):
            self._complain(f"refusing {host}: {open_now} connections are open")
            connection.close()
            return
        channel = ClientChannel(self._runtime, connection, self._limits)
        channel.serve(dispatcher.connect(channel, host, channel.offer_again, arrival))
        self._channels.append(channel)

    def _set_crowded(self, is_crowded: bool) -> None:
        self.shard.dispatcher.traffic.is_crowded = is_crowded

    def _sweep(self) -> None:
        self._runtime.call_later(SWEEP_SECONDS, self._sweep)
        now = self._runtime.now()
        self._channels = [channel for channel in self._channels if channel.is_open]
        for channel in self._channels:
            channel.shrink_if_idle()
            channel.check(now)


def _log_failed(_log: Log, error: Exception) -> None:
    """After a failed flush the page cache no longer says what the disk holds."""
    leave(f"a log cannot be flushed: {error}")
