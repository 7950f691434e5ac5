"""Members join and leave a classic group, and it is probed in each state of each rebalance."""

import struct
from dataclasses import dataclass

from streamcluster_wire.errors import ErrorCode
from tests.differential.sequences.group_requests import WRONG_IDENTITIES, GroupRequests, Identity
from tests.differential.sides import eventually

# So long that no member expires, however loaded the machine is.
TIMEOUT_MS = 600_000
FIRST_STATIC_JOIN = 5


@dataclass
class Member:
    instance_id: str | None
    id: str = ""
    user_data: bytes = b""


class ClassicGroups(GroupRequests):
    def __init__(self, run):
        super().__init__(run, [run.create_topic(label, 2) for label in ("read", "unread")])
        # The first is the leader.
        self.members = []
        self.generation = 0
        self.instances = 0

    def play(self):
        changes = {self.add: 4, self.remove: 3, self.resubscribe: 1, self.restart: 1}
        self.run.play(18, changes | {self.empty_and_delete: 1})

    def identities(self):
        return [Identity(each.id, self.generation, each.instance_id) for each in self.members]

    def probe(self, count):
        self.run.play(
            count, self.actions() | {self.heartbeat: 3, self.bad_join: 2, self.bad_sync: 2}
        )

    def state(self):
        (group,) = self.run.side.ask("DescribeGroups", self.node, groups=[self.group]).groups
        return group.group_state

    def join_body(self, member):
        name = self.topics[0].name.encode()
        subscription = struct.pack(">hih", 0, 1, len(name)) + name
        subscription += len(member.user_data).to_bytes(4) + member.user_data
        return {
            "group_id": self.group,
            "session_timeout_ms": TIMEOUT_MS,
            "rebalance_timeout_ms": TIMEOUT_MS,
            "member_id": member.id,
            "group_instance_id": member.instance_id,
            "protocol_type": "consumer",
            "protocols": [{"name": name, "metadata": subscription} for name in ("first", "second")],
        }

    def send_join(self, member):
        run = self.run
        version = run.version("JoinGroup", FIRST_STATIC_JOIN if member.instance_id else 0)
        if not member.id and not member.instance_id and version >= 4:
            reply = run.ask("JoinGroup", self.node, version, **self.join_body(member))
            assert reply.error_code == ErrorCode.MEMBER_ID_REQUIRED
            member.id = reply.member_id
        return run.send("JoinGroup", self.node, version, **self.join_body(member))

    def rebalance(self, first=None):
        """`first` starts it by joining. Without one it has begun already."""
        joins = [(first, self.send_join(first))] if first else []
        others = [member for member in self.members if member is not first]
        if others:
            eventually(lambda: self.state() == "PreparingRebalance", "the rebalance to begin")
            self.probe(4)
        joins += [(member, self.send_join(member)) for member in others]
        for member, receive in joins:
            reply = receive()
            member.id, self.generation = reply.member_id, reply.generation_id
        if first and first not in self.members:
            self.members.append(first)
        self.probe(4)
        # The leader goes last, so the others most often have to wait for it.
        for receive in [self.send_sync(member) for member in reversed(self.members)]:
            receive()
        self.probe(8)

    def sync_body(self, identity):
        return {
            "group_id": self.group,
            "generation_id": identity.generation,
            "member_id": identity.member_id,
            "group_instance_id": identity.instance_id,
        }

    def send_sync(self, member):
        body = self.sync_body(Identity(member.id, self.generation, member.instance_id))
        if member is self.members[0]:
            body["assignments"] = [
                {"member_id": each.id, "assignment": self.run.chance.randbytes(5)}
                for each in self.members
                if self.run.chance.random() < 0.9
            ]
        protocol = {"protocol_type": "consumer", "protocol_name": "first"}
        return self.run.send("SyncGroup", self.node, **body, **protocol)

    def add(self):
        if len(self.members) < 3:
            self.instances += 1
            self.rebalance(Member(self.run.chance.choice([None, None, f"i{self.instances}"])))

    def resubscribe(self):
        if self.members:
            member = self.run.chance.choice(self.members)
            member.user_data += b"+"
            self.rebalance(member)

    def restart(self):
        """A static member comes back without its id, which starts no rebalance."""
        for member in self.members:
            if member.instance_id:
                former, member.id = Identity(member.id, self.generation, member.instance_id), ""
                member.id = self.send_join(member)().member_id
                self.send_sync(member)()
                self.run.ask("Heartbeat", self.node, **self.sync_body(former))
                self.probe(4)

    def remove(self):
        run = self.run
        if not self.members:
            return
        # Among several heirs to a leader, Kafka chooses by the hash of their ids.
        member = run.chance.choice(self.members[len(self.members) > 2 :])
        twist = self.twist("unknown member", "unknown instance", "by instance alone", plain=2)
        node, group = self.aim(twist)
        leaver = {"member_id": member.id, "group_instance_id": member.instance_id} | {
            "unknown member": {"member_id": "stranger"},
            "unknown instance": {"group_instance_id": "stranger"},
            "by instance alone": {"member_id": ""},
        }.get(twist, {})
        reply = run.ask(
            "LeaveGroup", node, group_id=group, member_id=leaver["member_id"], members=[leaver]
        )
        if not reply.error_code and not any(each.error_code for each in reply.get("members", ())):
            self.members.remove(member)
            if self.members:
                self.rebalance()
            else:
                self.probe(8)

    def heartbeat(self):
        twist = self.twist(*WRONG_IDENTITIES)
        node, group = self.aim(twist)
        self.run.ask(
            "Heartbeat", node, **self.sync_body(self.identity(twist)) | {"group_id": group}
        )

    def bad_join(self):
        twists = {
            "unknown member": {"member_id": "stranger"},
            "no group id": {"group_id": ""},
            "short session": {"session_timeout_ms": 1},
            "long session": {"session_timeout_ms": 2**30},
        }
        if self.members:
            twists["no protocols"] = {"protocols": []}
            twists["no protocol type"] = {"protocol_type": ""}
            twists["another protocol type"] = {"protocol_type": "connect"}
            twists["no protocol in common"] = {"protocols": [{"name": "third"}]}
        twist = self.run.twist(*twists, plain=0)
        self.run.ask(
            "JoinGroup", self.aim(twist)[0], **self.join_body(Member(None)) | twists[twist]
        )

    def bad_sync(self):
        run = self.run
        twists = {
            "unknown group": {},
            "no group id": {},
            "unknown member": {},
            "future generation": {},
            "another protocol type": {"protocol_type": "connect"},
            "another protocol": {"protocol_name": "second"},
            "no protocol": {"protocol_type": None, "protocol_name": None},
        }
        twist = run.twist(*twists, plain=0)
        node, group = self.aim(twist)
        body = self.sync_body(self.identity(twist)) | {"group_id": group}
        body |= {"protocol_type": "consumer", "protocol_name": "first"} | twists[twist]
        run.ask("SyncGroup", node, run.version("SyncGroup", 5 if twists[twist] else 0), **body)
