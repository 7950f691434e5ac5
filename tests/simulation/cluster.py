"""A simulated cluster, and the moves that a scenario or a random run can make on it."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress

from streamcluster_broker.config.broker import parse_broker_config
from streamcluster_broker.control.messages import ShardChange
from streamcluster_broker.metadata.intent import SetIntent
from streamcluster_broker.metadata.rebalancing import is_balanced
from streamcluster_broker.metadata.state import Partition, broker_of
from streamcluster_broker.metadata.topic_changes import CreateTopic
from streamcluster_broker.status import Intent
from streamcluster_broker.storage.layout import data_path, folder_name
from tests.simulation.broker import Machine
from tests.simulation.clients import Consumer, Producer
from tests.simulation.invariants import Invariants, require, stored_bytes
from tests.simulation.network import Network
from tests.simulation.scheduler import Scheduler
from tests.simulation.store import SharedStore

CONFIG = {
    "broker.session.timeout.ms": 1000,
    "replica.lag.time.max.ms": 3000,
    "log.cleaner.backoff.ms": 1000,
}
PATIENCE_SECONDS = 60


class SimulatedCluster:
    # For the brokers that start from now on.
    authorization = "none"

    def __init__(self, seed: int = 0, brokers: int = 3, shards: int = 1, config=None) -> None:
        self.seed = seed
        self.scheduler = Scheduler(seed)
        self.chance = self.scheduler.chance
        self.counts: Counter[str] = Counter()
        self.config = parse_broker_config(CONFIG | (config or {}), brokers)
        self.network = Network(self.scheduler)
        self.store = SharedStore(self.scheduler, self.counts)
        self.machines = [Machine(self, broker, shards) for broker in range(brokers)]
        self.invariants = Invariants(self)
        self.scheduler.after_step = self.invariants.after_step
        # Far from those that brokers give out.
        self.producer_ids = itertools.count(1 << 60)
        self.producers: list[Producer] = []
        self.consumers: list[Consumer] = []
        # While a scenario has tampered with the register, it says nothing true of the replicas.
        self.register_is_forged = False
        # By broker and folder: how the file begins in which a bit was flipped, to just past it.
        self._flipped: dict[tuple[int, str], bytes] = {}

    def run(self, seconds: float) -> None:
        self.scheduler.run(seconds)

    def run_until(self, condition: Callable[[], object], what: str) -> None:
        """Stops at the very step that makes it true."""
        met = condition() or self.scheduler.run(PATIENCE_SECONDS, condition)
        require(met, f"waited in vain for {what}: {self.store.state.topics}")

    def settle(self, condition: Callable[[], object], what: str) -> None:
        """For a condition that is too dear to test after every step."""
        deadline = self.scheduler.now + PATIENCE_SECONDS
        while not condition():
            require(self.scheduler.now < deadline, f"waited in vain for {what}: {self.store.state}")
            self.run(0.1)

    def start(self) -> "SimulatedCluster":
        for machine in self.machines:
            if not machine.agent:
                machine.start()
        self.settle(self._all_are_ready, "every broker to be ready")
        return self

    def add_machine(self) -> Machine:
        """With an empty disk. It is no seed of the brokers that are running."""
        self.machines.append(Machine(self, len(self.machines), self.machines[0].shard_count))
        return self.machines[-1]

    def wish(self, brokers: int) -> SetIntent:
        return SetIntent(Intent(brokers=brokers))

    def folders(self, broker: int) -> set[str]:
        return set(self.machines[broker].disk.list_folder("logs"))

    def commit(self, change, broker: int = 0):
        outcomes = []
        machine = self.machines[broker]
        if isinstance(change, ShardChange):
            machine.processes[0].shard.propose(change, outcomes.append)
        else:
            machine.agent.register.propose(change, outcomes.append)
        self.run_until(lambda: outcomes, f"an answer to {change}")
        return outcomes[0]

    def create_topic(self, name: str, config=None, **layout) -> None:
        change = CreateTopic(
            name=name,
            topic_id=self.chance.randbytes(16),
            config={key: str(value) for key, value in (config or {}).items()},
            default_min_isr=2,
            **{"replication_factor": 3, **layout},
        )
        outcome = self.commit(change)
        assert not outcome.error, outcome.message

    def producer(self, topic: str, index: int = 0, **options) -> Producer:
        self.producers.append(Producer(self, topic, index, **options))
        return self.producers[-1]

    def consumer(self, topic: str, index: int = 0) -> Consumer:
        self.consumers.append(Consumer(self, topic, index))
        return self.consumers[-1]

    def partition(self, topic: str, index: int = 0) -> Partition:
        return self.store.state.topics[topic].partitions[index]

    def is_compacted(self, topic: str) -> bool:
        return "compact" in self.store.state.topics[topic].config.get("cleanup.policy", "")

    def replica(self, name: str, index: int, node: int):
        process = self.machines[broker_of(node)].process_of(node)
        topic = process and process.shard.state.topics.get(name)
        return process.shard.replicas.replicas.get((topic.id, index)) if topic else None

    def cut(self, side: Iterable[int], other_side: Iterable[int], both_ways: bool = True) -> None:
        for pair in itertools.product(side, other_side):
            self.network.cuts.update([pair, pair[::-1]] if both_ways else [pair])

    def heal(self) -> None:
        self.network.cuts.clear()
        self.network.delays.clear()
        self.store.unreachable_from.clear()
        self.store.timeout_rate = 0
        for machine in self.machines:
            machine.disk.is_full = machine.disk.fails_next_flush = False
            machine.resume()

    def recover(self) -> None:
        """End every fault, and require the cluster to mend itself with nothing lost."""
        self.heal()
        for client in (*self.producers, *self.consumers):
            client.pinned_to = None
        self.settle(self.has_recovered, "the cluster to recover")
        for producer in self.producers:
            producer.send()
        self.settle(self.has_recovered, "writes to resume")
        for topic in self.store.state.topics.values():
            for index in range(len(topic.partitions)):
                if not self.is_compacted(topic.name):
                    self._check_logs(topic, index)
        self.settle(self._holds_no_removed_log, "the logs of removed replicas to go")

    def is_whole(self, broker: int) -> bool:
        """It runs, and has been in sync everywhere since it started."""
        machine = self.machines[broker]
        registered = machine.agent and machine.processes[0].shard.state.revision
        return (
            bool(registered)
            and self._is_mended(machine)
            and all(
                node in partition.isr and len(partition.isr) > 1
                for topic in self.store.state.topics.values()
                for partition in topic.partitions
                for node in partition.replicas
                if broker_of(node) == broker
            )
        )

    def damage(self, replica, *, cut: bool) -> bool:
        """Stop the replica's broker, and harm something committed in its log, if there is any."""
        log, machine = replica.log, self.machines[broker_of(replica.host.node_id)]
        segments = [s for s in log.segments if s.size and s.end_offset <= log.high_watermark]
        if not segments or log.truncations:
            return False
        segment = self.chance.choice(segments)
        machine.kill()
        path, position = data_path(log.folder, segment), self.chance.randrange(segment.size)
        machine.disk.damage(path, position, cut=cut)
        flipped = b"" if cut else bytes(machine.disk.find(path).data[: position + 1])
        self._flipped[machine.id, log.folder] = flipped
        return True

    def _holds_no_removed_log(self) -> bool:
        assigned = {
            (broker_of(node), folder_name(topic.id, index))
            for topic in self.store.state.topics.values()
            for index, partition in enumerate(topic.partitions)
            for node in partition.replicas
        }
        found = {(m.id, folder) for m in self.machines for folder in self.folders(m.id)}
        return found <= assigned

    def _is_mended(self, machine: Machine) -> bool:
        machine.disk.damaged &= {f"logs/{folder}" for folder in self.folders(machine.id)}
        for replica in machine.replicas():
            log, committed = replica.log, self.invariants.committed[replica.topic.id, replica.index]
            if log and log.folder in machine.disk.damaged and not log.truncations:
                with suppress(FileNotFoundError):
                    if log.config.compact:
                        is_held = not self._shows_damage(machine, log)
                    else:
                        is_held = committed.is_held_by(machine.disk, log)
                    if log.damaged_at is None and is_held:
                        machine.disk.damaged.remove(log.folder)
        return not machine.disk.damaged

    def _shows_damage(self, machine: Machine, log) -> bool:
        """For a compacted log, of which there is no telling what it should hold."""
        flipped = self._flipped[machine.id, log.folder]
        for segment in log.segments:
            data = machine.disk.find(data_path(log.folder, segment)).data if segment.size else b""
            if len(data) < segment.size or (flipped and data.startswith(flipped)):
                return True
        return False

    def _scrub(self, machine: Machine) -> None:
        """Stands in for the days that the background scrub may take to come round."""
        for replica in machine.replicas():
            if (log := replica.log) and log.folder in machine.disk.damaged:
                for segment in log.segments:
                    log.verify(segment.base_offset, segment.size)

    def _all_are_ready(self) -> bool:
        return all(machine.agent and not machine.agent.why_not_ready() for machine in self.machines)

    def has_recovered(self) -> bool:
        for machine in self.machines:
            if not machine.agent:
                machine.start()
            self._scrub(machine)
        if not all(map(self._is_mended, self.machines)):
            return False
        if not self._all_are_ready() or any(client.unacknowledged for client in self.producers):
            return False
        if not is_balanced(self.store.state):
            return False
        for topic in self.store.state.topics.values():
            for index, partition in enumerate(topic.partitions):
                replicas = [self.replica(topic.name, index, node) for node in partition.replicas]
                if partition.isr != partition.replicas or not all(r and r.log for r in replicas):
                    return False
                ends = {end for r in replicas for end in (r.log.end_offset, r.log.high_watermark)}
                if len(ends) > 1:
                    return False
        return self.invariants.may_lose or all(
            client.position == len(client.committed.values) for client in self.consumers
        )

    def _check_logs(self, topic, index: int) -> None:
        where = f"{topic.name}-{index}"
        logs = sorted(
            (
                stored_bytes(
                    self.machines[broker_of(node)].disk, self.replica(topic.name, index, node).log
                )
                for node in topic.partitions[index].replicas
            ),
            key=len,
        )
        # Retention may have taken more from the start of one log than of another.
        require(all(logs[-1].endswith(log) for log in logs), f"the replicas of {where} differ")
        if not self.invariants.may_lose:
            values = self.invariants.committed[topic.id, index].values
            require(len(set(values)) == len(values), f"{where} holds a record twice")
