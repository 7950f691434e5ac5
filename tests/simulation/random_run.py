"""One seed's worth of random faults under load, then healing."""

import logging
import random
from collections import Counter
from typing import ClassVar
from unittest.mock import patch

from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage import outcomes, transactional_log
from streamcluster_broker.transactions import rules
from tests.simulation.cluster import SimulatedCluster
from tests.simulation.keyed_load import KeyedLoad
from tests.simulation.reshaper import Reshaper
from tests.simulation.transaction_load import TransactionLoad

logger = logging.getLogger(__name__)

TOPIC = "events"


class Nemesis:
    """Each fault is a method. Most undo themselves after a while."""

    WEIGHTS: ClassVar = Counter(
        kill=4,
        kill_all=1,
        terminate=2,
        change_shards=1,
        pause=3,
        hang_shard=1,
        cut_power=4,
        cut_all_power=1,
        wipe=2,
        isolate=3,
        cut_one_way=2,
        split=2,
        delay=3,
        reset_connection=3,
        congest=2,
        lose_store=2,
        time_out_swaps=2,
        stall_disk=2,
        fill_disk=1,
        fail_flush=1,
        flip_bit=2,
        cut_file=2,
        delete_register=1,
    )

    def __init__(self, cluster: SimulatedCluster, flushes: bool, reckless: bool) -> None:
        self._cluster = cluster
        self._chance = cluster.chance
        self._flushes = flushes
        self._reckless = reckless
        # Brokers that have lost data and have not yet got it back.
        self._harmed: set[int] = set()
        self.healed = False

    def strike(self) -> None:
        cluster = self._cluster
        self._harmed = {broker for broker in self._harmed if not cluster.is_whole(broker)}
        (kind,) = self._chance.choices(list(self.WEIGHTS), list(self.WEIGHTS.values()))
        topics = cluster.store.state.topics.values()
        leaders = [p.leader % 1000 for topic in topics for p in topic.partitions]
        running = [machine for machine in cluster.machines if machine.agent]
        # Leaders and brokers that are still mending are where the bugs are.
        likely = [m for m in running if m.id in leaders or m.id in self._harmed]
        victim = running and self._chance.choice(running + likely)
        if victim and getattr(self, kind)(victim) is not False:
            logger.debug("FAULT %s %d; cuts %s", kind, victim.id, sorted(cluster.network.cuts))
            cluster.counts[f"fault: {kind.replace('_', ' ')}"] += 1

    def _later(self, undo) -> None:
        seconds = self._chance.choice([0.05, 0.5, 1.5, 4]) * (0.2 + self._chance.random())
        self._cluster.network.wire.call_later(seconds, lambda: self.healed or undo())

    def _restart_later(self, machine) -> None:
        self._later(lambda: machine.agent or machine.start())

    def _may_harm(self, *machines) -> bool:
        harmed = self._harmed | {machine.id for machine in machines}
        if len(harmed) > 1:
            if not self._reckless:
                return False
            self._cluster.invariants.may_lose = True
        self._harmed = harmed
        return True

    def _others(self, machine) -> list[int]:
        return [other.id for other in self._cluster.machines if other is not machine]

    def _cut_for_a_while(self, side, other_side, both_ways=True) -> None:
        cuts = self._cluster.network.cuts
        before = set(cuts)
        self._cluster.cut(side, other_side, both_ways)
        added = cuts - before
        self._later(lambda: cuts.difference_update(added))

    def kill(self, machine) -> None:
        machine.kill()
        self._restart_later(machine)

    def kill_all(self, _machine) -> None:
        for machine in self._cluster.machines:
            self.kill(machine)

    def terminate(self, machine) -> None:
        machine.terminate()
        self._restart_later(machine)

    def change_shards(self, machine) -> None:
        machine.shard_count = 3 - machine.shard_count
        self._chance.choice([self.kill, self.terminate])(machine)

    def pause(self, machine) -> None:
        machine.pause()
        self._later(machine.resume)

    def hang_shard(self, machine) -> None:
        process = machine.processes[-1]
        process.pause()
        self._later(process.resume)

    def cut_power(self, *machines) -> bool:
        if not (self._flushes or self._may_harm(*machines)):
            return False
        for machine in machines:
            machine.cut_power()
            self._restart_later(machine)
        return True

    def cut_all_power(self, _machine) -> bool:
        return self.cut_power(*self._cluster.machines)

    def wipe(self, machine) -> bool:
        if not self._may_harm(machine):
            return False
        machine.wipe()
        self._restart_later(machine)
        return True

    def isolate(self, machine) -> None:
        self._cut_for_a_while([machine.id], self._others(machine))

    def cut_one_way(self, machine) -> None:
        sides = [[machine.id], self._others(machine)]
        self._chance.shuffle(sides)
        self._cut_for_a_while(*sides, both_ways=False)

    def split(self, machine) -> None:
        others = self._others(machine)
        self._chance.shuffle(others)
        half = len(others) // 2
        self._cut_for_a_while([machine.id, *others[: half - 1]], others[half:])

    def delay(self, machine) -> None:
        delays = self._cluster.network.delays
        other = self._chance.choice(self._others(machine))
        pair = self._chance.choice([(machine.id, other), (other, machine.id), (machine.id, None)])
        delays[pair] = self._chance.choice([0.05, 0.3, 1.5])
        self._later(lambda: delays.pop(pair, None))

    def _connection_of(self, machine):
        ends = [end for end in self._cluster.network.ends if end.process.broker == machine.id]
        return self._chance.choice(ends) if ends else None

    def reset_connection(self, machine) -> bool:
        if end := self._connection_of(machine):
            end.reset()
        return bool(end)

    def congest(self, machine) -> bool:
        if end := self._connection_of(machine):
            end.congest(self._chance.random() * 2)
        return bool(end)

    def lose_store(self, machine) -> None:
        unreachable = self._cluster.store.unreachable_from
        brokers = self._chance.choice([[machine.id], [machine.id, *self._others(machine)]])
        unreachable.update(brokers)
        self._later(lambda: unreachable.difference_update(brokers))

    def time_out_swaps(self, _machine) -> None:
        store = self._cluster.store
        store.timeout_rate = 0.6
        self._later(lambda: setattr(store, "timeout_rate", 0.05))

    def stall_disk(self, machine) -> None:
        lane = self._chance.choice([Lane.FLUSH, Lane.FILES, Lane.COPY, Lane.STORE, Lane.READ])
        self._chance.choice(machine.processes).stall(lane, self._chance.random() * 3)

    def fill_disk(self, machine) -> None:
        disk = machine.disk
        disk.is_full = True
        self._later(lambda: setattr(disk, "is_full", False))

    def fail_flush(self, machine) -> None:
        machine.disk.fails_next_flush = True

    def flip_bit(self, machine, cut: bool = False) -> bool:
        replicas = [replica for replica in machine.replicas() if replica.log]
        # A second damaged copy can leave a partition beyond mending.
        if not replicas or self._reckless or machine.disk.damaged or not self._may_harm(machine):
            return False
        self._restart_later(machine)
        return self._cluster.damage(self._chance.choice(replicas), cut=cut)

    def cut_file(self, machine) -> bool:
        return self.flip_bit(machine, cut=True)

    def delete_register(self, _machine) -> bool:
        if not self._reckless:
            self._cluster.store.put(b"")
        return not self._reckless


