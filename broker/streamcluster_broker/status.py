"""What a broker says on its admin port."""

import hmac

from msgspec import Struct


def admin_token(cluster_key: bytes) -> str:
    """The admin port's bearer token. It is derived, so that seeing it gives no access to peers."""
    return hmac.new(cluster_key.strip(), b"streamcluster admin", "sha256").hexdigest()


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
