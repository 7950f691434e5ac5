"""A group changes from the classic protocol and back while in use, and one subscribes by regex."""

import struct

from tests.differential.sides import eventually

TIMEOUT_MS = 600_000
PARTITIONS = 4


class GroupChanges:
    def __init__(self, run):
        self.run = run
        self.topic = run.create_topic("t", PARTITIONS)

    def play(self):
        for label in "abc":
            self.use(label)
            self.change_protocol()
        self.use("regex")
        self.subscribe_by_regex()
        self.use("refused")
        self.ask("JoinGroup", session_timeout_ms=TIMEOUT_MS, protocol_type="consumer", protocols=[])
        self.run.mark("after a refused join")
        self.run.ask("DeleteGroups", self.node, groups_names=[self.group])

    def use(self, label):
        self.group = self.run.prefix + label
        self.node = self.run.side.coordinator(self.group)
        self.classic = {"member_id": "", "generation_id": -1}
        self.consumer = {"member_id": "m", "member_epoch": 0, "topic_partitions": []}

    def ask(self, api, version=None, **body):
        return self.run.ask(api, self.node, version, group_id=self.group, **body)

    def describe(self):
        self.run.ask("DescribeGroups", self.node, groups=[self.group])
        self.run.ask("ConsumerGroupDescribe", self.node, group_ids=[self.group])

    def encoded(self, partitions):
        """A list of one topic and its partitions, as the classic consumer writes it."""
        name = self.topic.name.encode()
        count = len(partitions)
        return struct.pack(f">ih{len(name)}si{count}i", 1, len(name), name, count, *partitions)

    def rejoin(self):
        """As an eager consumer does, which gives up all its partitions first."""
        name = self.topic.name.encode()
        subscription = struct.pack(f">hih{len(name)}sii", 1, 1, len(name), name, -1, 0)
        join = {"session_timeout_ms": TIMEOUT_MS, "rebalance_timeout_ms": TIMEOUT_MS}
        join |= {"protocol_type": "consumer"}
        join["protocols"] = [{"name": "range", "metadata": subscription}]
        version = self.run.version("JoinGroup")
        reply = self.ask("JoinGroup", version, member_id=self.classic["member_id"], **join)
        if reply.error_code:
            reply = self.ask("JoinGroup", version, member_id=reply.member_id, **join)
        self.classic = {"member_id": reply.member_id, "generation_id": reply.generation_id}
        everything = b"\0\0" + self.encoded(range(PARTITIONS)) + b"\xff" * 4
        shares = [{"member_id": each.member_id, "assignment": everything} for each in reply.members]
        protocol = {"protocol_type": "consumer", "protocol_name": "range"}
        self.ask("SyncGroup", assignments=shares, **self.classic, **protocol)

    def heartbeat(self, **fields):
        reply = self.ask("ConsumerGroupHeartbeat", 1, **self.consumer | fields)
        self.consumer["member_epoch"] = reply.member_epoch
        if reply.assignment:
            self.consumer["topic_partitions"] = reply.assignment.topic_partitions

    def commit_as_classic(self):
        partitions = [{"partition_index": 3, "committed_offset": self.run.chance.randrange(100)}]
        self.ask(
            "OffsetCommit",
            member_id=self.classic["member_id"],
            generation_id_or_member_epoch=self.classic["generation_id"],
            topics=[self.topic.named() | {"partitions": partitions}],
        )

    def change_protocol(self):
        self.rejoin()
        self.describe()
        names = {"subscribed_topic_names": [self.topic.name]}
        self.heartbeat(rebalance_timeout_ms=TIMEOUT_MS, server_assignor="range", **names)
        for _ in range(2):
            self.describe()
            self.commit_as_classic()
            if self.ask("Heartbeat", **self.classic).error_code:
                self.rejoin()
            self.heartbeat()
        if self.run.chance.random() < 0.4:
            leaver = {"member_id": self.classic["member_id"]}
            self.ask("LeaveGroup", members=[leaver], **leaver)
            self.heartbeat()
        else:
            self.heartbeat(member_epoch=-1)
            self.describe()
            self.ask("Heartbeat", **self.classic)
            self.rejoin()
        self.describe()

    def subscribe_by_regex(self):
        run, regex = self.run, f"{self.run.prefix}[s-u]"
        run.mark("by regex")
        self.heartbeat(rebalance_timeout_ms=TIMEOUT_MS, subscribed_topic_regex=regex)

        def is_assigned():
            body = self.consumer | {"group_id": self.group}
            reply = run.side.ask("ConsumerGroupHeartbeat", self.node, **body)
            self.consumer["member_epoch"] = reply.member_epoch
            return reply.assignment and reply.assignment.topic_partitions

        if not self.consumer["topic_partitions"]:
            eventually(is_assigned, "the regex to be resolved")
        run.mark("by regex")
        run.ask("ConsumerGroupDescribe", self.node, group_ids=[self.group])