def make_cluster(seed: int) -> SimulatedCluster:
    # At the lower rate the cluster's own moves last long enough to meet faults.
    config = {"rebalance.bytes.per.second": 2000 if seed % 2 else 1 << 20}
    if has_compaction(seed):
        # The smaller buffer holds five keys, so that passes end within a batch.
        buffer = 1024 if seed % 2 else 1 << 20
        config |= {"log.cleaner.backoff.ms": 300, "log.cleaner.dedupe.buffer.size": buffer}
    return SimulatedCluster(seed, 3 if seed % 5 else 4, 1 if seed % 3 else 2, config)


def has_transactions(seed: int) -> bool:
    return seed % 9 < 2


def has_compaction(seed: int) -> bool:
    return seed % 9 in (1, 2)


def _keep_checkpointing(cluster) -> None:
    """Stands in for the routine checkpoints, which a seed is too short for."""
    cluster.network.wire.call_later(cluster.chance.random(), lambda: _keep_checkpointing(cluster))
    if replicas := [r for machine in cluster.machines for r in machine.replicas() if r.log]:
        for replica in cluster.chance.choices(replicas, k=3):
            replica.host.runtime.call_soon(replica.log.request_checkpoint)


def _start_transactions(cluster, shape: random.Random, flushes: bool) -> TransactionLoad:
    config = {"flush.messages": 1} if flushes else {}
    # So that the coordinators load compacted logs.
    if shape.random() < 0.4:
        config |= {"segment.ms": 1500, "delete.retention.ms": 2000}
    load = TransactionLoad(cluster, TOPIC, config, partitions=1)
    for protocol in (1, 2):
        load.keep_working(f"app-{protocol}", protocol, pause=0.4)
    if shape.random() < 0.5:
        _keep_checkpointing(cluster)
    return load


