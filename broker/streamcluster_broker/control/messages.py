"""What brokers say to each other, and what a broker's agent and shards say to each other."""

from typing import ClassVar

from msgspec import Struct

from streamcluster_broker.metadata.acl_changes import AclChange
from streamcluster_broker.metadata.broker_changes import ReserveProducerIds
from streamcluster_broker.metadata.draft import Outcome
from streamcluster_broker.metadata.dynamic_config import AlterBrokerConfig, AlterGroupConfig
from streamcluster_broker.metadata.move_changes import MoveChange
from streamcluster_broker.metadata.partition_changes import AlterIsr, DisownReplica, TransferLeader
from streamcluster_broker.metadata.quota_changes import AlterQuota
from streamcluster_broker.metadata.state import ClusterState
from streamcluster_broker.metadata.topic_changes import TopicChange
from streamcluster_broker.metadata.user_changes import AlterCredentials
from streamcluster_broker.observe.metrics import ShardStats
from streamcluster_broker.observe.readings import Readings


class _Message(Struct, frozen=True, tag=True):
    # A peer is sent it only if both speak this version of the peer protocol.
    since: ClassVar[int] = 1


class LogEnd(Struct, frozen=True, array_like=True):
    """How far a replica of a leaderless partition reaches."""

    topic_id: bytes
    index: int
    # It stays true for as long as the partition is at this leader epoch.
    leader_epoch: int
    last_epoch: int
    end_offset: int
    undamaged: bool
    start_offset: int

    def reach(self) -> tuple[int, int, bool, int]:
        """Of logs that are otherwise equal, one that missed a deletion loses."""
        return self.last_epoch, self.end_offset, self.undamaged, self.start_offset


class Heartbeat(_Message, frozen=True):
    cluster_id: str
    # 0 until the sender has registered.
    incarnation: int
    # These two name the sender's copy of the metadata.
    revision: int
    writer: bytes
    # The sender's clock, and the last such stamp that it had from the receiver.
    stamp: float
    echo: float | None
    hears_majority: bool
    lost: tuple[int, ...]
    log_ends: tuple[LogEnd, ...]
    max_format: int


class Revision(_Message, frozen=True):
    """A committed value of the register."""

    value: bytes


PeerMessage = Heartbeat | Revision


class StepDown(_Message, frozen=True):
    """This state is committed but not yet on our disk: give up what it takes away."""

    state: ClusterState


class Apply(_Message, frozen=True):
    state: ClusterState


class Lease(_Message, frozen=True):
    """Serve clients until this time."""

    until: float


class Answer(_Message, frozen=True):
    proposal: int
    outcome: Outcome


class Drain(_Message, frozen=True):
    """Take no more writes, and say when the followers have all that was taken."""


class Stop(_Message, frozen=True):
    pass


class Survey(_Message, frozen=True):
    """Take readings for a scrape: all of them, or only the watermarks."""

    number: int
    in_full: bool


class Released(_Message, frozen=True):
    """The folders that revisions up to this took away are free: a shard's own, or every shard's."""

    revision: int


ToShard = Released | Survey | StepDown | Apply | Lease | Answer | Drain | Stop

ShardChange = (
    TopicChange
    | MoveChange
    | AclChange
    | AlterCredentials
    | AlterQuota
    | AlterBrokerConfig
    | AlterGroupConfig
    | AlterIsr
    | DisownReplica
    | TransferLeader
    | ReserveProducerIds
)


class Propose(_Message, frozen=True):
    proposal: int
    change: ShardChange


class Report(_Message, frozen=True):
    """A shard's sign of life."""

    revision: int
    unopened_logs: int
    log_ends: tuple[LogEnd, ...]
    stats: ShardStats


class Drained(_Message, frozen=True):
    pass


class Stopped(_Message, frozen=True):
    flushed: bool


class Surveyed(_Message, frozen=True):
    number: int
    readings: Readings


FromShard = Released | Surveyed | Propose | Report | Drained | Stopped
