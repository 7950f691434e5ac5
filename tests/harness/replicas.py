"""Looks at the replicas of a topic: on the brokers' disks, and in the register."""

import hashlib
from pathlib import Path

from streamcluster_broker.metadata.state import broker_of
from tests.harness.cluster import LocalCluster, wait_until
from tests.harness.load import Load
from tests.harness.native_load import NativeLoad
from tests.harness.transaction_load import TransactionLoad

TOPIC = "events"
PARTITIONS = 6


def start_load(cluster: LocalCluster, config=None, topic: str = TOPIC, **options) -> Load:
    cluster.create_topic(topic, PARTITIONS, config=config)
    return Load(cluster.bootstrap, topic, PARTITIONS, **options)


def start_native_load(cluster: LocalCluster, config=None, topic: str = TOPIC, **pace) -> Load:
    cluster.create_topic(topic, PARTITIONS, config=config)
    return NativeLoad(cluster.bootstrap, topic, PARTITIONS, **pace)


def start_transactions(cluster: LocalCluster, config=None, topic: str = TOPIC, **pace):
    cluster.create_topic(topic, PARTITIONS, config=config)
    return TransactionLoad(cluster.bootstrap, topic, PARTITIONS, **pace)


def log_folders(cluster: LocalCluster, broker: int, topic_id: bytes) -> list[Path]:
    return sorted(Path(cluster.settings[broker].data_dir).glob(f"logs/{topic_id.hex()}-*"))


def segments(cluster: LocalCluster, broker: int, topic_id: bytes, partition: int) -> list[Path]:
    folder = Path(cluster.settings[broker].data_dir, "logs", f"{topic_id.hex()}-{partition}")
    return sorted(folder.glob("*.log"))


def stored_log(cluster: LocalCluster, broker: int, topic_id: bytes, partition: int) -> bytes:
    while True:
        try:
            return b"".join(map(Path.read_bytes, segments(cluster, broker, topic_id, partition)))
        except FileNotFoundError:
            continue  # the broker has just replaced a segment


def wait_for_equal_logs(cluster: LocalCluster, topic: str = TOPIC) -> None:
    known = cluster.register().topics[topic]

    def is_equal(partition: int) -> bool:
        holders = map(broker_of, known.partitions[partition].replicas)
        logs = (stored_log(cluster, b, known.id, partition) for b in holders)
        digests = {hashlib.sha256(log).digest() if log else None for log in logs}
        return len(digests) == 1 and None not in digests

    for partition in range(len(known.partitions)):
        wait_until(
            lambda partition=partition: is_equal(partition),
            f"the replicas of {topic}-{partition} to be equal byte for byte",
        )


def wait_for_preferred_leaders(cluster: LocalCluster, topic: str = TOPIC) -> None:
    def are_back() -> bool:
        return all(p.leader == p.replicas[0] for p in cluster.register().topics[topic].partitions)

    wait_until(are_back, "the preferred leaders")
