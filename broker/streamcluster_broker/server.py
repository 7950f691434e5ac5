"""Starts a broker: takes its ports and its data folder, then forks a process for each shard.

All that can be wrong with the surroundings is found before the fork, so it is reported once.
"""

import asyncio
import logging
import os
import signal
import socket
from functools import partial
from pathlib import Path
from typing import NoReturn

from streamcluster_broker.config.broker import parse_broker_config
from streamcluster_broker.config.file import read_key
from streamcluster_broker.control.agent import Agent
from streamcluster_broker.control.messages import FromShard, ToShard
from streamcluster_broker.errors import StartupError
from streamcluster_broker.metadata.encoding import UnreadableStateError, decode_state
from streamcluster_broker.metadata.state import Advertised, Broker, node_id
from streamcluster_broker.net.certificates import ServerCertificate
from streamcluster_broker.net.channel import Channel
from streamcluster_broker.net.frames import MessageSession
from streamcluster_broker.net.listener import bind, bind_path
from streamcluster_broker.net.loop import LoopRuntime
from streamcluster_broker.net.peers import ControlLinks
from streamcluster_broker.observe.host import pin_shard
from streamcluster_broker.observe.logs import configure_logging
from streamcluster_broker.observe.web import start_web
from streamcluster_broker.process.lifetime import (
    die_with_parent,
    leave,
    raise_open_file_limit,
    run_forever,
)
from streamcluster_broker.process.monitor import Monitor
from streamcluster_broker.process.shard_host import Plan, ShardHost, ShardSockets
from streamcluster_broker.settings import BrokerSettings, ListenerSettings
from streamcluster_broker.storage.files import OsFileSystem
from streamcluster_broker.storage.folder import DataFolder
from streamcluster_broker.store.base import Store
from streamcluster_broker.store.connect import open_store

logger = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def run(settings: BrokerSettings) -> NoReturn:
    """Serve until a signal or a failure ends the process. Raises only `StartupError`."""
    plan = _make_plan(settings)
    host = settings.listen_host
    sockets = [
        ShardSockets(
            [
                bind(each.listen_host or host, each.port + shard, "clients")
                for each in settings.client_listeners()
            ],
            _bind_paths(settings, shard),
            bind(host, settings.peer_port + shard, "peers"),
        )
        for shard in range(settings.shards)
    ]
    web = bind(host, settings.metrics_port, "metrics"), bind(host, settings.admin_port, "admin")
    store = open_store(settings)

    links: list[socket.socket] = []
    for shard in range(1, settings.shards):
        ours, theirs = socket.socketpair()
        links.append(ours)
        if not os.fork():
            for unused in (*links, *web):
                unused.close()
            for others in (*sockets[:shard], *sockets[shard + 1 :]):
                others.close()
            _become_shard(plan, shard, sockets[shard], theirs)
        theirs.close()
        sockets[shard].close()
    _settle_in(settings, 0)
    run_forever(_start_first_shard(plan, store, sockets[0], links, web))


def _make_plan(settings: BrokerSettings) -> Plan:
    config = parse_broker_config(settings.config, len(settings.seeds))
    key, files = read_key(settings.key_file), OsFileSystem()
    used = {settings.tls, *(listener.tls for listener in settings.listeners)}
    certificates = {tls: ServerCertificate(tls) for tls in used if tls}
    folder = DataFolder.open(files, settings.data_dir, LoopRuntime())
    folder.claim(settings.broker_id)
    try:
        decode_state(folder.load_metadata() or b"")
    except UnreadableStateError as error:
        raise StartupError(f"cannot read the metadata in {settings.data_dir}: {error}") from error
    return Plan(settings, config, key, files, folder, raise_open_file_limit(), certificates)


def _bind_paths(settings: BrokerSettings, shard: int) -> dict[str, socket.socket]:
    folder, node = settings.socket_dir, node_id(settings.broker_id, shard)
    return {
        each.name: bound
        for each in settings.client_listeners()
        if folder and (bound := bind_path(Path(folder, f"{each.name}-{node}.sock")))
    }


def _settle_in(settings: BrokerSettings, shard: int) -> None:
    pin_shard(shard, settings.shards)
    configure_logging(settings.log_level, settings.broker_id, shard)


def _become_shard(plan: Plan, shard: int, sockets: ShardSockets, link: socket.socket) -> NoReturn:
    async def start() -> ShardHost:
        runtime = LoopRuntime()
        channel = Channel(runtime, link)
        session = MessageSession(
            channel, ToShard, lambda message: host.shard.from_agent(message), partial(leave, None)
        )
        host = ShardHost(runtime, plan, shard, sockets, session.send)
        channel.attach(session)
        return host

    die_with_parent()
    # Ctrl-C reaches the whole process group, but the first shard leads the stop.
    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, signal.SIG_IGN)
    _settle_in(plan.settings, shard)
    run_forever(start())


async def _start_first_shard(
    plan: Plan,
    store: Store,
    sockets: ShardSockets,
    links: list[socket.socket],
    web_sockets: tuple[socket.socket, socket.socket],
) -> object:
    settings, runtime = plan.settings, LoopRuntime()

    def to_agent(shard: int, message: FromShard) -> None:
        agent.from_shard(shard, message)

    control = ControlLinks(runtime, settings.broker_id, settings.seeds, plan.credentials)
    host = ShardHost(runtime, plan, 0, sockets, partial(to_agent, 0), control)
    shards = [host.shard.from_agent]
    for shard, link in enumerate(links, start=1):
        channel = Channel(runtime, link)
        on_close = partial(leave, f"shard {shard} has died")
        session = MessageSession(channel, FromShard, partial(to_agent, shard), on_close)
        channel.attach(session)
        shards.append(session.send)

    me, founders = _describe(plan), len(settings.seeds)
    agent = Agent(runtime, plan.config, me, founders, store, plan.folder, control, shards, leave)
    control.events = agent
    for stop_signal in STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(stop_signal, agent.stop)
    logger.info("starting", extra={"port": me.port, "shards": settings.shards})
    if missing := plan.files.missing_features():
        logger.warning("running without %s, which this system lacks", ", ".join(missing))
    agent.start()
    monitor = Monitor(settings, plan.config, agent)
    return await start_web(settings, plan.key, monitor, *web_sockets, plan.credentials.certificate)


def _advertised(settings: BrokerSettings, listener: ListenerSettings) -> Advertised:
    host = listener.advertised_host or settings.advertised_host
    return Advertised(
        host="" if listener.await_addresses else host,
        port=listener.advertised_port or listener.port,
        protocol=listener.protocol,
    )


def _describe(plan: Plan) -> Broker:
    settings, listeners = plan.settings, plan.settings.client_listeners()
    return Broker(
        id=settings.broker_id,
        incarnation=0,
        disk_id=plan.folder.disk_id,
        shards=settings.shards,
        rack=settings.rack,
        host=settings.advertised_host,
        port=listeners[0].port,
        listeners={each.name: _advertised(settings, each) for each in settings.listeners},
        peer_host=settings.peer_host,
        peer_port=settings.peer_port,
        metrics_port=settings.metrics_port,
    )
