"""Writes the fixture of this build's formats: `python -m tests.formats.write_fixture`.

Run it when a format's version rises. Every later build must read a fixture, so none is replaced.
"""

import io
import sys
import tarfile
import tempfile
from collections import defaultdict
from pathlib import Path

import msgspec

from streamcluster_wire.messages.commits import (
    OffsetCommitRequest,
    OffsetCommitRequestPartition,
    OffsetCommitRequestTopic,
)
from streamcluster_wire.records import build_batch
from tests.formats.contents import (
    CURRENT,
    MANIFEST,
    Commit,
    Contents,
    Sent,
    coordinator,
    new_producer_id,
    produce,
    read_topic,
    settled,
)
from tests.harness.cluster import LocalCluster, wait_until

BROKER_CONFIG = {
    "log.retention.check.interval.ms": 200,
    "log.cleaner.backoff.ms": 200,
    "offsets.topic.num.partitions": 2,
}
SHARDS = 2
FIRST_TIME_MS = 1_700_000_000_000
RECORDS_PER_BATCH = 5
KILLED = 1

_SEGMENTS = {"retention.ms": "-1", "segment.bytes": str(1 << 20)}
# Partitions and settings.
TOPICS = {
    "plain": (3, _SEGMENTS),
    "compressed": (1, {**_SEGMENTS, "max.message.bytes": "500000", "flush.messages": "1"}),
    "compacted": (
        1,
        {**_SEGMENTS, "cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0.01"},
    ),
}


class Writer:
    """Two idempotent producers and a group for each, with a record of all that they wrote."""

    def __init__(self, cluster: LocalCluster) -> None:
        self.cluster = cluster
        self.producer_ids = [new_producer_id(cluster) for _ in range(2)]
        self.records = defaultdict(list)
        self.sent = defaultdict(list)
        self.groups = {}

    def write_round(self, batches: int) -> None:
        for topic, (partitions, _) in TOPICS.items():
            for index in range(partitions):
                for number in range(batches):
                    self._write(topic, index, self.producer_ids[number % 2])
        for group in ("readers", "auditors"):
            self._commit(group)

    def _write(self, topic: str, index: int, producer_id: int) -> None:
        written, sent = self.records[topic, index], self.sent[topic, index, producer_id]
        first = len(written)
        offsets = range(first, first + RECORDS_PER_BATCH)
        pairs = [_record(topic, index, offset) for offset in offsets]
        batch = build_batch(
            pairs,
            FIRST_TIME_MS + first,
            compression=1 + first // RECORDS_PER_BATCH % 4 if topic == "compressed" else 0,
            producer_id=producer_id,
            producer_epoch=0,
            base_sequence=len(sent) * RECORDS_PER_BATCH,
        )
        sent.append(Sent(topic, index, bytes(batch), first))
        assert produce(self.cluster, topic, index, bytes(batch)) == first
        written += [(FIRST_TIME_MS + first, *pair) for pair in pairs]

    def _commit(self, group: str) -> None:
        self.groups[group] = []
        for (topic, index), written in sorted(self.records.items()):
            commit = Commit(topic, index, len(written) - len(group), f"note of {group}")
            self.groups[group].append(commit)
            partition = OffsetCommitRequestPartition(
                partition_index=index,
                committed_offset=commit.offset,
                committed_metadata=commit.metadata,
            )
            topics = [OffsetCommitRequestTopic(name=topic, partitions=[partition])]
            request = OffsetCommitRequest(group_id=group, topics=topics)

            def ask(request=request):
                response = self.cluster.call(request, 9, coordinator(self.cluster, group))
                return response.topics[0].partitions[0]

            settled(ask, f"a commit of {group}")

    def contents(self) -> Contents:
        """What the cluster serves, after checking that against what was written."""
        topics = {name: read_topic(self.cluster, name) for name in TOPICS}
        for (name, index), written in self.records.items():
            partition = topics[name].partitions[index]
            kept = {each.offset: each for each in partition.records}
            assert all((r.timestamp, r.key, r.value) == written[at] for at, r in kept.items())
            if name == "compacted":
                latest = {key: offset for offset, (_, key, _) in enumerate(written)}
                assert set(latest.values()) <= set(kept)
            else:
                assert list(kept) == list(range(len(written)))
        sent = [each for batches in self.sent.values() for each in batches[-2:]]
        return Contents(self.cluster.metadata().cluster_id, SHARDS, topics, self.groups, sent)


def _record(topic: str, index: int, offset: int) -> tuple[bytes | None, bytes | None]:
    # Large enough to fill segments, and so regular that the archive stays small.
    is_large = index == 0 and topic != "compressed"
    value = f"{topic}-{index} at {offset}".encode().ljust(10_000 if is_large else 100, b".")
    if topic != "compacted":
        return None if offset % 3 else b"key", value
    key = offset if offset % 11 == 0 else offset % 7
    return b"key %d" % key, None if offset % 33 == 0 else value


def _is_compacted(cluster: LocalCluster) -> bool:
    [partition] = read_topic(cluster, "compacted").partitions
    return len(partition.records) < partition.end_offset - 150


def fill(cluster: LocalCluster) -> Contents:
    for name, (partitions, config) in TOPICS.items():
        cluster.create_topic(name, partitions, config=config)
    writer = Writer(cluster)
    # Whichever broker leads a partition, its stop begins a new epoch there.
    for broker in range(cluster.brokers):
        writer.write_round(14)
        assert cluster.stop(broker) == 0
        writer.write_round(2)
        cluster.start_all().wait_in_sync()
    wait_until(lambda: _is_compacted(cluster), "compaction")
    writer.write_round(4)  # which the killed broker will have after its last checkpoints
    contents = writer.contents()
    cluster.kill(KILLED)
    for broker in cluster.running():
        assert cluster.stop(broker) == 0
    return contents


def write_archive(target: Path, folder: Path, contents: Contents) -> None:
    """Only the data folders and the register: no key, settings, logs, owners or times."""
    paths = [folder / "register.db", *sorted(folder.glob("broker-*/**/*"))]
    members = {str(path.relative_to(folder)): path.read_bytes() for path in paths if path.is_file()}
    members[MANIFEST] = msgspec.json.encode(contents)
    target.parent.mkdir(exist_ok=True)
    with tarfile.open(target, "x:xz") as archive:
        for name, data in members.items():
            assert bytes(folder) not in data, f"{name} names the folder that it was written in"
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))


def main() -> None:
    if CURRENT.exists():
        sys.exit(f"{CURRENT.name} exists; raise a format's version before writing a fixture")
    with tempfile.TemporaryDirectory() as name:
        with LocalCluster(Path(name), shards=SHARDS, config=BROKER_CONFIG) as cluster:
            contents = fill(cluster.start_all())
        write_archive(CURRENT, Path(name), contents)
    print(f"wrote {CURRENT.name}, {CURRENT.stat().st_size} bytes")


if __name__ == "__main__":
    main()
