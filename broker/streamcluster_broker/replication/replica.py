"""This shard's copy of one partition, and the role that the metadata gives it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from streamcluster_broker.control.messages import LogEnd
from streamcluster_broker.metadata.state import NO_NODE, Topic
from streamcluster_broker.replication.follower import Follower
from streamcluster_broker.replication.leader import Leader

if TYPE_CHECKING:
    from streamcluster_broker.config.topic import TopicConfig
    from streamcluster_broker.replication.manager import ReplicaManager
    from streamcluster_broker.storage.log import Log

logger = logging.getLogger(__name__)

REOPEN_SECONDS = 5.0


class Replica:
    def __init__(self, host: ReplicaManager, topic: Topic, index: int, config: TopicConfig) -> None:
        self.host = host
        self.topic = topic
        self.index = index
        self.partition = topic.partitions[index]
        self.config = config
        self.fields = {"topic": topic.name, "partition": index}
        self.log: Log | None = None
        self.leader: Leader | None = None
        self.follower: Follower | None = None
        # No role is taken in an older epoch, nor while the log is being cut.
        self._newest_epoch = self.partition.leader_epoch
        self._cutting = False
        self._removed = False

    def open(self) -> None:
        if not self._removed:
            self.host.logs.open(self.topic.id, self.index, self.config.log, self._opened)

    def update(self, topic: Topic, config: TopicConfig) -> None:
        partition = topic.partitions[self.index]
        same = (partition, config, topic.min_isr) == (
            self.partition,
            self.config,
            self.topic.min_isr,
        )
        self.topic, self.partition, self.config = topic, partition, config
        if same:
            return
        if self.log:
            self.log.config = config.log
        self.step_down(partition.leader_epoch)
        if self.leader:
            self.leader.update()
        self._take_role()

    def step_down(self, leader_epoch: int) -> None:
        if leader_epoch > self._newest_epoch:
            self._newest_epoch = leader_epoch
            self._drop_role()

    def remove(self) -> None:
        """The topic is gone, and its data goes with it."""
        self.close()
        if self.log and not self._cutting:
            self.host.logs.delete(self.log)
        self._removed = True

    def close(self) -> None:
        self.step_down(1 << 31)

    def cut(self, offset: int, job: Callable[[Callable[[Exception | None], None]], None]) -> None:
        """Have `job` make the log end at `offset`, with no role until it has."""
        assert self.log
        fields = {**self.fields, "from": self.log.end_offset, "to": offset}
        logger.info("cutting the log to match the leader's", extra=fields)
        self._drop_role()
        self._cutting = True
        job(self._was_cut)

    def change_key(self) -> tuple[str, bytes, int, int]:
        return self.topic.name, self.topic.id, self.index, self.partition.version

    def log_end(self) -> LogEnd | None:
        log, epoch = self.log, self.partition.leader_epoch
        if log is None or self._cutting:
            return None
        return LogEnd(self.topic.id, self.index, epoch, log.last_epoch, log.end_offset)

    def _opened(self, log: Log | Exception) -> None:
        if isinstance(log, Exception):
            logger.error("cannot open the log: %s", log, extra=self.fields)
            self.host.runtime.call_later(REOPEN_SECONDS, self.open)
            return
        self.log = log
        log.config = self.config.log
        self._resume()

    def _was_cut(self, error: Exception | None) -> None:
        if error:
            self.host.fail(f"cannot truncate {self.topic.name}-{self.index}: {error}")
            return
        self._cutting = False
        self._resume()

    def _resume(self) -> None:
        if self._removed:
            self.remove()
        else:
            self._take_role()

    def _take_role(self) -> None:
        partition, log = self.partition, self.log
        if self.leader or self.follower or log is None or self._cutting:
            return
        if partition.leader_epoch < self._newest_epoch or partition.leader == NO_NODE:
            return
        if partition.leader == self.host.node_id:
            self.leader = Leader(self, log, self.host.next_number())
            self.host.leadership_gained(self, self.leader)
        else:
            self.follower = Follower(self, log)
            self.follower.follow()

    def _drop_role(self) -> None:
        leader, follower = self.leader, self.follower
        self.leader = self.follower = None
        if leader:
            self.host.leadership_lost(self)
            leader.resign()
        if follower:
            follower.resign()
