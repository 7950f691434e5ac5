"""All of a cluster's metadata, as one immutable value.

A shard is a Kafka node of its own, with the id `broker + 1000 * shard`. Partitions name nodes;
liveness, disks and incarnations belong to brokers.
"""

from msgspec import Struct

from streamcluster_broker.settings import DEFAULT_LISTENER

# The newest format of the register that this build supports.
FORMAT = 1
NO_NODE = -1
NODES_PER_SHARD = 1000
PRODUCER_IDS_PER_SHARD = 1 << 32
# In a quota: each user, or each client id, that has none of its own.
DEFAULT_ENTITY = ""
OFFSETS_TOPIC = "__consumer_offsets"
TRANSACTIONS_TOPIC = "__transaction_state"
INTERNAL_TOPICS = frozenset({OFFSETS_TOPIC, TRANSACTIONS_TOPIC})


def node_id(broker: int, shard: int) -> int:
    return broker + NODES_PER_SHARD * shard


def broker_of(node: int) -> int:
    return node % NODES_PER_SHARD


def shard_of(node: int) -> int:
    return node // NODES_PER_SHARD


class _Stored(Struct, frozen=True, forbid_unknown_fields=True):
    """A field that this build passed over would be gone with its next write."""


class Advertised(_Stored, frozen=True, array_like=True):
    """Where a broker says that one of its listeners is. Shard N is at `port` + N."""

    # Empty if only the intent can say.
    host: str
    port: int
    protocol: str = "PLAINTEXT"


class Broker(_Stored, frozen=True, kw_only=True):
    id: int
    # Rises at every start.
    incarnation: int
    disk_id: str
    shards: int
    rack: str | None
    host: str
    port: int
    peer_host: str
    peer_port: int
    metrics_port: int
    max_format: int = FORMAT
    # This incarnation's producer ids start here, so handing one out never needs the store.
    first_producer_id: int = 0
    # A fenced broker leads nothing and is in no in-sync set.
    fenced: bool = False
    # This incarnation has said goodbye, and is never unfenced.
    retired: bool = False
    # By name. With none, it has the default one at `host` and `port`.
    listeners: dict[str, Advertised] = {}

    def nodes(self) -> list[int]:
        return [node_id(self.id, shard) for shard in range(self.shards)]

    def advertised(self) -> dict[str, Advertised]:
        return self.listeners or {DEFAULT_LISTENER: Advertised(self.host, self.port)}


class Partition(_Stored, frozen=True, array_like=True, omit_defaults=True, gc=False):
    # The first is the preferred leader.
    replicas: tuple[int, ...]
    leader: int
    isr: tuple[int, ...]
    leader_epoch: int = 0
    # Rises at every change to this partition.
    version: int = 0
    # Left an in-sync set that cannot commit without them, so they hold all that is committed.
    eligible: tuple[int, ...] = ()
    # Would be eligible, but may have lost data since.
    suspects: tuple[int, ...] = ()
    # While it moves, the replicas that it is to end with; `replicas` then holds the old ones too.
    target: tuple[int, ...] = ()
    # The replicas that it did not have before the move.
    adding: tuple[int, ...] = ()
    # The cluster began the move by itself.
    automatic: bool = False
    # The leader has been asked to hand over to the preferred replica.
    handing_back: bool = False

    @property
    def origin(self) -> tuple[int, ...]:
        return self.replicas[: len(self.replicas) - len(self.adding)]

    @property
    def goal(self) -> tuple[int, ...]:
        return self.target or self.replicas

    @property
    def is_under_replicated(self) -> bool:
        return len(self.isr) < len(self.replicas) - len(self.adding)


class Topic(_Stored, frozen=True, kw_only=True):
    id: bytes
    name: str
    partitions: tuple[Partition, ...]
    # Only what was set on this topic, as Kafka spells it.
    config: dict[str, str] = {}
    # `min.insync.replicas` in force. Recorded so that every broker counts by the same number.
    min_isr: int = 1

    def required_isr(self, partition: Partition) -> int:
        return min(self.min_isr, len(partition.replicas) - len(partition.adding))


