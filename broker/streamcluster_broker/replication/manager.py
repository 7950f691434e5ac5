"""All of one shard's replicas and links, kept in step with the metadata."""

import logging
from collections.abc import Callable, Mapping
from itertools import count
from typing import Protocol

from streamcluster_broker.complaints import Complaints
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.config.topic import topic_config
from streamcluster_broker.control.messages import LogEnd, ShardChange
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.state import (
    INTERNAL_TOPICS,
    NO_NODE,
    ClusterState,
    Partition,
    Topic,
    broker_of,
    shard_of,
)
from streamcluster_broker.net.stream import PEER_VERSION, Hello, Stream
from streamcluster_broker.replication.calls import Calls
from streamcluster_broker.replication.feed import CATCH_UP_BYTES, Feed
from streamcluster_broker.replication.handoff import Handoff
from streamcluster_broker.replication.leader import Leader
from streamcluster_broker.replication.link import Link
from streamcluster_broker.replication.protocol import Control, Corrupt, Follow, Standing
from streamcluster_broker.replication.replica import Replica
from streamcluster_broker.replication.throttle import Throttles
from streamcluster_broker.replication.verifier import Verifier
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.storage.manager import LogManager
from streamcluster_wire.errors import ErrorCode

logger = logging.getLogger(__name__)

# A change that has waited this long shows that the store is away.
SLOW_CHANGE_SECONDS = 1.0
PROBE_SECONDS = 1.0
NO_LEADERS: Mapping[int, Leader] = {}


class ReplicaEvents(Protocol):
    calls: Calls

    def propose(self, change: ShardChange, done: Callable[[Outcome], None]) -> None: ...

    def oldest_proposal_age(self) -> float: ...

    def leadership_changed(self, topic: str, index: int, leader: Leader | None) -> None: ...

    def released(self, revision: int) -> None: ...

    def fail(self, reason: str) -> None: ...


