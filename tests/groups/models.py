"""Consumers of both protocols for the rig, which behave as the real clients do.

`step` sends the next request or takes in the answer to the last. `owned` is what the consumer may
be reading: it takes partitions as soon as it is given them, and gives them up a step later.
"""

import itertools
import struct

from streamcluster_wire.codec import decoder, encoder
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import consumer_groups as messages
from streamcluster_wire.messages import groups
from tests.groups.rig import GROUP

SESSION = 45
REBALANCE = 300
_numbers = itertools.count()


def describe(rig, group=GROUP):
    request = messages.ConsumerGroupDescribeRequest(group_ids=[group])
    return rig.send(request).response.groups[0]


def kind_of(rig):
    (group,) = rig.send(groups.ListGroupsRequest()).response.groups
    return group.group_type, group.group_state


def settle(rig, *consumers):
    for _ in range(8):
        rig.runtime.advance(1)
        for consumer in consumers:
            consumer.step()
            consumer.step()


def _by_topic(places):
    topics = {}
    for topic, index in sorted(places):
        topics.setdefault(topic, []).append(index)
    return topics.items()


class _Model:
    def __init__(self, rig, topics, instance, rebalance):
        self.topics = list(topics)
        self.instance = instance
        # Pairs of a topic's id and an index.
        self.owned = set()
        self.given = set()
        self.losses = 0
        self.call = None
        self._rig = rig
        self._rebalance_ms = rebalance * 1000
        self._sent_at = self._confirmed_at = rig.runtime.now()

    def step(self):
        if self.call is None:
            self.owned &= self.given
            self._sent_at = self._rig.runtime.now()
            self.call = self._send()
        elif self.call.response is not None:
            call, self.call = self.call, None
            self._receive(call.response, call.error)

    def lose_reply(self):
        self.call = None
        self._fail()

    def watch_session(self):
        """Stop reading once the coordinator may have given up on this consumer."""
        if self._rig.runtime.now() - self._confirmed_at >= SESSION:
            self._confirmed_at = self._rig.runtime.now()
            self.call = None
            self._lose_all()

    def indexes(self, topic="orders"):
        wanted = self._rig.cluster.state.topics[topic].id
        return sorted(index for topic_id, index in self.owned if topic_id == wanted)

    def commit(self, offsets, epoch=None, version=9):
        epoch = self.epoch if epoch is None else epoch
        return self._rig.commit(
            offsets, member_id=self.id, generation_id_or_member_epoch=epoch, version=version
        )

    def _take(self, places):
        self.given = places
        self.owned |= places

    def _lose_all(self):
        self.losses += bool(self.owned)
        self.owned, self.given = set(), set()
        self._fail()


class Consumer(_Model):
    def __init__(self, rig, topics=("orders",), *, instance=None, rebalance=REBALANCE, **fields):
        super().__init__(rig, topics, instance, rebalance)
        self.id = f"member-{next(_numbers):06}"
        self.epoch = 0
        self.fields = fields
        self._said = {}

    def beat(self, version=None, **fields):
        """Send exactly this, whatever a real client would."""
        identity = {"member_id": self.id, "member_epoch": self.epoch, "instance_id": self.instance}
        request = messages.ConsumerGroupHeartbeatRequest(
            **{"group_id": GROUP, **identity, **fields}
        )
        return self._rig.send(request, version)

    def say_all(self, version=None, **fields):
        return self.beat(version, **self._everything() | fields)

    def join(self):
        self.step()
        self.step()
        return self

    def leave(self):
        self.owned = set()
        return self.beat(member_epoch=-1 if self.instance is None else -2)

    def _everything(self):
        owned = [
            messages.TopicPartitions(topic_id=t, partitions=p) for t, p in _by_topic(self.owned)
        ]
        return {
            "rebalance_timeout_ms": self._rebalance_ms,
            "subscribed_topic_names": list(self.topics),
            "topic_partitions": owned,
            **self.fields,
        }

    def _send(self):
        said, self._said = self._said, self._everything()
        return self.beat(**{k: v for k, v in self._said.items() if said.get(k) != v})

    def _receive(self, response, error):
        if not error:
            self.epoch, self._confirmed_at = response.member_epoch, self._sent_at
            if response.assignment is not None:
                topics = response.assignment.topic_partitions
                self._take({(t.topic_id, index) for t in topics for index in t.partitions})
                self._said.pop("topic_partitions", None)
        elif error in (
            ErrorCode.UNKNOWN_MEMBER_ID,
            ErrorCode.FENCED_MEMBER_EPOCH,
            ErrorCode.FENCED_INSTANCE_ID,
            ErrorCode.GROUP_ID_NOT_FOUND,
        ):
            self._lose_all()
        else:
            self._fail()

    def _fail(self):
        self._said = {}

    def _lose_all(self):
        super()._lose_all()
        self.epoch = 0


