"""Counts of a shard's replicas. They take a walk over all, so a large shard counts less often."""

from streamcluster_broker.replication.manager import ReplicaManager

REPLICAS_PER_TICK = 250


class Census:
    def __init__(self, replicas: ReplicaManager) -> None:
        self._replicas = replicas
        self._revision = 0
        self._ticks_left = 0
        self.unopened = self.log_bytes = self.leaders = self.under_replicated = 0

    def tick(self) -> None:
        """`unopened` is always current, since readiness rests on it."""
        self._ticks_left -= 1
        revision = self._replicas.state.revision
        if self._ticks_left >= 0 and revision == self._revision and not self.unopened:
            return
        replicas = self._replicas.replicas.values()
        logs = [replica.log for replica in replicas if replica.log]
        led = [replica.partition for replica in replicas if replica.leader]
        self._revision, self._ticks_left = revision, len(replicas) // REPLICAS_PER_TICK
        self.unopened = len(replicas) - len(logs)
        self.log_bytes = sum(log.size for log in logs)
        self.leaders = len(led)
        self.under_replicated = sum(partition.is_under_replicated for partition in led)
