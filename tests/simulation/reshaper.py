"""What a cluster's owner does to it at random, in the midst of the faults."""

import logging
from collections import Counter
from typing import ClassVar

from streamcluster_broker.metadata.broker_changes import ForgetBroker
from streamcluster_broker.metadata.move_changes import CancelMove, MovePartition, PreferLeader
from streamcluster_broker.metadata.state import broker_of

logger = logging.getLogger(__name__)

FEWEST_BROKERS, MOST_BROKERS = 3, 5


class Reshaper:
    """Each request is a method. It counts only if the cluster accepts it."""

    WEIGHTS: ClassVar = Counter(
        move=5,
        change_factor=2,
        change_shard=2,
        cancel=4,
        prefer_leader=2,
        scale_out=3,
        scale_in=3,
        forget=4,
    )

    def __init__(self, cluster, topic: str) -> None:
        self._cluster = cluster
        self._chance = cluster.chance
        self._topic = topic

    def act(self) -> None:
        """Tries kinds until one fits the cluster as it is."""
        running = [machine for machine in self._cluster.machines if machine.agent]
        for kind in self._chance.choices(list(self.WEIGHTS), list(self.WEIGHTS.values()), k=5):
            index = self._chance.randrange(len(self._state.topics[self._topic].partitions))
            if running and (change := getattr(self, kind)(index)):
                self._request(kind, change, self._chance.choice(running))
                return

    @property
    def _state(self):
        return self._cluster.store.state

    def _request(self, kind: str, change, machine) -> None:
        def answered(outcome) -> None:
            logger.debug("REQUEST %s: %s", change, outcome)
            self._cluster.counts[f"request: {kind.replace('_', ' ')}"] += not outcome.error

        if (agent := machine.agent) and machine.processes[0].shard.state.revision:
            machine.processes[0].call_soon(lambda: agent.register.propose(change, answered))

    def _partition(self, index: int):
        return self._cluster.partition(self._topic, index)

    def _anywhere(self, index: int, factor: int):
        wanted = self._state.wanted()
        brokers = self._chance.sample(wanted, min(factor, len(wanted)))
        target = tuple(self._chance.choice(broker.nodes()) for broker in brokers)
        return MovePartition(self._topic, index, target)

    def move(self, index: int):
        return self._anywhere(index, len(self._partition(index).goal))

    def change_factor(self, index: int):
        """Between 2 and 3, since one replica promises nothing under these faults."""
        return self._anywhere(index, 5 - len(self._partition(index).goal))

    def change_shard(self, index: int):
        goal, brokers = self._partition(index).goal, self._state.brokers
        target = tuple(self._chance.choice(brokers[broker_of(node)].nodes()) for node in goal)
        return target != goal and MovePartition(self._topic, index, target)

    def cancel(self, index: int):
        return self._partition(index).target and CancelMove(self._topic, index)

    def prefer_leader(self, index: int):
        partition = self._partition(index)
        return partition.leader != partition.replicas[0] and PreferLeader(self._topic, index)

    def _wanted(self) -> int:
        return self._state.wanted_brokers or len(self._cluster.machines)

    def scale_out(self, _index: int):
        count = self._wanted() + 1
        if count > MOST_BROKERS:
            return None
        if count > len(self._cluster.machines):
            self._cluster.add_machine()
        if not self._cluster.machines[count - 1].agent:
            self._cluster.machines[count - 1].start()
        return self._cluster.wish(count)

    def scale_in(self, _index: int):
        return self._wanted() > FEWEST_BROKERS and self._cluster.wish(self._wanted() - 1)

    def forget(self, _index: int):
        """It stops the broker without looking whether it is empty."""
        unwanted = [broker for broker in self._state.brokers if not self._state.is_wanted(broker)]
        if not unwanted:
            return None
        machine = self._cluster.machines[self._chance.choice(unwanted)]
        if machine.agent:
            self._chance.choice([machine.kill, machine.terminate])()
        change, asked = ForgetBroker(machine.id), self._cluster.machines[0]
        self._cluster.network.wire.call_later(0.5, lambda: self._request("forget", change, asked))
        return change
