"""Topics are created, grown, described and deleted."""

from tests.differential.run import UNKNOWN_ID, error_codes

BAD_NAMES = ("", ".", "..", "a b", "é", "x" * 250)


class Topics:
    def __init__(self, run):
        self.run = run
        self.names = [run.prefix + label for label in ("a", "b", "c.d", "e", "f")]
        # Those that exist, as Metadata gives them.
        self.known = {}

    def play(self):
        actions = {self.create: 5, self.grow: 3, self.delete: 2, self.metadata: 5, self.page: 2}
        self.run.play(170, actions)
        for name in self.known:
            self.run.side.ask("DeleteTopics", topics=[{"name": name}], timeout_ms=60_000)

    def change(self, api, version=None, **body):
        if 0 in error_codes(self.run.ask(api, self.run.any_node(), version, **body)):
            self.changed()

    def changed(self):
        side = self.run.side
        side.settle()
        described = map(side.describe, self.names)
        self.known = {topic.name: topic for topic in described if not topic.error_code}
        for name, topic in self.known.items():
            self.run.mapping.note_topic(name, topic.topic_id)

    def some_name(self):
        return self.run.chance.choice(list(self.known) or self.names)

    def create(self):
        run, chance = self.run, self.run.chance
        if len(self.known) == len(self.names):
            self.change("DeleteTopics", 5, topic_names=self.names[1:], timeout_ms=60_000)
        name = chance.choice([name for name in self.names if name not in self.known])
        topic = {
            "name": name,
            "num_partitions": chance.choice([-1, 1, 2, 3]),
            "replication_factor": chance.choice([-1, 1, len(run.nodes)]),
            "configs": chance.choice([[], [{"name": "retention.ms", "value": "86400000"}]]),
        }

        def assigned(*replicas, first=0):
            assignments = [
                {"partition_index": index, "broker_ids": nodes}
                for index, nodes in enumerate(replicas, first)
            ]
            return {"num_partitions": -1, "replication_factor": -1, "assignments": assignments}

        twists = {
            "assigned": assigned(run.replicas(0), run.replicas(1)),
            "exists": {"name": self.some_name()},
            "bad name": {"name": chance.choice(BAD_NAMES)},
            "no partitions": {"num_partitions": chance.choice([0, -2])},
            "no replicas": {"replication_factor": chance.choice([0, -2])},
            "too many replicas": {"replication_factor": 4},
            "assigned and counted": assigned([0]) | {"num_partitions": 1},
            "assigned from 1": assigned([0], first=1),
            "assigned to a stranger": assigned([77]),
            "assigned twice to a node": assigned([0, 0]),
            "assigned to no node": assigned([]),
            "assigned unevenly": assigned([0], run.replicas(0)),
            "unknown setting": {"configs": [{"name": "no.such", "value": "1"}]},
            "bad setting": {"configs": [{"name": "retention.ms", "value": "soon"}]},
            "null setting": {"configs": [{"name": "retention.ms", "value": None}]},
        }
        if self.names[2] in self.known:
            twists["collides"] = {"name": self.names[2].replace(".", "_")}
        twist = run.twist(*twists, "named twice", "validate only", plain=0.6)
        topics = [topic | twists.get(twist, {})] * (2 if twist == "named twice" else 1)
        self.change("CreateTopics", topics=topics, validate_only=twist == "validate only")

    def grow(self):
        run, name = self.run, self.some_name()
        partitions = self.known[name].partitions if name in self.known else []
        factor = len(partitions[0].replica_nodes) if partitions else 1
        topic = {"name": name, "count": len(partitions) + 1, "assignments": None}
        twists = {
            "assigned": {"assignments": [{"broker_ids": run.replicas(1)[:factor]}]},
            "unknown topic": {"name": run.nowhere.name},
            "no more": {"count": len(partitions)},
            "fewer": {"count": len(partitions) - 1},
            "too few assignments": {"assignments": []},
            "assigned to a stranger": {"assignments": [{"broker_ids": [77] * factor}]},
            "another factor": {
                "assignments": [{"broker_ids": run.nodes[: 2 if factor > 2 else 3]}]
            },
        }
        twist = run.twist(*twists, "named twice", "validate only")
        topics = [topic | twists.get(twist, {})] * (2 if twist == "named twice" else 1)
        options = {"timeout_ms": 60_000, "validate_only": twist == "validate only"}
        self.change("CreatePartitions", topics=topics, **options)

    def delete(self):
        run, name = self.run, self.some_name()
        topic_id = self.known[name].topic_id if name in self.known else UNKNOWN_ID
        by_name = {"unknown topic": [run.nowhere.name], "bad name": ["a b"], "twice": [name] * 2}
        by_id = {
            "by id": [{"topic_id": topic_id}],
            "unknown id": [{"topic_id": UNKNOWN_ID}],
            "id twice": [{"topic_id": topic_id}] * 2,
            "name and id": [{"name": name, "topic_id": topic_id}],
            "neither name nor id": [{}],
            "by name and again by id": [{"name": name}, {"topic_id": topic_id}],
        }
        twist = run.twist(*by_name, *by_id)
        names = by_name.get(twist, [name])
        self.change(
            "DeleteTopics",
            run.version("DeleteTopics", 6 if twist in by_id else 0),
            topic_names=names,
            topics=by_id.get(twist, [{"name": name} for name in names]),
            timeout_ms=60_000,
        )

    def metadata(self):
        run, chance, name = self.run, self.run.chance, self.some_name()
        topic_id = self.known[name].topic_id if name in self.known else UNKNOWN_ID
        # The first version that can say it, and the topics.
        twists = {
            "all": (1, None),
            "empty list": (0, []),
            "unknown topic": (4, [{"name": name}, {"name": run.nowhere.name}]),
            "bad name": (0, [{"name": chance.choice(BAD_NAMES)}]),
            "named twice": (4, [{"name": name}] * 2),
            "internal": (0, [{"name": "__consumer_offsets"}, {"name": "__transaction_state"}]),
            "by id": (10, [{"name": None, "topic_id": topic_id}]),
            "unknown id": (12, [{"name": None, "topic_id": UNKNOWN_ID}]),
            "created on first use": (0, [{"name": chance.choice(self.names)}]),
        }
        twist = run.twist(*twists, plain=2)
        low, topics = twists.get(twist, (0, [{"name": name} for name in self.known]))
        run.ask(
            "Metadata",
            run.any_node(),
            run.version("Metadata", low),
            topics=topics,
            allow_auto_topic_creation=twist == "created on first use",
            include_cluster_authorized_operations=chance.random() < 0.5,
            include_topic_authorized_operations=chance.random() < 0.5,
        )
        if twist == "created on first use":
            run.side.await_topic(topics[0]["name"])
            self.changed()

    def page(self):
        run, chance = self.run, self.run.chance
        names, cursor = chance.sample(self.names, chance.randint(1, len(self.names))), None
        match run.twist("bad name", "cursor elsewhere", "negative cursor", "cursor past the end"):
            case "bad name":
                names.append("a b")
            case "cursor elsewhere":
                cursor = {"topic_name": run.nowhere.name}
            case "negative cursor":
                cursor = {"topic_name": names[0], "partition_index": -1}
            case "cursor past the end":
                cursor = {"topic_name": names[0], "partition_index": 50}
        asked = {
            "topics": [{"name": name} for name in names],
            "response_partition_limit": chance.choice([1, 2, 3, 2000]),
        }
        while cursor := run.ask("DescribeTopicPartitions", 0, cursor=cursor, **asked).next_cursor:
            pass
