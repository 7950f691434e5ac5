"""Plain batches are written, read, looked up and deleted."""

import time

from tests.differential.batches import SOME_TIME_MS, ZSTD, batch, random_records
from tests.differential.run import Topic
from tests.differential.sequences.partitions import (
    FIRST_PRODUCE_VERSION,
    await_end,
    bounds,
    fetched,
    list_offset,
    produce,
)
from tests.wire.batches import patched, raw_batch, raw_record, resealed

FIRST_FOLLOWER_FETCH = 11
_MISSES = ("unknown topic", "unknown partition", "negative partition", "not the leader")
# Null records are not among them, since Kafka never answers those.
_DAMAGE = {
    "bad checksum": lambda good: good[:-1] + bytes([good[-1] ^ 1]),
    "cut short": lambda good: good[:-1],
    "only a few bytes": lambda good: good[:9],
    "two batches": lambda good: good * 2,
    "no bytes": lambda good: b"",
    "old magic": lambda good: patched(good, 16, b"\1"),
    "base offset set": lambda good: patched(good, 0, (5).to_bytes(8)),
    "no max timestamp": lambda good: resealed(patched(good, 35, b"\xff" * 8)),
    "no records": lambda good: raw_batch(b"", 0),
    "count too high": lambda good: raw_batch(raw_record(), 2),
    "count too low": lambda good: raw_batch(raw_record() + raw_record(1), 1),
    "span too wide": lambda good: raw_batch(raw_record(), 1, span=3),
    "unknown codec": lambda good: raw_batch(raw_record(), attributes=7),
    "not gzip": lambda good: raw_batch(raw_record(), attributes=1),
    "control batch": lambda good: raw_batch(raw_record(), attributes=0x20),
    "no key": lambda good: batch([(SOME_TIME_MS, None, b"value")]),
    "too large": lambda good: batch([(SOME_TIME_MS, b"key", bytes(6000))]),
    "from the future": lambda good: batch(
        [(86_400_000 * (int(time.time()) // 86_400 + 3), b"k", b"")]
    ),
}


class Records:
    def __init__(self, run):
        self.run = run
        limit = {"max.message.bytes": "5000"}
        self.plain = run.create_topic("plain", 2, limit)
        self.compacted = run.create_topic("compacted", 1, limit | {"cleanup.policy": "compact"})
        stamped = run.create_topic(
            "stamped", 1, limit | {"message.timestamp.type": "LogAppendTime"}
        )
        self.partitions = [(self.plain, 0), (self.plain, 1), (self.compacted, 0), (stamped, 0)]

    def play(self):
        actions = {self.write: 8, self.read: 6, self.look_up: 5, self.epoch_end: 1, self.delete: 1}
        self.run.play(420, actions)
        for version in range(FIRST_PRODUCE_VERSION):
            self.run.mark("before v3")
            produce(self.run, self.plain, 0, batch(random_records(self.run.chance)), version)

    def aim(self, twist):
        """A topic, a partition, the node to ask, and the offsets that the log has."""
        run = self.run
        topic, index = run.chance.choice(self.partitions)
        node, (start, end) = topic.leaders[index], bounds(run, topic, index)
        return (
            run.nowhere if twist == "unknown topic" else topic,
            {"unknown partition": 9, "negative partition": -1}.get(twist, index),
            run.other_than(node) if twist == "not the leader" else node,
            start,
            end,
        )

    def write(self):
        run = self.run
        acks = {"acks 0": 0, "acks 1": 1, "acks 2": 2, "acks 0 in vain": 0}
        twist = run.twist(*_MISSES, *_DAMAGE, *acks, "internal topic", "early zstd")
        topic, index, node, _, end = self.aim("unknown topic" if "in vain" in twist else twist)
        low, high = {"early zstd": (3, 6), "internal topic": (3, 12)}.get(
            twist, (FIRST_PRODUCE_VERSION, 99)
        )
        version = run.version("Produce", low, high)
        codec = ZSTD if twist == "early zstd" else run.chance.randrange(ZSTD + (version >= 7))
        records = batch(random_records(run.chance), codec)
        if twist in _DAMAGE:
            records = _DAMAGE[twist](records)
        if twist == "internal topic":
            topic = Topic("__consumer_offsets", bytes(16), [node])
            node, index = run.side.coordinator("c"), 0
        produce(run, topic, index, records, version, node, acks=acks.get(twist, -1))
        if twist == "acks 0":
            await_end(run, topic, index, end + 1)

    def read(self):
        run, chance = self.run, self.run.chance
        partition_twists = {
            "right epoch": {"current_leader_epoch": 0},
            "future epoch": {"current_leader_epoch": 5},
            "small partition limit": {"partition_max_bytes": chance.choice([0, 1, 300])},
            "last fetched epoch": {"last_fetched_epoch": 0},
        }
        request_twists = {
            "small limit": {"max_bytes": chance.choice([0, 1, 300])},
            "waits in vain": {"min_bytes": 1 << 20, "max_wait_ms": 10},
            "negative limit": {"max_bytes": -1},
            "as a follower": {"replica_id": 77, "replica_state": {"replica_id": 77}},
            "read committed": {"isolation_level": 1},
            "from a rack": {"rack_id": "somewhere"},
        }
        others = ("past the end", "before the start", "with an unknown topic")
        others += ("nothing", "partition twice")
        twist = run.twist(*_MISSES, *partition_twists, *request_twists, *others)
        topic, index, node, start, end = self.aim(twist)
        version = run.version("Fetch")
        if twist == "not the leader" and version >= FIRST_FOLLOWER_FETCH and len(run.nodes) > 1:
            run.mark("at a follower")
        offset = {"past the end": end + 1, "before the start": start - 1}.get(
            twist, chance.randint(max(start, end - 12), end)
        )
        topics = [fetched(topic, index, offset, **partition_twists.get(twist, {}))]
        if twist == "with an unknown topic":
            topics.append(fetched(run.nowhere, 0, 0))
        topics *= {"nothing": 0, "partition twice": 2}.get(twist, 1)
        run.ask("Fetch", node, version, topics=topics, **request_twists.get(twist, {}))

    def look_up(self):
        run, chance = self.run, self.run.chance
        # Each has the first version that knows it.
        specials = {"latest": (-1, 1), "earliest": (-2, 1), "max timestamp": (-3, 7)}
        specials |= {
            "earliest local": (-4, 8),
            "latest tiered": (-5, 9),
            "pending upload": (-6, 11),
        }
        others = ("future epoch", "partition twice", "special too early", "unknown special")
        twist = run.twist(*_MISSES, *specials, *others, "after all records", plain=0.5)
        topic, index, node, start, _ = self.aim(twist)
        timestamp, low = specials.get(twist, (SOME_TIME_MS + chance.randrange(1100), 1))
        version = run.version("ListOffsets", low)
        if twist == "special too early":
            timestamp, first = chance.choice(list(specials.values())[2:])
            version = first - 1
        elif twist == "max timestamp" and topic.name.endswith("stamped"):
            # Two batches may get the same millisecond on one side only.
            topic, node = self.plain, self.plain.leaders[index]
            start, _ = bounds(run, topic, index)
        if twist == "max timestamp" and start:
            run.mark("max timestamp, after a deletion")
        partition = {
            "partition_index": index,
            "timestamp": {"unknown special": -77, "after all records": 2**62}.get(twist, timestamp),
            "current_leader_epoch": 5 if twist == "future epoch" else chance.choice([-1, 0]),
        }
        partitions = [partition] * (2 if twist == "partition twice" else 1)
        list_offset(run, node, topic.name, partitions, version, chance.randrange(2))

    def epoch_end(self):
        run = self.run
        twists = {
            "future epoch": {"current_leader_epoch": 5},
            "asks for a future epoch": {"leader_epoch": 5},
            "asks for no epoch": {"leader_epoch": -1},
        }
        twist = run.twist(*_MISSES, *twists)
        topic, index, node, _, _ = self.aim(twist)
        partitions = [{"partition": index} | twists.get(twist, {})]
        topics = [{"topic": topic.name, "partitions": partitions}]
        run.ask("OffsetForLeaderEpoch", node, replica_id=-1, topics=topics)

    def delete(self):
        run = self.run
        twist = run.twist(*_MISSES, "all", "past the end", "negative offset", "gone already")
        topic, index, node, start, end = self.aim(twist)
        offsets = {"all": -1, "past the end": end + 1, "negative offset": -2, "gone already": 0}
        offset = offsets.get(twist, run.chance.randint(start, (start + end) // 2))
        topics = [
            {"name": topic.name, "partitions": [{"partition_index": index, "offset": offset}]}
        ]
        run.ask("DeleteRecords", node, topics=topics, timeout_ms=60_000)