# A seed has few transactions. They are to fill index files and use up epochs all the same.
@patch.multiple(outcomes, KEPT=1, FILE_ENTRIES=3)
@patch.object(transactional_log, "READ_AHEAD", 2)
@patch.object(rules, "LAST_EPOCH", 4)
def run_faults(cluster: SimulatedCluster) -> None:
    """Raises if a check fails."""
    # Its own generator, so that a change to the broker does not reshape every seed's run.
    shape = random.Random(cluster.chance.random())
    cluster.start()
    flushes, reckless = shape.random() < 0.25, shape.random() < 0.15
    padding = shape.choice([0] * 15 + [20_000]) * (cluster.config.rebalance_bytes_per_second > 2000)
    config = {"flush.messages": 1} if flushes else {}
    if shape.random() < 0.5:
        config["segment.ms"] = 1500
    if shape.random() < 0.25 and not reckless:
        config["retention.ms"] = 4000
    partitions = shape.randint(1, 2 if has_transactions(cluster.seed) else 3)
    cluster.create_topic(TOPIC, config, partitions=partitions)
    for machine in cluster.machines:
        machine.disk.is_cold = shape.random() < 0.5
    transactions = has_transactions(cluster.seed) and _start_transactions(cluster, shape, flushes)
    pause = (0.6 if transactions else 0.15) * partitions
    for index in range(partitions):
        cluster.producer(TOPIC, index, padding=padding).keep_sending(pause)
        cluster.consumer(TOPIC, index)
    # At acks=1 a leader gathers a tail that no one else has.
    if shape.random() < 0.5:
        cluster.producer(TOPIC, acks=1).keep_sending(0.4)

    table = has_compaction(cluster.seed) and KeyedLoad(
        cluster, {"flush.messages": 1} if flushes else {}
    )
    if table:
        table.keep_working(transactional=bool(transactions))

    nemesis = Nemesis(cluster, flushes, reckless)
    reshaper, reshapings = Reshaper(cluster, TOPIC), shape.choice([0, 0, 1, 2])
    for _ in range(shape.randint(4, 12)):
        for _ in range(reshapings):
            reshaper.act()
            cluster.run(shape.choice([0.002, 0.05, 0.5]) * shape.random())
        cluster.run(shape.choice([0.002, 0.05, 0.5, 1.2, 2.5]) * shape.random())
        if transactions and shape.random() < 0.5:
            transactions.run_to_an_ending()
        nemesis.strike()
    cluster.run(shape.random() * 3)
    nemesis.healed = True
    for producer in cluster.producers:
        producer.stop_sending()
    if table:
        table.stop()
    logger.debug("HEAL")
    (transactions or cluster).recover()
    if table:
        table.check_end()
