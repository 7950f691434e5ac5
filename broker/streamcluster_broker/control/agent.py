"""A broker's part in the cluster: it registers, heartbeats, and feeds its shards the metadata.

Shards get nothing until a swap of this broker's own has recorded its new incarnation, and they
serve only under a lease, which is renewed while a majority or the store confirms that this broker
knows the newest revision.
"""

import base64
import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.control.controller import Controller
from streamcluster_broker.control.copy import BrokerDisk, MetadataCopy
from streamcluster_broker.control.crew import Crew
from streamcluster_broker.control.gossip import Gossip, PeerNetwork
from streamcluster_broker.control.health import count_partitions, is_formed
from streamcluster_broker.control.membership import NEVER, Membership
from streamcluster_broker.control.messages import (
    Answer,
    Apply,
    FromShard,
    Heartbeat,
    Lease,
    PeerMessage,
    Propose,
    StepDown,
    ToShard,
)
from streamcluster_broker.control.register import Register
from streamcluster_broker.control.rescue import Rescue
from streamcluster_broker.control.shutdown import Shutdown
from streamcluster_broker.metadata.broker_changes import FoundCluster, RegisterBroker, RetireBroker
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.state import Broker, ClusterState
from streamcluster_broker.runtime import Runtime
from streamcluster_broker.store.base import Store
from streamcluster_wire.errors import ErrorCode

logger = logging.getLogger(__name__)

# How often the register is read, in session timeouts: while all is well, and otherwise.
CALM_POLL = 5.0
ALERT_POLL = 0.25
# How long saving the metadata may take, likewise.
DISK_PATIENCE = 5.0


