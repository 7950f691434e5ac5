"""A fetch session is opened, changed, misused and closed while records arrive."""

from tests.differential.batches import batch, random_records, read_batches
from tests.differential.sequences.partitions import fetched, produce

FIRST_VERSION, FIRST_WITH_IDS = 7, 13
OPEN, CLOSE = 0, -1


class FetchSessions:
    def __init__(self, run):
        self.run = run
        # Node 0 leads the first partition of each.
        self.topics = [run.create_topic(label, 1) for label in "abc"]
        self.offsets = dict.fromkeys((topic.name for topic in self.topics), 0)
        self.session = self.epoch = 0

    def play(self):
        self.open()
        self.run.play(130, {self.write: 4, self.follow: 8, self.open: 1})
        self.fetch(self.session, CLOSE, [])

    def write(self):
        run = self.run
        produce(run, run.chance.choice(self.topics), 0, batch(random_records(run.chance)))

    def fetch(self, session, epoch, topics, version=None, **body):
        self.moved = []
        reply = self.run.ask(
            "Fetch",
            0,
            version or self.version,
            session_id=session,
            session_epoch=epoch,
            topics=[fetched(topic, 0, self.offsets.get(topic.name, 0)) for topic in topics],
            **body,
        )
        for topic in self.topics:
            for answer in reply.responses:
                is_it = answer.get("topic") == topic.name or answer.get("topic_id") == topic.id
                if is_it and (batches := read_batches(answer.partitions[0].records)):
                    self.offsets[topic.name] = batches[-1]["contents"][-1]["offset"] + 1
                    self.moved.append(topic)
        return reply

    def open(self):
        run = self.run
        self.version = run.version("Fetch", FIRST_VERSION)
        if run.twist("close first", plain=2):
            self.fetch(self.session, CLOSE, self.topics[:1])
        topics = run.chance.sample(self.topics, run.chance.randint(1, 3))
        self.session, self.epoch = self.fetch(self.session, OPEN, topics).session_id, 1

    def follow(self):
        run, chance = self.run, self.run.chance
        wrong = {
            "unknown session": (self.session % 2**30 + 1, self.epoch),
            "stale epoch": (self.session, self.epoch + 5),
            "an epoch but no session": (0, 3),
        }
        changes = ("add", "add an unknown topic", "forget", "forget the unknown topic")
        twist = run.twist(*wrong, *changes, "names for ids", "no update")
        topics, forgotten, moved = list(self.moved), [], self.moved
        if twist in wrong:
            self.fetch(*wrong[twist], [])
            self.moved = moved
            return
        if twist == "names for ids":
            other = FIRST_WITH_IDS - 1 if self.version >= FIRST_WITH_IDS else FIRST_WITH_IDS
            self.fetch(self.session, self.epoch, [], other)
            self.open()
            return
        chosen = run.nowhere if "unknown topic" in twist else chance.choice(self.topics)
        if twist.startswith("add") and chosen not in topics:
            topics.append(chosen)
        elif twist.startswith("forget"):
            topics = [topic for topic in topics if topic != chosen]
            forgotten = [chosen.named("topic") | {"partitions": [0]}]
        elif twist == "no update":
            topics = []
        reply = self.fetch(self.session, self.epoch, topics, forgotten_topics_data=forgotten)
        self.epoch += not reply.error_code
