"""Members of the consumer protocol (KIP-848) come, go and subscribe, and the group converges."""

from dataclasses import dataclass, field

from tests.differential.sequences.group_requests import GroupRequests, Identity

JOIN, LEAVE, LEAVE_FOR_NOW = 0, -1, -2
# So many that any number of members here gets equal shares, whatever the assignor prefers.
PARTITIONS = 6


@dataclass
class Member:
    id: str
    instance_id: str | None
    epoch: int = JOIN
    owned: list = field(default_factory=list)


class ConsumerGroups(GroupRequests):
    def __init__(self, run):
        super().__init__(run, [run.create_topic("read", PARTITIONS), run.create_topic("more", 2)])
        self.members = []
        self.joined = 0
        self.assignor = run.chance.choice([None, "uniform", "range"])

    def play(self):
        changes = {self.add: 4, self.remove: 2, self.resubscribe: 1, self.restart: 1}
        self.run.play(18, changes | {self.empty_and_delete: 1})

    def identities(self):
        return [Identity(each.id, each.epoch, each.instance_id) for each in self.members]

    def probe(self, count):
        self.run.play(count, self.actions() | {self.bad_heartbeat: 6, self.describe_consumers: 3})

    def body(self, member):
        body = {"group_id": self.group, "member_id": member.id, "member_epoch": member.epoch}
        body |= {"instance_id": member.instance_id, "topic_partitions": member.owned}
        if member.epoch == JOIN:
            body |= {"rebalance_timeout_ms": 600_000, "server_assignor": self.assignor}
            body |= {"subscribed_topic_names": [self.topics[0].name], "rack_id": "somewhere"}
        return body

    def heartbeat(self, member, version=None, **fields):
        """Whether it changed the member."""
        before = member.epoch, member.owned
        body = self.body(member) | fields
        reply = self.run.ask("ConsumerGroupHeartbeat", self.node, version, **body)
        assert not reply.error_code, reply
        member.id, member.epoch = reply.member_id or member.id, reply.member_epoch
        if reply.assignment:
            member.owned = sorted(
                (
                    {"topic_id": each.topic_id, "partitions": sorted(each.partitions)}
                    for each in reply.assignment.topic_partitions
                ),
                key=repr,
            )
        return (member.epoch, member.owned) != before

    def converge(self):
        chance = self.run.chance
        is_changing = True
        while is_changing:
            self.probe(3)
            order = chance.sample(self.members, len(self.members))
            is_changing = any([self.heartbeat(member) for member in order])  # noqa: C419
        owned = [
            index
            for member in self.members
            for topic in member.owned
            if topic["topic_id"] == self.topics[0].id
            for index in topic["partitions"]
        ]
        assert sorted(owned) == list(range(PARTITIONS if self.members else 0))
        self.probe(6)

    def add(self):
        if len(self.members) < 3:
            self.joined += 1
            version = self.run.version("ConsumerGroupHeartbeat")
            instance_id = self.run.chance.choice([None, None, f"i{self.joined}"])
            # From version 1 on, a member makes up its own id.
            member = Member(
                f"m{self.joined}" if version or self.assignor == "range" else "", instance_id
            )
            self.heartbeat(member, version)
            self.members.append(member)
            self.converge()

    def remove(self):
        if self.members:
            member = self.members.pop(self.run.chance.randrange(len(self.members)))
            self.heartbeat(member, member_epoch=LEAVE, topic_partitions=None)
            self.converge()

    def resubscribe(self):
        """One member takes on a second topic, and gives it up."""
        if self.members:
            member = self.run.chance.choice(self.members)
            if len(self.members) == 1:
                self.heartbeat(member, subscribed_topic_names=[t.name for t in self.topics])
                self.converge()
            self.heartbeat(
                member, subscribed_topic_names=[self.topics[0].name, self.run.nowhere.name]
            )
            self.converge()
            self.heartbeat(member, subscribed_topic_names=[self.topics[0].name])
            self.converge()

    def restart(self):
        """A static member leaves for now, and another process takes its place."""
        for place, member in enumerate(self.members):
            if member.instance_id:
                heir = Member(
                    f"{member.id[:3] if len(member.id) < 9 else place}+", member.instance_id
                )
                self.run.ask("ConsumerGroupHeartbeat", self.node, **self.body(heir))
                self.heartbeat(member, member_epoch=LEAVE_FOR_NOW, topic_partitions=None)
                self.describe_consumers()
                self.heartbeat(heir)
                self.members[place] = heir
                self.converge()

    def bad_heartbeat(self):
        run = self.run
        joining = {
            "no group id": {"group_id": ""},
            "no member id": {"member_id": ""},
            "empty instance id": {"instance_id": ""},
            "empty rack": {"rack_id": ""},
            "no rebalance timeout": {"rebalance_timeout_ms": -1},
            "no subscription": {"subscribed_topic_names": None},
            "joins as an owner": {"topic_partitions": [{"topic_id": self.topics[0].id}]},
            "unknown assignor": {"server_assignor": "odd"},
            "bad regex": {"subscribed_topic_regex": "("},
            "unknown member": {"member_epoch": 3},
            "unknown member leaves": {"member_epoch": LEAVE},
            "leaves for now, but is not static": {"member_epoch": LEAVE_FOR_NOW},
            "epoch below -2": {"member_epoch": -3},
        }
        twist = run.twist(*joining, "future epoch", "unknown instance", "classic join", plain=0)
        version = run.version("ConsumerGroupHeartbeat", twist in ("no member id", "bad regex"))
        body = self.body(Member("stranger", None)) | joining.get(twist, {"member_epoch": 3})
        if self.members and twist not in joining:
            member = run.chance.choice(self.members)
            changed = {"member_epoch": member.epoch + 5}
            body = self.body(member) | ({"instance_id": "odd"} if "instance" in twist else changed)
        if twist == "classic join" and self.members:
            protocol = {"protocol_type": "connect", "protocols": [{"name": "first"}]}
            timeout = {"session_timeout_ms": 600_000, "member_id": "stranger"}
            run.ask("JoinGroup", self.node, group_id=self.group, **protocol, **timeout)
        else:
            run.ask("ConsumerGroupHeartbeat", self.aim(twist)[0], version, **body)
