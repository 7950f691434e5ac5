"""This shard's copy of one partition, and the role that the metadata gives it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from streamcluster_broker.control.messages import LogEnd
from streamcluster_broker.metadata.partition_changes import TransferLeader
from streamcluster_broker.metadata.state import NO_NODE, Topic
from streamcluster_broker.replication.follower import Follower
from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.mending import Mender
from streamcluster_broker.replication.saved_start import SavedStart

if TYPE_CHECKING:
    from streamcluster_broker.config.topic import TopicConfig
    from streamcluster_broker.replication.manager import ReplicaManager
    from streamcluster_broker.storage.log import Log

logger = logging.getLogger(__name__)

REOPEN_SECONDS = 5.0


class Replica:
    def __init__(
        self,
        host: ReplicaManager,
        topic: Topic,
        index: int,
        config: TopicConfig,
        existed_before: bool,
    ) -> None:
        """`existed_before`: an earlier incarnation or another shard should have left its folder."""
        self.host = host
        self.topic = topic
        self.index = index
        self.partition = topic.partitions[index]
        self.config = config
        self.fields = {"topic": topic.name, "partition": index}
        self.log: Log | None = None
        self.leader: Leader | None = None
        self.follower: Follower | None = None
        self.mender: Mender | None = None
        self.saved_start: SavedStart | None = None
        self.is_closed = False
        self._existed_before = existed_before
        # No role is taken in an older epoch, nor while the log is being cut.
        self._newest_epoch = self.partition.leader_epoch
        self._cutting = False
        # Once it is removed: whether to keep the data, and whom to tell when the folder is free.
        self._removal: tuple[bool, Callable[[], None]] | None = None

    def open(self) -> None:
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
        self._review_follower()
        self.take_role()

    def step_down(self, leader_epoch: int) -> None:
        if leader_epoch > self._newest_epoch:
            self._newest_epoch = leader_epoch
            self._drop_role()

    def remove(self, done: Callable[[], None], *, keep_data: bool) -> None:
        """The data is kept only for another shard of this broker."""
        self.close()
        self._removal = keep_data, done
        if self.log and not self._cutting:
            self._resume()

    def close(self) -> None:
        self.is_closed = True
        self._drop_role()

    def cut(self, offset: int, job: Callable[[Callable[[Exception | None], None]], None]) -> None:
        """Have `job` make the log end at `offset`, with no role until it has."""
        assert self.log
        fields = {**self.fields, "from": self.log.end_offset, "to": offset}
        logger.info("cutting the log, to copy the rest from the leader", extra=fields)
        self._drop_role()
        self._cutting = True
        job(self._was_cut)

    def change_key(self) -> tuple[str, bytes, int, int]:
        return self.topic.name, self.topic.id, self.index, self.partition.version

    def log_end(self) -> LogEnd | None:
        log, epoch = self.log, self.partition.leader_epoch
        if log is None or self._cutting:
            return None
        reach = log.last_epoch, log.end_offset, log.damaged_at is None, log.start_offset
        return LogEnd(self.topic.id, self.index, epoch, *reach)

    def take_role(self) -> None:
        partition, log, mender = self.partition, self.log, self.mender
        if log is None or mender is None or self._cutting or self.is_closed:
            return
        mender.review()
        if self.leader or self.follower or mender.forbids_role:
            return
        if partition.leader_epoch < self._newest_epoch or partition.leader == NO_NODE:
            return
        will_lead = partition.leader == self.host.node_id
        log.is_follower = not will_lead
        if (damaged_at := mender.take_cut(will_lead)) is not None:
            self.cut(damaged_at, partial(log.truncate, damaged_at))
        elif will_lead:
            self.leader = Leader(self, log, self.host.next_number())
            self.host.leadership_gained(self, self.leader)
        else:
            self.follower = Follower(self, log)
            self.follower.follow()

    def _opened(self, log: Log | Exception) -> None:
        if isinstance(log, Exception):
            logger.error("cannot open the log: %s", log, extra=self.fields)
            if self._removal:
                self._removal[1]()
                return
            self.host.runtime.call_later(REOPEN_SECONDS, self.open)
            me = self.host.node_id
            heirs = [node for node in self.partition.isr if node != me]
            if self.partition.leader == me and heirs:
                self.host.propose(TransferLeader(*self.change_key(), heirs[0]), lambda _: None)
            return
        self.log = log
        log.config = self.config.log
        self.mender = Mender(self, log, self._existed_before)
        self.saved_start = SavedStart(self.host.runtime, log, self._review_follower)
        log.on_damage = self._damage_found
        self._resume()

    def _damage_found(self) -> None:
        assert self.mender
        self._review_follower()
        self.mender.review()

    def _review_follower(self) -> None:
        if self.follower:
            self.follower.review()

    def _was_cut(self, error: Exception | None) -> None:
        if error:
            self.host.fail(f"cannot truncate {self.topic.name}-{self.index}: {error}")
            return
        assert self.saved_start
        self.saved_start.log_was_cut()
        self._cutting = False
        self._resume()

    def _resume(self) -> None:
        if self._removal is None:
            self.take_role()
            return
        assert self.log
        assert self.mender
        keep_data, done = self._removal
        # The next shard must find a missing folder missing too, not take it for an empty log.
        if keep_data and not (self.mender.is_short and self.log.is_new):
            self.host.logs.release(self.log, partial(self._released, done))
        else:
            self.host.logs.delete(self.log, done)

    def _released(self, done: Callable[[], None], error: Exception | None) -> None:
        if error:
            self.host.fail(f"cannot flush {self.topic.name}-{self.index}: {error}")
        else:
            done()

    def _drop_role(self) -> None:
        leader, follower = self.leader, self.follower
        self.leader = self.follower = None
        if leader:
            self.host.leadership_lost(self)
            leader.resign()
        if follower:
            follower.resign()
