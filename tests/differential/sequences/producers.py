"""Idempotent producers write, repeat themselves, skip ahead and change epochs."""

from dataclasses import dataclass, field

from tests.differential.batches import batch, random_records
from tests.differential.sequences.partitions import bounds, fetched, produce


@dataclass
class Producer:
    id: int
    epoch: int = 0
    sequence: int = 0
    # The batches that were accepted.
    sent: list[bytes] = field(default_factory=list)


class Producers:
    def __init__(self, run):
        self.run = run
        self.topic = run.create_topic("t", 1)
        self.producers = []

    def play(self):
        self.init()
        self.run.play(160, {self.init: 1, self.write: 12, self.describe: 2, self.read: 1})

    def init(self):
        run, body = self.run, {"transactional_id": None, "transaction_timeout_ms": -1}
        twist = (
            run.twist("known id", "id without epoch", "epoch without id") if self.producers else ""
        )
        if twist in ("known id", "id without epoch"):
            body["producer_id"] = self.producers[0].id
        if twist in ("known id", "epoch without id"):
            body["producer_epoch"] = 0
        reply = run.ask("InitProducerId", run.any_node(), **body)
        if not reply.error_code:
            self.producers = [*self.producers[-1:], Producer(reply.producer_id)]

    def write(self):
        run, chance = self.run, self.run.chance
        producer = chance.choice(self.producers)
        epoch, sequence = producer.epoch, producer.sequence
        twists = {
            "gap": (epoch, sequence + 3),
            "overlap": (epoch, max(0, sequence - 1)),
            "no sequence": (epoch, -1),
            "new epoch": (epoch + 1, 0),
            "new epoch, not from 0": (epoch + 1, 4),
            "old epoch": (max(0, epoch - 1), sequence),
        }
        twist = run.twist(*twists, "again", "again, long after", plain=2)
        if twist.startswith("again") and producer.sent:
            recent = producer.sent[-5:] if twist == "again" else producer.sent[:1]
            produce(run, self.topic, 0, chance.choice(recent))
            return
        epoch, sequence = twists.get(twist, (epoch, sequence))
        records = random_records(chance)
        data = batch(records, producer=(producer.id, epoch, sequence))
        _, end = bounds(run, self.topic, 0)
        if produce(run, self.topic, 0, data).base_offset == end:
            producer.epoch, producer.sequence = epoch, sequence + len(records)
            producer.sent.append(data)

    def describe(self):
        run, topic = self.run, self.topic
        twist = run.twist("unknown topic", "bad name", "unknown partition", "no partitions")
        name = {"unknown topic": run.nowhere.name, "bad name": "a b"}.get(twist, topic.name)
        indexes = {"unknown partition": [0, 9], "no partitions": []}.get(twist, [0])
        topics = [{"name": name, "partition_indexes": indexes}]
        run.ask("DescribeProducers", topic.leaders[0], topics=topics)

    def read(self):
        _, end = bounds(self.run, self.topic, 0)
        topics = [fetched(self.topic, 0, max(0, end - 20))]
        self.run.ask("Fetch", self.topic.leaders[0], topics=topics)
