"""Heartbeats between brokers, and the spread of committed revisions."""

from typing import Protocol

from streamcluster_broker.control.membership import NEVER, Membership
from streamcluster_broker.control.messages import Heartbeat, LogEnd, PeerMessage, Revision
from streamcluster_broker.control.register import Register
from streamcluster_broker.metadata.lineage import last_writer
from streamcluster_broker.metadata.state import FORMAT, ClusterState

# A peer that is behind is sent the same revision no more often than this.
RESEND_SECONDS = 1.0


class PeerNetwork(Protocol):
    def track(self, state: ClusterState) -> None:
        """Dial brokers at the addresses that this state gives."""

    def connected(self) -> list[int]: ...

    def send(self, broker: int, message: PeerMessage) -> None:
        """At most once and in order; dropped while there is no connection."""


class Gossip:
    def __init__(self, network: PeerNetwork, register: Register, membership: Membership) -> None:
        self._network = network
        self._register = register
        self._membership = membership
        self._supplied: dict[int, tuple[int, float]] = {}

    def beat(self, now: float, incarnation: int, log_ends: tuple[LogEnd, ...]) -> None:
        state = self._register.state
        hears_majority = self._membership.hears_majority(now)
        lost = tuple(self._membership.lost(now))
        for broker in self._network.connected():
            last = self._membership.last_heartbeat(broker)
            heartbeat = Heartbeat(
                cluster_id=state.cluster_id,
                incarnation=incarnation,
                revision=state.revision,
                writer=last_writer(state),
                stamp=now,
                echo=last.stamp if last else None,
                hears_majority=hears_majority,
                lost=lost,
                log_ends=log_ends,
                max_format=FORMAT,
            )
            self._network.send(broker, heartbeat)

    def announce(self, now: float) -> None:
        for broker in self._network.connected():
            self.supply(broker, now)

    def supply(self, broker: int, now: float) -> None:
        if revision := self._register.state.revision:
            self._supplied[broker] = revision, now
            self._network.send(broker, Revision(self._register.value))

    def receive(self, sender: int, message: PeerMessage, now: float) -> None:
        if isinstance(message, Revision):
            self._register.offer(message.value)
            return
        state = self._register.state
        if state.cluster_id and message.cluster_id not in ("", state.cluster_id):
            return
        self._membership.receive(sender, message, state.revision, now)
        if 0 < message.revision < state.revision:
            revision, supplied_at = self._supplied.get(sender, (0, NEVER))
            if revision < state.revision or now - supplied_at >= RESEND_SECONDS:
                self.supply(sender, now)
