"""The stage for named scenarios: brokers A, B and C, and one partition that A leads."""

from streamcluster_broker.metadata.partition_changes import TransferLeader
from tests.simulation.cluster import SimulatedCluster

A, B, C, D = range(4)
TOPIC = "events"


class Scene(SimulatedCluster):
    def __init__(self, seed, brokers=3, shards=1, topic_config=None, controller=C, config=None):
        config = {"auto.leader.rebalance.enable": False, **(config or {})}
        super().__init__(seed, brokers, shards, config)
        # The first to register is controller.
        self.store.unreachable_from.update(set(range(brokers)) - {controller})
        for machine in self.machines:
            machine.start()
        self.run_until(lambda: self.store.state.brokers, "the first registration")
        self.heal()
        self.start()
        self.create_topic(TOPIC, topic_config, assignments=((A, B, C),))
        self.writer = self.producer(TOPIC)
        self.reader = None if self.is_compacted(TOPIC) else self.consumer(TOPIC)
        self.write(key=b"first")
        self.run(2)  # flushed, and every replica knows the high watermark

    @property
    def state(self):
        """The partition, as the register has it."""
        return self.partition(TOPIC)

    @property
    def committed(self) -> list[bytes]:
        return self.writer.committed.values

    def log(self, node):
        replica = self.replica(TOPIC, 0, node)
        return replica and replica.log

    def leads(self, node) -> bool:
        """By its own belief."""
        replica = self.replica(TOPIC, 0, node)
        return bool(replica and replica.leader)

    def write(self, count=1, **options) -> list[bytes]:
        values = self.writer.send(count, **options)
        self.run_until(lambda: not self.writer.unacknowledged, "an acknowledgement")
        return values

    def write_unreplicated(self, node) -> list[bytes]:
        """A write at acks=1 to a leader that cannot reach its followers."""
        producer = self.producer(TOPIC, acks=1)
        producer.pinned_to = node
        values = producer.send(2)
        self.run_until(lambda: not producer.unacknowledged, "an acknowledgement at acks=1")
        self.dismiss(producer)
        return values

    def dismiss(self, producer) -> None:
        producer.stop()
        self.producers.remove(producer)

    def restart(self, *brokers) -> None:
        for broker in brokers:
            machine = self.machines[broker]
            machine.kill()
            machine.start()

    def wait_for_leader(self, *nodes) -> int:
        self.run_until(
            lambda: self.state.leader in nodes and self.leads(self.state.leader), f"{nodes} to lead"
        )
        return self.state.leader

    def wait_for_isr(self, *nodes) -> None:
        self.run_until(lambda: self.state.isr == nodes, f"the in-sync set {nodes}")

    def hand_over(self, node) -> None:
        change = TransferLeader(TOPIC, self.writer.topic_id, 0, self.state.version, node)
        assert not self.commit(change, self.state.leader).error
        self.wait_for_leader(node)

    def assert_settles(self, seconds=30) -> None:
        """Leaders and in-sync sets stop changing, though the fault stays."""
        self.run(15)
        before = self.store.state.topics, self.store.state.controller_epoch
        self.run(seconds)
        assert (self.store.state.topics, self.store.state.controller_epoch) == before
