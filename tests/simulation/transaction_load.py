"""Transactional producers that misbehave at random, and what must hold once the faults end.

Each id counts its committed transactions in its group's offset, as an exactly-once application
tracks its input. So a count that is skipped or repeated shows offsets and records apart.
"""

import logging
from contextlib import suppress
from functools import partial

from streamcluster_broker.metadata.state import OFFSETS_TOPIC, TRANSACTIONS_TOPIC
from streamcluster_wire.errors import ErrorCode
from tests.simulation.committed_reader import CommittedReader
from tests.simulation.invariants import require
from tests.simulation.ledger import Ledger
from tests.simulation.transactor import TIMEOUT_SECONDS, RefusedError, Transactor

logger = logging.getLogger(__name__)

EFFECTS = (
    "transactions committed",
    "transactions aborted",
    "transactions timed out",
    "zombies fenced",
    "late requests refused",
    "aborted batches left out",
)


class TransactionLoad:
    def __init__(self, cluster, topic: str, config=None, **layout) -> None:
        """`config` and `layout` are those of the coordinators' topics."""
        self._cluster = cluster
        self._chance = cluster.chance
        self._newest: dict[str, Transactor] = {}
        self._running: list[Transactor] = []
        self._endings = 0
        for name in (TRANSACTIONS_TOPIC, OFFSETS_TOPIC):
            cluster.create_topic(name, {"cleanup.policy": "compact", **(config or {})}, **layout)
        self.ledger = Ledger(cluster, topic)
        self._indexes = range(len(self.ledger.partitions))
        self.readers = [CommittedReader(cluster, self.ledger, index) for index in self._indexes]
        cluster.consumers += self.readers

    def transactor(self, transactional_id: str, protocol: int) -> Transactor:
        producer = Transactor(self._cluster, self.ledger, transactional_id, protocol)
        self._newest[transactional_id] = producer
        self._running.append(producer)
        return producer

    def keep_working(self, transactional_id: str, protocol: int, pause: float) -> None:
        producer = self.transactor(transactional_id, protocol)
        if protocol == 2:
            producer.on_delivered = self._perhaps_echo
        producer.start(self._work(producer, pause))

    def run_to_an_ending(self) -> None:
        """Into the few milliseconds in which an outcome is decided and its markers are written."""
        endings = self._endings
        if self._cluster.scheduler.run(0.5, lambda: self._endings > endings):
            self._cluster.run(self._chance.random() * 0.004)

    def stop(self) -> None:
        """As producers that die do: the coordinator must end what they leave open."""
        for producer in self._running:
            producer.stop()
        self._running.clear()

    def recover(self) -> None:
        """End every fault, and require that nothing hangs or is torn, and that commits resume."""
        cluster = self._cluster
        self.stop()
        cluster.recover()
        if not self.ledger.is_binding:
            return
        cluster.settle(self._nothing_is_open, "every transaction to end")
        for transactional_id, last in list(self._newest.items()):
            if (left := last.transaction) and left.asked_to_commit is None:
                cluster.counts["transactions timed out"] += left.committed is False
            producer = self.transactor(transactional_id, last.protocol)
            self.ledger.check_whole(transactional_id, producer.run(producer.fetch_position()))
            producer.run(self._commit_once(producer))
        cluster.settle(self._nothing_is_open, "the last transactions to end")
        for replica in self._replicas(self.ledger.topic.name):
            if replica and replica.log:
                self.ledger.check_aborted_ranges(replica)

    def _replicas(self, name: str) -> list:
        partitions = self._cluster.store.state.topics[name].partitions
        return [
            self._cluster.replica(name, index, node)
            for index, partition in enumerate(partitions)
            for node in partition.replicas
        ]

    def _nothing_is_open(self) -> bool:
        replicas = self._replicas(self.ledger.topic.name) + self._replicas(OFFSETS_TOPIC)
        return (
            self._cluster.has_recovered()
            and all(r.log.last_stable_offset == r.log.end_offset for r in replicas)
            and not any(outcomes.open for outcomes in self.ledger.partitions)
        )

    def _commit_once(self, producer: Transactor):
        try:
            yield from producer.initialize()
            producer.begin()
            yield from producer.write()
            yield from producer.send_offsets()
            yield from producer.end(True)
        except RefusedError as error:
            require(False, f"{producer.id} cannot commit after the faults: {error}")

    def _work(self, producer: Transactor, pause: float):
        while self._newest[producer.id] is producer:
            try:
                as_itself = producer.epoch >= 0 and self._chance.random() < 0.7
                yield from producer.initialize(as_itself=as_itself)
                while (yield from self._transact(producer, pause)):
                    yield from producer.sleep(self._chance.choice([0, 2 * pause]))
            except RefusedError as error:
                logger.debug("REFUSED %s: %s", producer.id, error)
                self._explain(producer, error)
                yield from producer.back_off()

    def _explain(self, producer: Transactor, error: RefusedError) -> None:
        counts = self._cluster.counts
        if self._newest[producer.id] is not producer:
            counts["zombies fenced"] += 1
        elif producer.transaction and producer.process.now() > producer.began_at + TIMEOUT_SECONDS:
            counts["transactions timed out"] += 1
        else:
            # A replica that was copied after retention may know it by a marker alone.
            may_be_forgotten = producer.protocol == 1 and "retention.ms" in self.ledger.topic.config
            self.ledger.require(
                may_be_forgotten and error.code == ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER,
                f"{producer.id} was refused for no reason: {error}",
            )

    def _transact(self, producer: Transactor, pause: float):
        """Returns whether the producer may go on in its epoch."""
        chance = self._chance
        (twist,) = chance.choices(["none", "abort", "zombie", "stall", "late"], [20, 5, 3, 1, 4])
        logger.debug("BEGIN %s, twist %s", producer.begin().name, twist)
        indexes = chance.sample(self._indexes, chance.randint(1, len(self._indexes)))
        steps = [partial(producer.write, index, chance.choice([1, 1, 2])) for index in indexes]
        steps.insert(chance.randint(0, len(steps)), producer.send_offsets)
        twist_after = chance.choice(steps)
        for step in steps:
            yield from step()
            yield from producer.sleep(chance.choice([0, 0, pause]) * chance.random())
            if step is twist_after and twist == "zombie" and self._newest[producer.id] is producer:
                self.keep_working(producer.id, chance.choice([1, 2]), pause)
            elif step is twist_after and twist == "stall":
                yield from producer.sleep(TIMEOUT_SECONDS * chance.uniform(0.9, 1.3))
        self._endings += 1
        if twist == "late":
            return (yield from self._write_late(producer))
        yield from producer.end(twist != "abort")
        if chance.random() < 0.3:
            yield from producer.fetch_position()
        return True

    def _write_late(self, producer: Transactor):
        """A batch is held up in the network while its producer gives up and aborts."""
        index = self._chance.choice(self._indexes)
        yield from producer.add(index)
        _, delivery = producer.prepare(index)
        self._echo(self._chance.choice([0.005, 0.1]) * self._chance.random(), *delivery)
        yield from producer.end(False)
        # Under the first protocol, only a new epoch keeps it out of the next transaction.
        return producer.protocol == 2

    def _perhaps_echo(self, *delivery) -> None:
        if self._chance.random() < 0.1:
            self._echo(self._chance.choice([0.01, 0.1, 1]) * self._chance.random(), *delivery)

    def _echo(self, delay: float, *delivery) -> None:
        def deliver():
            yield from carrier.sleep(delay)
            with suppress(RefusedError):
                return (yield from carrier.deliver(*delivery))
            self._cluster.counts["late requests refused"] += 1
            return None

        carrier = Transactor(self._cluster, self.ledger, "", 0)
        self._running.append(carrier)
        carrier.start(deliver())
