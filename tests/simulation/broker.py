"""One machine: the real agent, shards and storage, on the simulator's clock, disk and network."""

import logging
import sys
from functools import partial

from streamcluster_broker.control.agent import Agent
from streamcluster_broker.control.health import is_formed
from streamcluster_broker.metadata.state import Broker, broker_of, node_id, shard_of
from streamcluster_broker.shard import Shard
from streamcluster_broker.storage.manager import LogManager
from tests.simulation.disk import Disk
from tests.simulation.scheduler import Process, ProcessExit
from tests.simulation.store import StoreClient

logger = logging.getLogger(__name__)

REDIAL_SECONDS = 0.2


def _fail_the_run(_message: str) -> None:
    """A real broker logs the exception and goes on."""
    raise sys.exception()


class Machine:
    """Implements `PeerNetwork` for its agent."""

    def __init__(self, cluster, broker_id: int, shards: int) -> None:
        self._cluster = cluster
        self._network = cluster.network
        self._arrivals: dict[int, float] = {}
        self._reached: dict[int, Agent] = {}
        self._seeds = 0
        self._peers: set[int] = set()
        self.id = broker_id
        self.shard_count = shards
        self.disk = Disk(cluster.chance)
        self.processes: list[Process] = []
        self.agent: Agent | None = None
        self.has_power = True
        # Why each run that ended by itself did so; None for a clean stop.
        self.exits: list[str | None] = []

    def start(self) -> None:
        assert self.agent is None
        cluster = self._cluster
        self.has_power = True
        self.processes = [Process(cluster.scheduler, self.id) for _ in range(self.shard_count)]
        first = self.processes[0]
        for number, process in enumerate(self.processes):
            logs = LogManager(
                self.disk,
                process,
                "logs",
                max_open_files=cluster.chance.choice([2, 100]),
                retention_check_interval=1.0,
                cleaner_backoff=cluster.config.log_cleaner_backoff_ms / 1000,
                on_failure=lambda _, error: self._exit(f"a log failed: {error}"),
            )
            to_agent = _between(process, first, partial(self._to_agent, number))
            node = node_id(self.id, number)
            process.shard = Shard(
                process,
                cluster.config,
                node,
                logs,
                to_agent,
                self._state_applied,
                self._exit,
                authorization=cluster.authorization,
            )
            process.shard.calls.report_error = _fail_the_run
        me = Broker(
            id=self.id,
            incarnation=0,
            disk_id=self.disk.disk_id,
            shards=self.shard_count,
            rack=None,
            host="broker",
            port=9092,
            peer_host="broker",
            peer_port=9192,
            metrics_port=9293,
        )
        shards = [_between(first, process, process.shard.from_agent) for process in self.processes]
        store, founders = StoreClient(cluster.store, self.id), len(cluster.machines)
        self.agent = Agent(
            first, cluster.config, me, founders, store, self.disk, self, shards, self._exit
        )
        self._reached, self._seeds, self._peers = {}, founders, set()
        first.call_soon(self.agent.start)
        first.call_soon(self._keep_dialling)

    def kill(self, *, silently: bool = False) -> None:
        for process in self.processes:
            process.alive = False
        self.agent, self.processes = None, []
        self._network.drop_ends_of(self.id, silently=silently)
        for machine in self._cluster.machines:
            if machine.agent and not silently:
                machine.processes[0].call_later(0.01, machine._dial_peers)

    def cut_power(self, *, keep_nothing_unflushed: bool = False) -> None:
        self.kill(silently=True)
        self.has_power = False
        self.disk.lose_power(keep_nothing_unflushed)

    def wipe(self) -> None:
        self.kill()
        self.disk = Disk(self._cluster.chance)

    def terminate(self) -> None:
        self.processes[0].call_soon(self.agent.stop)

    def pause(self) -> None:
        for process in self.processes:
            process.pause()

    def resume(self) -> None:
        for process in self.processes:
            process.resume()

    def process_of(self, node: int) -> Process | None:
        return self.processes[shard_of(node)] if shard_of(node) < len(self.processes) else None

    def replicas(self) -> list:
        return [r for process in self.processes for r in process.shard.replicas.replicas.values()]

    def track(self, state) -> None:
        self._peers = set(state.brokers).union(() if is_formed(state) else range(self._seeds))
        self._reached = {peer: each for peer, each in self._reached.items() if peer in self._peers}

    def connected(self) -> list[int]:
        return list(self._reached)

    def send(self, broker: int, message) -> None:
        target = self._cluster.machines[broker]
        agent = self._reached.get(broker)
        if agent and agent is target.agent and self._network.passes(self.id, broker):
            sent = self._cluster.scheduler.now + self._network.latency(self.id, broker)
            at = self._arrivals[broker] = max(sent, self._arrivals.get(broker, 0))
            target.processes[0].call_at(at, partial(agent.from_peer, self.id, message))

    def _to_agent(self, shard: int, message) -> None:
        self.agent.from_shard(shard, message)

    def _exit(self, reason: str | None) -> None:
        logger.debug("EXIT %d: %s", self.id, reason)
        self.exits.append(reason)
        self.kill()
        raise ProcessExit

    def _state_applied(self, _state) -> None:
        self.processes[0].call_later(0.002, self._dial_shards)

    def _keep_dialling(self) -> None:
        self.processes[0].call_later(REDIAL_SECONDS, self._keep_dialling)
        self._dial_peers()
        self._dial_shards()

    def _can_dial(self, other: "Machine") -> bool:
        passes = self._network.passes
        return other.has_power and passes(self.id, other.id) and passes(other.id, self.id)

    def _dial_peers(self) -> None:
        for other in self._cluster.machines:
            is_connected = other.agent and self._reached.get(other.id) is other.agent
            is_peer = other is not self and other.id in self._peers
            if not is_peer or is_connected or not self._can_dial(other):
                continue
            if other.agent is None:
                self._reached.pop(other.id, None)
                self.agent.peer_refused(other.id)
            elif other.processes[0].held is None:
                self._reached[other.id] = other.agent
                self.agent.peer_connected(other.id)

    def _dial_shards(self) -> None:
        for near in self.processes:
            replicas = near.shard.replicas
            for wanted in replicas.links_to_dial():
                if wanted.target in replicas.links:
                    continue
                other = self._cluster.machines[broker_of(wanted.target)]
                far = other.process_of(wanted.target)
                awake = far and far.held is None and near.held is None
                if awake and self._can_dial(other) and far.shard.replicas.wants_link(wanted):
                    ours, theirs = self._network.connect(near, far)
                    theirs.session = far.shard.replicas.add_link(
                        theirs, wanted.source, wanted.source_incarnation
                    )
                    ours.session = replicas.add_link(ours, wanted.target, wanted.target_incarnation)
                    if not replicas.is_current(wanted.target, wanted.target_incarnation):
                        ours.close()


def _between(sender: Process, receiver: Process, handle):
    """Within one process a message is a call; between two it is an event."""
    if sender is receiver:
        return handle
    return lambda message: receiver.call_later(0.0002, partial(handle, message))
