"""Partitions are moved, leaders elected, and log folders described."""

from tests.differential.batches import batch, random_records
from tests.differential.sequences.partitions import produce
from tests.differential.sides import eventually


class Replicas:
    def __init__(self, run):
        self.run = run
        self.topic = run.create_topic("t", 2, {"min.insync.replicas": "1"})
        for index in range(2):
            produce(run, self.topic, index, batch(random_records(run.chance)))

    def play(self):
        actions = (self.reassign, self.list_moves, self.elect, self.describe_dirs, self.alter_dir)
        self.run.play(60, dict.fromkeys((*actions, self.prefer_another), 1))

    def some_partitions(self, *own_twists):
        """The twist, a topic's name and some of its partitions."""
        run = self.run
        twist = run.twist("unknown topic", "unknown partition", *own_twists)
        name = run.nowhere.name if twist == "unknown topic" else self.topic.name
        indexes = run.chance.sample(range(2), run.chance.randint(1, 2))
        return twist, name, [9] if twist == "unknown partition" else indexes

    def reassign(self):
        run = self.run
        wrong = {"cancel": None, "no node": [], "a stranger": [77], "a node twice": [0, 0]}
        twist, name, indexes = self.some_partitions(*wrong, "factor is fixed")
        # The leader stays, since the two choose differently among heirs that are equally good.
        leader = run.side.describe(self.topic.name).partitions
        partitions = []
        for index in indexes:
            kept = next((p.leader_id for p in leader if p.partition_index == index), 0)
            nodes = [node for node in run.nodes if node == kept or run.chance.random() < 0.7]
            run.chance.shuffle(nodes)
            partitions.append({"partition_index": index, "replicas": wrong.get(twist, nodes)})
        self.move(
            allow_replication_factor_change=twist != "factor is fixed",
            topics=[{"name": name, "partitions": partitions}],
        )

    def move(self, **body):
        run = self.run
        run.ask("AlterPartitionReassignments", run.any_node(), **body)
        run.side.settle()
        eventually(lambda: not run.side.ask("ListPartitionReassignments").topics, "the moves")
        self.show()

    def show(self):
        self.run.side.settle(self.topic.name)
        self.run.ask("Metadata", 0, topics=[{"name": self.topic.name}])

    def list_moves(self):
        twist, name, indexes = self.some_partitions("all")
        topics = None if twist == "all" else [{"name": name, "partition_indexes": indexes}]
        self.run.ask("ListPartitionReassignments", self.run.any_node(), topics=topics)

    def elect(self):
        run = self.run
        kinds = {"unclean": 1, "unknown election type": 9}
        twist, name, indexes = self.some_partitions(*kinds)
        run.ask(
            "ElectLeaders",
            run.any_node(),
            election_type=kinds.get(twist, 0),
            topic_partitions=[{"topic": name, "partitions": indexes}],
        )
        self.show()

    def prefer_another(self):
        """An election that is needed, given more than one node."""
        run, name = self.run, self.topic.name
        (first,) = (p for p in run.side.describe(name).partitions if p.partition_index == 0)
        partition = {"partition_index": 0, "replicas": run.replicas(first.leader_id + 1)}
        self.move(topics=[{"name": name, "partitions": [partition]}])
        asked = [{"topic": name, "partitions": [0]}]
        run.ask("ElectLeaders", 0, run.deal("needed", [0, 1, 2]), topic_partitions=asked)
        self.show()

    def describe_dirs(self):
        twist, name, indexes = self.some_partitions("all")
        topics = None if twist == "all" else [{"topic": name, "partitions": indexes}]
        self.run.ask("DescribeLogDirs", self.run.any_node(), topics=topics)

    def alter_dir(self):
        run, node = self.run, self.run.any_node()
        twist, name, indexes = self.some_partitions("unknown folder")
        (folder,) = run.side.ask("DescribeLogDirs", node).results
        path = "/no/such/folder" if twist == "unknown folder" else folder.log_dir
        topics = [{"name": name, "partitions": indexes}]
        run.ask("AlterReplicaLogDirs", node, dirs=[{"path": path, "topics": topics}])