class Agent:
    def __init__(
        self,
        runtime: Runtime,
        config: BrokerConfig,
        me: Broker,
        founders: int,
        store: Store,
        disk: BrokerDisk,
        network: PeerNetwork,
        shards: Sequence[Callable[[ToShard], None]],
        on_exit: Callable[[str | None], None],
    ) -> None:
        """`on_exit` gets the reason if the broker failed, and None after a clean stop."""
        now = runtime.now()
        self._runtime = runtime
        self._me = me
        self._founders = founders
        self._disk = disk
        self._network = network
        self._on_exit = on_exit
        self._interval = config.broker_heartbeat_interval_ms / 1000
        self._timeout = config.broker_session_timeout_ms / 1000

        self.crew = Crew(shards, now)
        self.register = Register(runtime, store, disk.load_metadata() or b"", self._revised)
        self._used_disk = self.register.state.revision > 0
        self._copy = MetadataCopy(runtime, disk, self._saved, on_exit)
        self._membership = Membership(me.id, self._timeout, now)
        self._gossip = Gossip(network, self.register, self._membership)
        self._controller = Controller(me.id, self._timeout, self.register, self._membership)
        self.rescue = Rescue(runtime, me.id, self.register, self._membership, self.crew)

        self._incarnation = 0
        self._joining = False
        self._refusal = "starting"
        self._ticked_at = now
        self._polled_at = NEVER
        self._calm_revision: int | None = None
        self._lease_until = NEVER
        self._caught_up = False
        self._stopping = False

    def start(self) -> None:
        self._track()
        self._tick()

    def stop(self) -> None:
        if not self._stopping:
            self._stopping = True
            logger.info("stopping")
            retirement = RetireBroker(self._me.id, self._incarnation)
            Shutdown(
                self._runtime, self.crew, self.register, self._disk, retirement, self._on_exit
            ).begin()

    def from_shard(self, shard: int, message: FromShard) -> None:
        if isinstance(message, Propose):
            self.register.propose(message.change, partial(self._answer, shard, message.proposal))
        else:
            self.crew.receive(shard, message, self._runtime.now())

    def from_peer(self, sender: int, message: PeerMessage) -> None:
        now = self._runtime.now()
        self._gossip.receive(sender, message, now)
        if self._is_routine(message):
            self._extend_lease(now)
        else:
            self._act(now)

    def _is_routine(self, message: PeerMessage) -> bool:
        """All was well at the last tick and this says no different, so the next may decide."""
        return (
            isinstance(message, Heartbeat)
            and message.revision == self._calm_revision == self.register.state.revision
            and message.hears_majority
            and not (message.lost or message.log_ends)
        )

    def peer_connected(self, broker: int) -> None:
        now = self._runtime.now()
        self._gossip.supply(broker, now)
        self._beat(now)

    def peer_refused(self, broker: int) -> None:
        now = self._runtime.now()
        if broker not in self._membership.lost(now):
            self._membership.refused(broker)
            self._beat(now)
            self._act(now)

    def is_hung(self) -> bool:
        """A shard or the disk has stopped answering, so others should take over."""
        now = self._runtime.now()
        disk_hangs = self._copy.is_saving_since(now - DISK_PATIENCE * self._timeout)
        return disk_hangs or self.crew.is_any_silent_since(now - self._timeout)

    def is_current(self) -> bool:
        """This broker's metadata was the newest a moment ago, and it is not on its way out."""
        return self._runtime.now() < self._lease_until and not self._stopping

    def why_not_ready(self) -> str:
        """Empty from the first catch-up on, so that a later failover does not unready the pod."""
        if self._stopping:
            return "stopping"
        if self._caught_up:
            return ""
        state = self._copy.state
        if not state.revision:
            return self.register.problem or self._refusal
        if not is_formed(state):
            return f"{len(state.brokers)} of {state.founders} brokers have joined"
        if not self.crew.has_opened_logs():
            return "opening logs"
        if behind := count_partitions(state, self._me.id).catching_up:
            return f"{behind} replicas are catching up"
        self._caught_up = True
        logger.info("ready")
        return ""

    def _tick(self) -> None:
        if self.register.is_too_new:
            self._on_exit(self.register.problem)
            return
        now = self._runtime.now()
        self._runtime.call_later(self._interval, self._tick)
        self._beat(now)
        self._act(now)
        self._ticked_at = now
        self.rescue.restore_if_safe()
        calm = self._incarnation and self._membership.all_is_well(now)
        self._calm_revision = self.register.state.revision if calm else None
        if now - self._polled_at >= self._timeout * (CALM_POLL if calm else ALERT_POLL):
            self._polled_at = now
            if self._incarnation:
                self.register.poll()
            else:
                self._join()

    def _beat(self, now: float) -> None:
        # The heartbeat vouches for every shard.
        if not self.is_hung():
            self._gossip.beat(now, self._incarnation, self.crew.log_ends())

    def _act(self, now: float) -> None:
        if not self._incarnation:
            if self._may_found():
                self._join()
            return
        if now - self._ticked_at > self._timeout / 2 or self.is_hung():
            self._membership.excuse_all(now)
        elif not self._stopping:
            self._controller.decide(now, self.crew.log_ends())
        self._extend_lease(now)

    def _extend_lease(self, now: float) -> None:
        confirmed_at = max(self._membership.vouched_at(now), self.register.confirmed_at)
        if is_formed(self._copy.state) and confirmed_at + self._timeout > self._lease_until:
            self._lease_until = confirmed_at + self._timeout
            self.crew.tell_all(Lease(self._lease_until))

    def _may_found(self) -> bool:
        """A cluster is founded only when every broker shows an empty disk."""
        heartbeats = self._fellow_founders()
        return not self.register.state.revision and all(h and not h.revision for h in heartbeats)

    def _fellow_founders(self) -> Iterator[Heartbeat | None]:
        peers = (broker for broker in range(self._founders) if broker != self._me.id)
        return map(self._membership.last_heartbeat, peers)

    def _join(self) -> None:
        if self._joining or self._stopping:
            return
        self._joining = True
        if self._may_found():
            cluster_id = base64.urlsafe_b64encode(self._runtime.random_bytes(16)).decode()[:22]
            formats = [self._me.max_format, *(h.max_format for h in self._fellow_founders() if h)]
            founding = FoundCluster(cluster_id, self._founders, min(formats))
            self.register.propose(founding, lambda _: None)
        registration = RegisterBroker(self._me, self._used_disk, self._disk.clean_incarnation)
        self.register.propose(registration, self._joined)

    def _joined(self, outcome: Outcome) -> None:
        self._joining = False
        if outcome.error == ErrorCode.INVALID_REGISTRATION:
            self._on_exit(outcome.message)
        elif outcome.error:
            if outcome.message != self._refusal:
                logger.info("waiting: %s", outcome.message)
            self._refusal = outcome.message or ""
        else:
            self._incarnation = outcome.value
            logger.info("registered", extra={"incarnation": self._incarnation})
            now = self._runtime.now()
            self._membership.excuse_all(now)
            self._pass_on()
            self._beat(now)

    def _track(self) -> None:
        self._membership.track(self.register.state, self._runtime.now())
        self._network.track(self.register.state)

    def _revised(self, written_here: bool) -> None:
        self._track()
        if written_here:
            self._gossip.announce(self._runtime.now())
        if self._incarnation:
            self._pass_on()
        elif not written_here:
            self._join()

    def _pass_on(self) -> None:
        state = self.register.state
        if self._me.id not in state.brokers:
            self._on_exit(f"broker {self._me.id} has been removed from the cluster")
            return
        if state.brokers[self._me.id].incarnation != self._incarnation:
            self._on_exit(f"another process has registered as broker {self._me.id}")
            return
        self.crew.tell_all(StepDown(state))
        self._copy.save(state, self.register.value)

    def _saved(self, state: ClusterState) -> None:
        self.crew.tell_all(Apply(state))
        self._act(self._runtime.now())

    def _answer(self, shard: int, proposal: int, outcome: Outcome) -> None:
        tell = partial(self.crew.tell, shard, Answer(proposal, outcome))
        self._copy.when_saved(self.register.state.revision, tell)
