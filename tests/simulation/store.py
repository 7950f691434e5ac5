"""The register's store, which can be out of reach, and can leave a swap's fate open."""

import itertools
import logging
from collections import Counter
from functools import partial

from streamcluster_broker.metadata.encoding import decode_state
from streamcluster_broker.metadata.state import ClusterState
from streamcluster_broker.store.base import Stored, StoreUnavailableError
from tests.simulation.scheduler import Process, Scheduler

logger = logging.getLogger(__name__)


class SharedStore:
    def __init__(self, scheduler: Scheduler, counts: Counter) -> None:
        self._chance = scheduler.chance
        self._process = Process(scheduler)
        self._versions = itertools.count(1)
        self._counts = counts
        self.stored = Stored(b"", "0")
        self.state = ClusterState()
        self.history: list[bytes] = []
        self.unreachable_from: set[int] = set()
        # The share of swaps that get no answer, and when each of those is applied, if ever.
        self.timeout_rate = 0.0
        self.timeout_fates = ("now", "later", "never")

    def put(self, value: bytes) -> str:
        """Overwrite, as a person or a backup would. `state` stays what a broker last wrote."""
        self.stored = Stored(value, str(next(self._versions)))
        return self.stored.version

    def _swap(self, version: str, value: bytes) -> str | None:
        if version != self.stored.version:
            return None
        before = self.state
        version, self.state = self.put(value), decode_state(value)
        self.history.append(value)
        for name, topic in self.state.topics.items():
            old = before.topics[name].partitions if name in before.topics else ()
            if topic.partitions != old:
                logger.debug("REVISION %d %s", self.state.revision, topic.partitions)
            self._counts["elections"] += sum(
                now.leader_epoch > then.leader_epoch and now.leader >= 0
                for then, now in zip(old, topic.partitions, strict=False)
            )
        return version

    def swap_for(self, broker: int, version: str, value: bytes) -> str | None:
        self.check_reach(broker)
        if self._chance.random() >= self.timeout_rate:
            return self._swap(version, value)
        self._counts["swaps timed out"] += 1
        fate = self._chance.choice(self.timeout_fates)
        if fate == "now":
            self._swap(version, value)
        elif fate == "later":
            self._process.call_later(self._chance.random() * 3, partial(self._swap, version, value))
        raise StoreUnavailableError("timed out")

    def check_reach(self, broker: int) -> None:
        if broker in self.unreachable_from:
            raise StoreUnavailableError("no route")


class StoreClient:
    """Implements `Store` for one broker."""

    def __init__(self, store: SharedStore, broker: int) -> None:
        self._store = store
        self._broker = broker

    def read(self) -> Stored:
        self._store.check_reach(self._broker)
        return self._store.stored

    def swap(self, version: str, value: bytes) -> str | None:
        return self._store.swap_for(self._broker, version, value)