def pack(message):
    return struct.pack(">h", 1) + b"".join(encoder(type(message), 1)(message))


def _unpack(cls, data):
    return decoder(cls, 1)(memoryview(data), 2) if data else cls()


class ClassicConsumer(_Model):
    def __init__(self, rig, topics=("orders",), *, eager=True, instance=None, rebalance=REBALANCE):
        super().__init__(rig, topics, instance, rebalance)
        self.id = ""
        self.epoch = -1
        self._eager = eager
        self._next = self._join
        self._shares = []

    def leave(self):
        self.owned = set()
        leaving = [] if self.instance else [groups.MemberIdentity(member_id=self.id)]
        return self._rig.send(groups.LeaveGroupRequest(group_id=GROUP, members=leaving))

    def _send(self):
        return self._rig.send(self._next())

    def _identity(self):
        return {"group_id": GROUP, "member_id": self.id, "group_instance_id": self.instance}

    def _join(self):
        if self._eager:
            self.owned, self.given = set(), set()
        said = messages.ConsumerProtocolSubscription(
            topics=self.topics, owned_partitions=self._named(self.owned)
        )
        return groups.JoinGroupRequest(
            session_timeout_ms=SESSION * 1000,
            rebalance_timeout_ms=self._rebalance_ms,
            protocol_type="consumer",
            protocols=[groups.JoinGroupRequestProtocol(name="sticky", metadata=pack(said))],
            **self._identity(),
        )

    def _sync(self):
        return groups.SyncGroupRequest(
            generation_id=self.epoch,
            protocol_type="consumer",
            protocol_name="sticky",
            assignments=self._shares,
            **self._identity(),
        )

    def _heartbeat(self):
        return groups.HeartbeatRequest(generation_id=self.epoch, **self._identity())

    def _receive(self, response, error):
        if error in (ErrorCode.NONE, ErrorCode.REBALANCE_IN_PROGRESS):
            self._confirmed_at = self._sent_at
        if error in (ErrorCode.UNKNOWN_MEMBER_ID, ErrorCode.FENCED_INSTANCE_ID):
            self.id = ""
            self._lose_all()
        elif error is ErrorCode.ILLEGAL_GENERATION:
            self._lose_all()
        elif error is ErrorCode.MEMBER_ID_REQUIRED:
            self.id = response.member_id
        elif error is ErrorCode.REBALANCE_IN_PROGRESS:
            self._next = self._join
        elif error:
            assert error.name.startswith(("COORDINATOR_", "NOT_COORDINATOR"))
            self._fail()
        elif self._next == self._join:
            self.id, self.epoch = response.member_id, response.generation_id
            self._shares = self._assign(response.members)
            self._next = self._sync
        elif self._next == self._sync:
            given = _unpack(messages.ConsumerProtocolAssignment, response.assignment)
            self._take(self._places(given.assigned_partitions))
            self._next = self._heartbeat if self.owned == self.given else self._join

    def _fail(self):
        if self._next == self._sync:
            self._next = self._join

    def _lose_all(self):
        super()._lose_all()
        self._next = self._join

    def _assign(self, members):
        """Round robin, but a partition that changes hands sits out a round."""
        said = {
            member.member_id: _unpack(messages.ConsumerProtocolSubscription, member.metadata)
            for member in sorted(members, key=lambda member: member.member_id)
        }
        owners = {p: name for name, s in said.items() for p in self._places(s.owned_partitions)}
        shares = {name: set() for name in said}
        for topic in self._rig.cluster.state.topics.values():
            takers = itertools.cycle(name for name, s in said.items() if topic.name in s.topics)
            for index, taker in zip(range(len(topic.partitions)), takers, strict=False):
                if owners.get((topic.id, index), taker) == taker:
                    shares[taker].add((topic.id, index))
        return [
            groups.SyncGroupRequestAssignment(
                member_id=name,
                assignment=pack(
                    messages.ConsumerProtocolAssignment(assigned_partitions=self._named(share))
                ),
            )
            for name, share in shares.items()
        ]

    def _named(self, places):
        names = {topic.id: topic.name for topic in self._rig.cluster.state.topics.values()}
        return [
            messages.NamedPartitions(topic=names[topic], partitions=indexes)
            for topic, indexes in _by_topic(places)
            if topic in names
        ]

    def _places(self, named):
        topics = self._rig.cluster.state.topics
        return {(topics[n.topic].id, i) for n in named if n.topic in topics for i in n.partitions}
