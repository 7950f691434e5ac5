"""What a broker says on its admin port."""

import hmac
from typing import Literal

from msgspec import Struct

from streamcluster_wire import scram

# A super user that every SASL listener knows, with nothing in the register.
OPERATOR_USER = "streamcluster-operator"

ScramMechanism = Literal["SCRAM-SHA-256", "SCRAM-SHA-512"]


def admin_token(cluster_key: bytes) -> str:
    """The admin port's bearer token. It is derived, so that seeing it gives no access to peers."""
    return hmac.new(cluster_key.strip(), b"streamcluster admin", "sha256").hexdigest()


def operator_password(cluster_key: bytes) -> str:
    return hmac.new(cluster_key.strip(), b"streamcluster operator", "sha256").hexdigest()


class _Report(Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class CpuReport(_Report, frozen=True, kw_only=True):
    # Every shard has a CPU of its own, and the broker's cpuset holds no others.
    pinned: bool
    reason: str
    cpuset: tuple[int, ...] = ()
    # CPUs of the set whose hyperthread sibling lies outside it.
    shared_hyperthreads: tuple[int, ...] = ()
    throttled_seconds: float = 0.0


class DiskReport(_Report, frozen=True, kw_only=True):
    # The data folder is on a block device that is not known to be reached over a network.
    local: bool
    reason: str
    nvme: bool = False
    device: str = ""
    model: str = ""
    file_system: str = ""
    total_bytes: int = 0
    free_bytes: int = 0


class PartitionCounts(_Report, frozen=True, kw_only=True):
    hosted: int = 0
    led: int = 0
    # Replicas on this broker that have a leader and are outside the in-sync set.
    catching_up: int = 0
    # These two count the whole cluster.
    under_replicated: int = 0
    offline: int = 0


class BrokerStatus(_Report, frozen=True, kw_only=True):
    broker_id: int
    ready: bool
    # Why the broker is not ready, or what is wrong although it is; else empty.
    reason: str
    cluster_id: str
    revision: int
    controller: int
    live_brokers: tuple[int, ...]
    partitions: PartitionCounts
    cpu: CpuReport
    disk: DiskReport


class Pulse(_Report, frozen=True, kw_only=True):
    """`GET /pulse`: the part of the status that costs a broker nothing to tell, however often."""

    revision: int
    ready: bool
    reason: str


class Intent(_Report, frozen=True, kw_only=True):
    """What the cluster's owner wants: the body of `PUT /intent`. None leaves a part as it is.

    Sending the same again writes nothing.
    """

    # Brokers with this id or a higher one are emptied, and the others get even shares.
    brokers: int | None = None
    # By broker id. They win over the settings files.
    racks: dict[int, str] | None = None
    # All the settings that can change live. One that is absent has its default, whatever the
    # settings file said at the start.
    settings: dict[str, str] | None = None
    # Raises the register's format, once every broker supports it. Older builds then cannot return.
    format: int | None = None
    # By listener and node id, the host and port that clients are told. They win over the settings
    # files, so a load balancer or a node can change with no restart.
    addresses: dict[str, dict[int, tuple[str, int]]] | None = None


class _Declared(_Report, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt field must not look like success."""


class ScramVerifier(_Declared, frozen=True, kw_only=True):
    """Enough to check a password, and not enough to log in."""

    salt: bytes
    iterations: int
    stored_key: bytes
    server_key: bytes

    def __repr__(self) -> str:
        return f"ScramVerifier(iterations={self.iterations})"


def scram_verifier(mechanism: str, password: str, seed: bytes) -> ScramVerifier:
    """The salt comes from `seed`, which must be unique to the user and hard to guess.

    A user whose verifier changes loses its connections, so keep the seed while the password stays.
    """
    salt, iterations = scram.salt_from(seed + mechanism.encode()), scram.MIN_ITERATIONS
    salted = scram.salt_password(mechanism, password.encode(), salt, iterations)
    stored_key, server_key = scram.derive_keys(mechanism, salted)
    return ScramVerifier(
        salt=salt, iterations=iterations, stored_key=stored_key, server_key=server_key
    )


class AclRule(_Declared, frozen=True, kw_only=True):
    """An ACL without its principal."""

    resource_type: Literal["Topic", "Group", "Cluster", "TransactionalId"]
    # A literal * is every resource of the type. The cluster's name is kafka-cluster.
    name: str
    pattern: Literal["Literal", "Prefixed"] = "Literal"
    operation: Literal[
        "All", "Read", "Write", "Create", "Delete", "Alter", "Describe", "ClusterAction",
        "DescribeConfigs", "AlterConfigs", "IdempotentWrite",
    ]  # fmt: skip
    permission: Literal["Allow", "Deny"] = "Allow"
    host: str = "*"


class Quotas(_Declared, frozen=True, kw_only=True):
    """Bytes a second, at each shard."""

    producer_byte_rate: int | None = None
    consumer_byte_rate: int | None = None


class DeclaredUser(_Declared, frozen=True, kw_only=True):
    verifiers: dict[ScramMechanism, ScramVerifier] = {}
    # SHA-256 of each client certificate's DER, in hex.
    certificates: tuple[str, ...] = ()
    rules: tuple[AclRule, ...] = ()
    quotas: Quotas = Quotas()
    # Up to 64 bytes that mean nothing to a broker. They tell the owner what it last put.
    stamp: str = ""


class UserStamps(_Report, frozen=True, kw_only=True):
    """`GET /users`. A broker without a valid lease answers 409."""

    # By the name of each declared user.
    stamps: dict[str, str]


class UserChanges(_Declared, frozen=True, kw_only=True):
    """The body of `PATCH /users`: one swap, or none if it changes nothing. Deletions go first."""

    put: dict[str, DeclaredUser] = {}
    delete: tuple[str, ...] = ()


class UserRefusals(_Report, frozen=True, kw_only=True):
    """Its answer. One bad user holds up no other."""

    # By name, why a user was left as it was.
    refused: dict[str, str]


class Obstacle(_Report, frozen=True, kw_only=True):
    topic: str
    partition: int
    # A clause that names the brokers involved, like "broker 2 is out of sync".
    reason: str


class Obstacles(_Report, frozen=True, kw_only=True):
    count: int = 0
    first: tuple[Obstacle, ...] = ()


class BrokerView(_Report, frozen=True, kw_only=True):
    id: int
    live: bool
    incarnation: int
    disk_id: str
    rack: str | None = None
    shards: int = 1
    max_format: int = 1
    replicas: int = 0
    leaders: int = 0
    # Partitions that it should lead, is in sync for, and does not lead yet.
    awaited_leaderships: int = 0
    # Replicas that have a leader, are not being added by a move, and are out of sync.
    catching_up: int = 0
    # Partitions that would fall below their minimum ISR if it stopped now, and can recover.
    stop_blockers: Obstacles = Obstacles()
    # Those that would even when fully in sync: their replicas are no more than the minimum.
    stop_warnings: Obstacles = Obstacles()
    # Partitions that no other live broker is known to hold in full, so its disk must be kept.
    sole_copies: Obstacles = Obstacles()


class ClusterView(_Report, frozen=True, kw_only=True):
    """`GET /cluster`: the whole cluster, as one broker's current metadata has it.

    A broker without a valid lease answers 409. `POST /forget?broker=N` unregisters a broker that is
    unwanted, empty and no longer live; it succeeds too if there is no such broker.
    """

    cluster_id: str
    revision: int
    controller: int
    format: int
    # As recorded.
    intent: Intent
    brokers: tuple[BrokerView, ...]
    # Partitions that are moving, and what each waits for.
    moves: Obstacles = Obstacles()
    # No move is under way, and none is still to be started.
    balanced: bool = True
    # Partitions that cannot leave an unwanted broker, such as for too high a replication factor.
    stranded: Obstacles = Obstacles()
    under_replicated: int = 0
    offline: Obstacles = Obstacles()


class OfflinePartition(_Report, frozen=True, kw_only=True):
    topic: str
    partition: int
    # They are down, and may hold acknowledged records that no other broker has.
    awaited_brokers: tuple[int, ...]
    # The live broker with the longest log, if any, and where that log ends.
    survivor: int | None
    end_offset: int


class GiveUpPlan(_Report, frozen=True, kw_only=True):
    partitions: tuple[OfflinePartition, ...]
    # Sent back to carry out exactly this plan.
    digest: str


class RestorePlan(_Report, frozen=True, kw_only=True):
    problem: str
    # Of this broker's copy.
    revision: int
    # They have shown no copy that this one grew out of.
    absent_brokers: tuple[int, ...]
    # The register holds changes that this copy lacks.
    discards_fork: bool
    digest: str
