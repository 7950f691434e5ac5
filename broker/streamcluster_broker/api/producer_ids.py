"""A shard's unused producer ids. The first block comes with its broker's registration."""

from streamcluster_broker.api.call import Cluster
from streamcluster_broker.metadata.broker_changes import ReserveProducerIds
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.state import PRODUCER_IDS_PER_SHARD, broker_of, shard_of


class ProducerIds:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._first: int | None = None
        self._issued = 0
        # The next block is asked for when half of this one is gone, so no one waits for the store.
        self._spare: int | None = None
        self._is_asking = False

    def take(self) -> int | None:
        if self._first is None:
            node = self._cluster.node_id
            block = self._cluster.state.brokers[broker_of(node)].first_producer_id
            self._first = block + shard_of(node) * PRODUCER_IDS_PER_SHARD
        is_low = self._issued >= PRODUCER_IDS_PER_SHARD // 2
        if is_low and self._spare is None and not self._is_asking:
            self._is_asking = True
            self._cluster.propose(ReserveProducerIds(), self._reserved)
        if self._issued == PRODUCER_IDS_PER_SHARD:
            if self._spare is None:
                return None
            self._first, self._issued, self._spare = self._spare, 0, None
        self._issued += 1
        return self._first + self._issued - 1

    def _reserved(self, outcome: Outcome) -> None:
        self._is_asking = False
        if not outcome.error:
            self._spare = outcome.value