class ReplicaManager:
    def __init__(
        self,
        runtime: Runtime,
        config: BrokerConfig,
        node_id: int,
        logs: LogManager,
        events: ReplicaEvents,
    ) -> None:
        self.runtime = runtime
        self.config = config
        self.node_id = node_id
        self.logs = logs
        self.propose = events.propose
        self.fail = events.fail
        self.calls = events.calls
        self.next_number = count(1).__next__
        self.state = ClusterState()
        # Committed, but perhaps not yet on our disk.
        self.newest = self.state
        self.topics_by_id: dict[bytes, Topic] = {}
        self.replicas: dict[tuple[bytes, int], Replica] = {}
        # What this shard leads, under both the topic's name and its id.
        self.leaders: dict[str | bytes, dict[int, Leader]] = {}
        self.links: dict[int, Link] = {}
        self.draining = False
        # Brokers that have started, but whose address for clients does not answer yet.
        self.unreached: set[int] = set()
        self.handoff = Handoff(events.released)
        self.throttles = Throttles(node_id, runtime.now())
        self.verifier = Verifier(self)
        self.complain = Complaints(runtime, logger, logging.ERROR)

        self._events = events
        self._leaderless: list[Replica] = []
        self._led: dict[Replica, Leader] = {}
        self._closed_link_bytes = 0
        self._probed_at = runtime.now()
        self._unproposed: list[tuple[ShardChange, Callable[[Outcome], None]]] = []

    def find_topic(self, topic_key: str | bytes) -> Topic | None:
        if isinstance(topic_key, str):
            return self.state.topics.get(topic_key)
        return self.topics_by_id.get(topic_key)

    def why_not_leader(self, topic_key: str | bytes, index: int) -> ErrorCode:
        topic = self.find_topic(topic_key)
        if topic is None and isinstance(topic_key, bytes):
            return ErrorCode.UNKNOWN_TOPIC_ID
        if topic is None or not 0 <= index < len(topic.partitions):
            return ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
        return ErrorCode.NOT_LEADER_OR_FOLLOWER

    def feed_to(self, node: int, leader: Leader) -> Feed | None:
        """None unless that follower is connected, with a log that is a prefix of the leader's."""
        link = self.links.get(node)
        return link.feeds.get(leader.stream) if link else None

    def is_current(self, node: int, incarnation: int) -> bool:
        broker = self.newest.brokers.get(broker_of(node))
        return broker is not None and broker.incarnation == incarnation

    def step_down(self, state: ClusterState) -> None:
        self.newest = state
        for replica in self.replicas.values():
            topic = state.topics.get(replica.topic.name)
            if topic and topic.id == replica.topic.id:
                replica.step_down(topic.partitions[replica.index].leader_epoch)
            else:
                replica.close()
        for link in list(self.links.values()):
            if not self.is_current(link.node, link.incarnation):
                link.stream.close()

    def apply(self, state: ClusterState, *, reconfigured: bool = False) -> None:
        before, is_first = self.topics_by_id, not self.state.revision
        self.state = state
        self.topics_by_id = {topic.id: topic for topic in state.topics.values()}
        for key in [key for key in self.replicas if key[0] not in self.topics_by_id]:
            self._remove(key, keep_data=False)
        self.throttles.track(state, self.config.rebalance_bytes_per_second)
        for topic in state.topics.values():
            if reconfigured or topic != before.get(topic.id):
                self._apply_topic(topic, before.get(topic.id), is_first)
        self._leaderless = [r for r in self.replicas.values() if r.partition.leader == NO_NODE]
        for leader in self.all_leaders():
            leader.take_allowances()
        for link in list(self.links.values()):
            early, link.early = link.early, {}
            for key, request in early.items():
                if key in self.replicas or request.revision > state.revision:
                    self.control_received(link, request)
        if self.newest.revision > state.revision:
            self.step_down(self.newest)
        if is_first and shard_of(self.node_id) == 0:
            self._tidy()
        self.handoff.applied(state.revision)

    def tick(self, now: float, *, was_stalled: bool) -> None:
        if now - self._probed_at >= PROBE_SECONDS:
            self._probed_at = now
            for link in self.links.values():
                link.probe()
        self.throttles.refill(now, self.config.broker_heartbeat_interval_ms / 1000)
        for leader in self.all_leaders():
            if was_stalled:
                leader.excuse_followers(now)
            leader.tick(now)
        unproposed, self._unproposed = self._unproposed, []
        for change, done in unproposed:
            self.propose(change, done)

    def propose_at_tick(self, change: ShardChange, done: Callable[[Outcome], None]) -> None:
        """Every revision costs every broker a walk over all partitions, so these go together."""
        self._unproposed.append((change, done))

    def drain(self, done: Callable[[], None]) -> None:
        self.draining = True
        leaders = self.all_leaders()
        waiting = len(leaders) + 1

        def one_done(_error: int) -> None:
            nonlocal waiting
            waiting -= 1
            if not waiting:
                done()

        for leader in leaders:
            leader.drain(one_done)
        one_done(0)

    def close(self) -> None:
        for replica in self.replicas.values():
            replica.close()
        for link in list(self.links.values()):
            link.stream.close()

    def may_stop_cleanly(self) -> bool:
        """Not while a loss is known only to this process."""
        return not any(r.mender and r.mender.is_short for r in self.replicas.values())

    def all_leaders(self) -> list[Leader]:
        return list(self._led.values())

    def log_ends(self) -> tuple[LogEnd, ...]:
        return tuple(end for replica in self._leaderless if (end := replica.log_end()))

    def replicated_bytes(self) -> int:
        return self._closed_link_bytes + sum(link.bytes_received for link in self.links.values())

    def links_to_dial(self) -> list[Hello]:
        """Of two shards, the one with the lower node id dials. Siblings share only calls."""
        me, state = self.node_id, self.state
        mine = state.brokers.get(broker_of(me))
        return [
            Hello(me, node, state.cluster_id, mine.incarnation, broker.incarnation)
            for broker in state.brokers.values()
            if mine and not broker.retired
            for node in broker.nodes()
            if node > me
        ]

    def wants_link(self, hello: Hello) -> bool:
        return (
            (hello.target, hello.cluster_id) == (self.node_id, self.state.cluster_id)
            and self.is_current(hello.source, hello.source_incarnation)
            and self.is_current(hello.target, hello.target_incarnation)
        )

    def add_link(
        self, stream: Stream, node: int, incarnation: int, version: int = PEER_VERSION
    ) -> Link:
        if old := self.links.get(node):
            old.stream.close()
        link = self.links[node] = Link(self, stream, node, incarnation, version)
        for replica in self.replicas.values():
            if replica.follower and replica.follower.leader == node:
                replica.follower.follow()
        return link

    def link_closed(self, link: Link) -> None:
        self._closed_link_bytes += link.bytes_received
        del self.links[link.node]

    def control_received(self, link: Link, message: Control) -> None:
        key = message.topic_id, message.index
        replica = self.replicas.get(key)
        if isinstance(message, Corrupt):
            if replica and replica.leader:
                replica.leader.log.verify(message.offset, CATCH_UP_BYTES)
        elif isinstance(message, Standing):
            if replica and replica.leader and (feed := link.feeds.get(replica.leader.stream)):
                feed.take_standing(message)
        elif not isinstance(message, Follow):
            if replica and replica.follower:
                replica.follower.answered(link, message)
        elif (
            replica
            and replica.leader
            and replica.leader.epoch == message.leader_epoch
            and link.node in replica.partition.replicas
        ):
            replica.leader.follow(link, message)
        else:
            link.early[key] = message

    def leadership_gained(self, replica: Replica, leader: Leader) -> None:
        topic, index = replica.topic, replica.index
        self.leaders[topic.name] = self.leaders.setdefault(topic.id, {})
        self.leaders[topic.id][index] = self._led[replica] = leader
        leader.accepts_writes = not self.draining
        for link in list(self.links.values()):
            if request := link.early.pop((topic.id, index), None):
                self.control_received(link, request)
        self._events.leadership_changed(topic.name, index, leader)

    def leadership_lost(self, replica: Replica) -> None:
        topic = replica.topic
        del self.leaders[topic.id][replica.index], self._led[replica]
        if not self.leaders[topic.id]:
            del self.leaders[topic.id], self.leaders[topic.name]
        self._events.leadership_changed(topic.name, replica.index, None)

    def can_commit_changes(self) -> bool:
        return self._events.oldest_proposal_age() < SLOW_CHANGE_SECONDS

    def _apply_topic(self, topic: Topic, before: Topic | None, is_first: bool) -> None:
        config = topic_config(self.config, topic.config, topic.name in INTERNAL_TOPICS)
        for index, partition in enumerate(topic.partitions):
            key = topic.id, index
            if self.node_id not in partition.replicas:
                if key in self.replicas:
                    self._remove(key, keep_data=self._is_on_broker(partition))
            elif replica := self.replicas.get(key):
                replica.update(topic, config)
            elif earlier := _partition(before, index):
                replica = Replica(self, topic, index, config, self._is_on_broker(earlier))
                self.replicas[key] = replica
                self.handoff.when_free(self.state.revision, replica.open)
            else:
                self.replicas[key] = Replica(self, topic, index, config, existed_before=is_first)
                self.replicas[key].open()

    def _remove(self, key: tuple[bytes, int], *, keep_data: bool) -> None:
        self.replicas.pop(key).remove(self.handoff.hold(self.state.revision), keep_data=keep_data)

    def _is_on_broker(self, partition: Partition) -> bool:
        return broker_of(self.node_id) in map(broker_of, partition.replicas)

    def _tidy(self) -> None:
        """Deletes what the broker lost while it was down. The first shard does so for all."""
        at_start = self.topics_by_id

        def keep(topic_id: bytes, index: int) -> bool:
            if partition := _partition(at_start.get(topic_id), index):
                return self._is_on_broker(partition)
            # Made since, perhaps: this shard applies each revision before the others can.
            return topic_id in self.topics_by_id

        self.logs.delete_others(keep, self.handoff.hold(self.state.revision))


def _partition(topic: Topic | None, index: int) -> Partition | None:
    return topic.partitions[index] if topic and index < len(topic.partitions) else None
