"""Two producers, one of each version of the protocol (KIP-890), write, commit offsets and end."""

from collections import Counter
from dataclasses import dataclass, field

from streamcluster_wire.errors import ErrorCode
from tests.differential.batches import batch, random_records
from tests.differential.sequences.partitions import bounds, fetched, list_offset, produce
from tests.differential.sides import LATEST, TRANSACTION, eventually

TIMEOUT_MS = 600_000
# The first version of each request that belongs to transactions V2.
FIRST_V2 = {"Produce": 12, "TxnOffsetCommit": 5, "EndTxn": 5}
_WRONG_PRODUCERS = ("old epoch", "future epoch", "another producer id", "unknown transactional id")


@dataclass
class Producer:
    name: str
    is_v2: bool
    node: int
    id: int = -1
    epoch: int = -1
    # By partition, for this epoch.
    sequences: Counter = field(default_factory=Counter)

    def take(self, reply):
        if not reply.error_code and reply.get("producer_id", -1) >= 0:
            if (reply.producer_id, reply.producer_epoch) != (self.id, self.epoch):
                self.sequences.clear()
            self.id, self.epoch = reply.producer_id, reply.producer_epoch


class Transactions:
    def __init__(self, run):
        self.run = run
        # Markers are years newer than the records, and Kafka's fetch ends where a segment does.
        self.topic = run.create_topic("t", 2, {"segment.ms": str(2**62)})
        self.group = f"{run.prefix}g"
        names = {f"{run.prefix}v1": False, f"{run.prefix}v2": True}
        self.producers = [
            Producer(name, is_v2, run.side.coordinator(name, TRANSACTION))
            for name, is_v2 in names.items()
        ]

    def play(self):
        for producer in self.producers:
            self.init(producer)
        changes = {self.write: 8, self.commit_offsets: 4, self.end: 5, self.init_again: 2}
        brokers = {self.verify: 1, self.write_marker: 1}
        views = (self.read, self.read, self.stable_offset, self.fetch_offsets, self.describe)
        views += (self.list_transactions, self.describe_producers)
        self.run.play(340, changes | brokers | Counter(views))
        for producer in self.producers:
            self.add_partition(producer, 0, "")
            self.init_again(producer, "future epoch")

    def version(self, api, producer):
        first = FIRST_V2[api]
        low = 3 if api == "Produce" else 0
        return self.run.version(api, *((first,) if producer.is_v2 else (low, first - 1)))

    def identity(self, producer, twist):
        return {
            "transactional_id": producer.name + "?" * (twist == "unknown transactional id"),
            "producer_id": 2**60 if twist == "another producer id" else producer.id,
            # One behind could be a retry, which `end` has its own twist for.
            "producer_epoch": {
                "old epoch": max(0, producer.epoch - 2),
                "future epoch": producer.epoch + 2,
            }.get(twist, producer.epoch),
        }

    def ask_coordinator(self, api, identity, twist, version=None, body=None):
        run = self.run
        node = run.side.coordinator(identity["transactional_id"], TRANSACTION)
        node = run.other_than(node) if twist == "not the coordinator" else node
        return run.ask(api, node, version, **identity if body is None else body)

    def await_markers(self, producer):
        def is_over():
            asked = {"transactional_ids": [producer.name]}
            reply = self.run.side.ask("DescribeTransactions", producer.node, **asked)
            return not reply.transaction_states[0].transaction_state.startswith("Prepare")

        eventually(is_over, "the transaction's markers")

    def init(self, producer, twist="", **fields):
        body = {"transactional_id": producer.name, "transaction_timeout_ms": TIMEOUT_MS} | fields
        version = self.run.version("InitProducerId", 3 if "producer_id" in fields else 0)
        reply = self.ask_coordinator("InitProducerId", body, twist, version)
        self.await_markers(producer)
        if reply.error_code == ErrorCode.CONCURRENT_TRANSACTIONS:
            # "Ask again when the open transaction is aborted": only the second answer counts.
            self.run.mark(self.run.steps.pop().twist)
            reply = self.ask_coordinator("InitProducerId", body, twist, version)
        producer.take(reply)

    def init_again(self, producer=None, twist=None):
        producer = producer or self.run.chance.choice(self.producers)
        own = {"producer_id": producer.id, "producer_epoch": producer.epoch}
        twists = {
            "bumps its epoch": own,
            "future epoch": own | {"producer_epoch": producer.epoch + 2},
            "another producer id": own | {"producer_id": 2**60},
            "no timeout": {"transaction_timeout_ms": 0},
            "long timeout": {"transaction_timeout_ms": 2**30},
            "empty transactional id": {"transactional_id": ""},
            "not the coordinator": {},
        }
        twist = self.run.twist(twist, plain=0) if twist else self.run.twist(*twists)
        self.init(producer, twist, **twists.get(twist, {}))
        if twist == "future epoch":
            self.run.mark("after a fenced InitProducerId")
            self.run.ask("DescribeTransactions", producer.node, transactional_ids=[producer.name])
            self.init(producer)

    def add_partition(self, producer, index, twist):
        identity = self.identity(producer, twist)
        indexes = [index, 9] if twist == "unknown partition" else [index]
        fields = identity | {"topics": [{"name": self.topic.name, "partitions": indexes}]}
        body = {f"v3_and_below_{name}": value for name, value in fields.items()}
        version = self.run.version("AddPartitionsToTxn", 0, 3)
        self.ask_coordinator("AddPartitionsToTxn", identity, twist, version, body)

    def write(self):
        run, chance = self.run, self.run.chance
        producer, index = chance.choice(self.producers), chance.randrange(2)
        if not producer.is_v2 and chance.random() < 0.9:
            twist = run.twist(
                *_WRONG_PRODUCERS, "not the coordinator", "unknown partition", plain=4
            )
            self.add_partition(producer, index, twist)
        others = ("gap", "no transactional id", "not transactional")
        twist = run.twist("old epoch", *_WRONG_PRODUCERS[2:], *others, plain=3)
        identity, records = self.identity(producer, twist), random_records(chance)
        sequence = producer.sequences[index] + 3 * (twist == "gap")
        stamp = identity["producer_id"], identity["producer_epoch"], sequence
        result = produce(
            run,
            self.topic,
            index,
            batch(records, producer=stamp, transactional=twist != "not transactional"),
            self.version("Produce", producer),
            transactional_id=None if twist in others[1:] else identity["transactional_id"],
        )
        if not result.error_code:
            producer.sequences[index] = sequence + len(records)

    def commit_offsets(self):
        run, chance = self.run, self.run.chance
        producer = chance.choice(self.producers)
        if not producer.is_v2 and chance.random() < 0.9:
            twist = run.twist(*_WRONG_PRODUCERS, "not the coordinator", plain=4)
            identity = self.identity(producer, twist) | {"group_id": self.group}
            self.ask_coordinator("AddOffsetsToTxn", identity, twist)
        others = ("unknown topic", "unknown partition", "unknown member", "long metadata")
        twist = run.twist("old epoch", *_WRONG_PRODUCERS[2:], *others, plain=2)
        partition = {
            "partition_index": 9 if twist == "unknown partition" else chance.randrange(2),
            "committed_offset": chance.randrange(100),
            "committed_leader_epoch": chance.choice([-1, 0]),
            "committed_metadata": "x" * 5000 if twist == "long metadata" else "note",
        }
        topic = run.nowhere if twist == "unknown topic" else self.topic
        member = {"member_id": "stranger", "generation_id_or_member_epoch": 3}
        run.ask(
            "TxnOffsetCommit",
            run.side.coordinator(self.group),
            self.version("TxnOffsetCommit", producer),
            group_id=self.group,
            topics=[topic.named() | {"partitions": [partition]}],
            **self.identity(producer, twist) | (member if twist == "unknown member" else {}),
        )

    def end(self):
        run = self.run
        producer = run.chance.choice(self.producers)
        twist = run.twist(*_WRONG_PRODUCERS, "not the coordinator", plain=4)
        body = self.identity(producer, twist) | {"committed": run.chance.random() < 0.6}
        version = self.version("EndTxn", producer)
        producer.take(self.ask_coordinator("EndTxn", body, twist, version))
        self.await_markers(producer)
        if not twist and (again := run.twist("again", "again, the other way")):
            body["committed"] ^= again != "again"
            producer.take(self.ask_coordinator("EndTxn", body, again, version))
            self.await_markers(producer)

    def verify(self):
        """As a partition's leader asks it."""
        run = self.run
        producer = run.chance.choice(self.producers)
        twist = run.twist(*_WRONG_PRODUCERS, "adds", plain=2)
        identity = self.identity(producer, twist)
        topics = [{"name": self.topic.name, "partitions": [run.chance.randrange(2)]}]
        body = {"transactions": [identity | {"verify_only": twist != "adds", "topics": topics}]}
        version = run.version("AddPartitionsToTxn", 4)
        self.ask_coordinator("AddPartitionsToTxn", identity, twist, version, body)

    def write_marker(self):
        """As `kafka-transactions abort` asks it, for a producer that has nothing open."""
        run = self.run
        twists = {"old epoch": {"producer_epoch": 4}, "old coordinator": {"coordinator_epoch": 1}}
        twist = run.twist(*twists, "unknown topic", "unknown partition", "not the leader")
        name = run.nowhere.name if twist == "unknown topic" else self.topic.name
        topics = [{"name": name, "partition_indexes": [9 if twist == "unknown partition" else 0]}]
        marker = {
            "producer_id": 2**61,
            "producer_epoch": 5,
            "coordinator_epoch": 2,
            "topics": topics,
        }
        node = run.other_than(0) if twist == "not the leader" else 0
        run.ask("WriteTxnMarkers", node, markers=[marker | twists.get(twist, {})])

    def read(self):
        run, index = self.run, self.run.chance.randrange(2)
        _, end = bounds(run, self.topic, index)
        topics = [fetched(self.topic, index, run.chance.randint(max(0, end - 25), end))]
        node = self.topic.leaders[index]
        run.ask("Fetch", node, topics=topics, isolation_level=run.chance.choice([0, 1, 1]))

    def stable_offset(self):
        run, index = self.run, self.run.chance.randrange(2)
        partitions = [{"partition_index": index, "timestamp": LATEST}]
        list_offset(run, self.topic.leaders[index], self.topic.name, partitions, None, 1)

    def fetch_offsets(self):
        run, indexes = self.run, {"partition_indexes": [0, 1]}
        run.ask(
            "OffsetFetch",
            run.side.coordinator(self.group),
            group_id=self.group,
            topics=[{"name": self.topic.name} | indexes],
            groups=[{"group_id": self.group, "topics": [self.topic.named() | indexes]}],
            require_stable=run.chance.random() < 0.7,
        )

    def describe(self):
        twist = self.run.twist("unknown transactional id", "not the coordinator", plain=3)
        identity = self.identity(self.run.chance.choice(self.producers), twist)
        body = {"transactional_ids": [identity["transactional_id"]]}
        self.ask_coordinator("DescribeTransactions", identity, twist, body=body)

    def list_transactions(self):
        run = self.run
        producer = run.chance.choice(self.producers)
        twists = {
            "by state": {"state_filters": ["Ongoing", "CompleteAbort"]},
            "unknown state": {"state_filters": ["Odd"]},
            "by producer": {"producer_id_filters": [producer.id]},
            "by duration": {"duration_filter": 10 * TIMEOUT_MS},
            "by pattern": {"transactional_id_pattern": ".*v[2-9]"},
            "bad pattern": {"transactional_id_pattern": "("},
        }
        run.ask("ListTransactions", producer.node, **twists.get(run.twist(*twists, plain=0.5), {}))

    def describe_producers(self):
        index = self.run.chance.randrange(2)
        topics = [{"name": self.topic.name, "partition_indexes": [index]}]
        self.run.ask("DescribeProducers", self.topic.leaders[index], topics=topics)