class Span(_Stored, frozen=True, array_like=True):
    """An unbroken run of revisions by one writer."""

    writer: bytes
    first_revision: int


class Acl(_Stored, frozen=True, array_like=True, gc=False):
    """One rule of a principal. The numbers are those of `streamcluster_wire.acl_codes`."""

    resource: int
    name: str
    pattern: int
    operation: int
    permission: int
    host: str = "*"


# By principal, like User:orders.
Acls = dict[str, tuple[Acl, ...]]


class Verifier(_Stored, frozen=True, array_like=True, gc=False):
    """What SCRAM keeps of a password."""

    salt: bytes
    iterations: int
    stored_key: bytes
    server_key: bytes

    def __repr__(self) -> str:
        return f"Verifier(iterations={self.iterations})"


class User(_Stored, frozen=True, array_like=True):
    # By mechanism.
    verifiers: dict[str, Verifier]
    # The SHA-256 of each client certificate that stands for it.
    certificates: tuple[bytes, ...] = ()
    # None for one that an admin client made.
    stamp: str | None = None

    @property
    def is_declared(self) -> bool:
        return self.stamp is not None


class Quota(_Stored, frozen=True, array_like=True, gc=False):
    # Each is a name, DEFAULT_ENTITY, or None if the quota does not go by it.
    user: str | None
    client_id: str | None
    producer_byte_rate: int | None = None
    consumer_byte_rate: int | None = None

    @property
    def is_set(self) -> bool:
        return bool(self.producer_byte_rate or self.consumer_byte_rate)


class ClusterState(_Stored, frozen=True, kw_only=True):
    format: int = FORMAT
    cluster_id: str = ""
    revision: int = 0
    lineage: tuple[Span, ...] = ()
    # How many brokers must register before the new cluster serves.
    founders: int = 0
    controller: int = NO_NODE
    controller_epoch: int = 0
    brokers: dict[int, Broker] = {}
    # By name. A topic that is deleted and made again has another id.
    topics: dict[str, Topic] = {}
    next_producer_id: int = 0
    # Brokers that hear no majority, and the revision at which each said so.
    notices: dict[int, int] = {}
    # These three are the owner's `Intent`. Without a count, every registered broker is wanted.
    wanted_brokers: int | None = None
    racks: dict[int, str] = {}
    settings: dict[str, str] | None = None
    # Broker settings that admin clients made, by node id; under NO_NODE those for all.
    dynamic_config: dict[int, dict[str, str]] = {}
    # Group settings that they made, by group id.
    group_config: dict[str, dict[str, str]] = {}
    # Brokers that are owed a share of the partitions, whenever they are wanted.
    unfilled: tuple[int, ...] = ()
    # The last incarnation of each broker that was unregistered.
    forgotten: dict[int, int] = {}
    # Of the `Intent` too: by listener and node id, the addresses that win over a broker's own.
    addresses: dict[str, dict[int, tuple[str, int]]] = {}
    acls: Acls = {}
    users: dict[str, User] = {}
    quotas: tuple[Quota, ...] = ()

    def is_wanted(self, node: int) -> bool:
        return self.wanted_brokers is None or broker_of(node) < self.wanted_brokers

    def wanted(self) -> list[Broker]:
        return [broker for _, broker in sorted(self.brokers.items()) if self.is_wanted(broker.id)]

    def address_of(self, node: int, listener: str) -> tuple[str, int] | None:
        """Where that listener's clients find a node, if it has the listener and an address."""
        broker = self.brokers.get(broker_of(node))
        own = broker.advertised().get(listener) if broker else None
        if own is None:
            return None
        given = self.addresses.get(listener, {}).get(node)
        return given or ((own.host, own.port + shard_of(node)) if own.host else None)

    def rack_of(self, broker: int) -> str | None:
        return self.racks.get(broker) or self.brokers[broker].rack

    def is_live(self, node: int) -> bool:
        broker = self.brokers.get(broker_of(node))
        return broker is not None and not broker.fenced

    def live_brokers(self) -> list[Broker]:
        return [broker for _, broker in sorted(self.brokers.items()) if not broker.fenced]
