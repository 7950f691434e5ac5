"""Which brokers this one hears. To hear a broker is to complete a round trip with it.

A broker that is not heard is not yet lost: it first gets one timeout of this broker's attention,
unless its port refuses connections, which proves that it is gone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from streamcluster_broker.control.messages import Heartbeat, LogEnd
from streamcluster_broker.metadata.state import ClusterState

NEVER = float("-inf")


@dataclass
class _Peer:
    incarnation: int = 0
    last: Heartbeat | None = None
    # These are times on our own clock.
    watched_since: float = NEVER
    heard_at: float = NEVER
    # The last round trip, even with a process that has not registered.
    answered_at: float = NEVER
    # The last round trip that also showed the peer to know no newer revision.
    vouched_at: float = NEVER


class Membership:
    def __init__(self, me: int, timeout: float, now: float) -> None:
        self._me = me
        self._born_at = now
        self._timeout = timeout
        self._peers: dict[int, _Peer] = {}
        # The other brokers that count towards a majority.
        self._voters: list[int] = []

    def track(self, state: ClusterState, now: float) -> None:
        others = [broker for broker in state.brokers.values() if broker.id != self._me]
        self._voters = sorted(broker.id for broker in others if not broker.retired)
        for broker in others:
            peer = self._peers.setdefault(broker.id, _Peer())
            if peer.incarnation != broker.incarnation:
                peer.incarnation, peer.watched_since = broker.incarnation, now

    def receive(self, sender: int, heartbeat: Heartbeat, revision: int, now: float) -> None:
        peer = self._peers.setdefault(sender, _Peer())
        peer.last = heartbeat
        echo = heartbeat.echo
        # A stamp from outside our own lifetime was an earlier process's, perhaps on another clock.
        if echo is None or not self._born_at <= echo <= now:
            return
        peer.answered_at = echo
        if heartbeat.incarnation >= max(peer.incarnation, 1):
            peer.heard_at = max(peer.heard_at, echo)
            if heartbeat.revision <= revision:
                peer.vouched_at = max(peer.vouched_at, echo)

    def refused(self, broker: int) -> None:
        if peer := self._peers.get(broker):
            peer.heard_at = peer.watched_since = NEVER

    def excuse_all(self, now: float) -> None:
        """This broker has not been listening, so the silence so far is no one else's fault."""
        for peer in self._peers.values():
            peer.watched_since = now

    def last_heartbeat(self, broker: int) -> Heartbeat | None:
        peer = self._peers.get(broker)
        return peer.last if peer else None

    def answer_since(self, broker: int, moment: float) -> Heartbeat | None:
        peer = self._peers.get(broker)
        return peer.last if peer and peer.answered_at >= moment else None

    def log_ends(self, now: float, own: Sequence[LogEnd]) -> dict[int, Sequence[LogEnd]]:
        """By broker, as reported by the incarnations that the metadata names."""
        reports = {self._me: own}
        for broker, heartbeat in self.heard(now).items():
            if heartbeat.incarnation == self._peers[broker].incarnation:
                reports[broker] = heartbeat.log_ends
        return reports

    def heard(self, now: float, within: float | None = None) -> dict[int, Heartbeat]:
        since = now - (within or self._timeout)
        peers = ((broker, self._peers[broker]) for broker in self._voters)
        return {broker: peer.last for broker, peer in peers if peer.last and peer.heard_at > since}

    def lost(self, now: float) -> list[int]:
        since = now - self._timeout
        return [
            broker
            for broker in self._voters
            if max(self._peers[broker].heard_at, self._peers[broker].watched_since) <= since
        ]

    def lost_alone(self, now: float) -> list[int]:
        """Those of the lost that a majority has outlasted.

        A broker that is cut off loses its peers a heartbeat apart, and must not blame the first.
        """

        def is_outlasted(peer: _Peer) -> bool:
            moment = max(peer.heard_at, peer.watched_since) + self._timeout / 2
            return self.is_majority(sum(self._peers[b].heard_at > moment for b in self._voters))

        return [broker for broker in self.lost(now) if is_outlasted(self._peers[broker])]

    def is_majority(self, others: int) -> bool:
        """Whether this broker and that many others are one."""
        return 2 * (others + 1) > len(self._voters) + 1

    def hears_majority(self, now: float) -> bool:
        return self.is_majority(len(self.heard(now)))

    def has_lost_majority(self, now: float) -> bool:
        return not self.is_majority(len(self._voters) - len(self.lost(now)))

    def all_is_well(self, now: float) -> bool:
        """Every broker answers promptly and hears a majority, so none will leave a notice."""
        heard = self.heard(now, within=self._timeout / 2)
        return len(heard) == len(self._voters) and all(h.hears_majority for h in heard.values())

    def vouched_at(self, now: float) -> float:
        """The last time at which a majority knew of no revision newer than ours."""
        times = [now, *sorted((self._peers[b].vouched_at for b in self._voters), reverse=True)]
        return times[len(times) // 2]
