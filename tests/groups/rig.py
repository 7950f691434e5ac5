"""A coordinator on a fake clock and journal. Every message crosses the real codecs."""

import struct

from msgspec import structs

from streamcluster_broker.api.arrival import ANONYMOUS, PLAINLY
from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.groups.coordinator import GroupCoordinator
from streamcluster_broker.metadata.state import (
    OFFSETS_TOPIC,
    Broker,
    ClusterState,
    Partition,
    Topic,
)
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.codec import decoder, encoder
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import commits, groups
from tests.groups.fake_journal import FakeJournal
from tests.harness.fake_runtime import FakeRuntime

GROUP = "billing"
SESSION = 10
REBALANCE = 60
SWEEP_SECONDS = BrokerConfig().offsets_retention_check_interval_ms // 1000


def over_the_wire(message, version):
    data = b"".join(encoder(type(message), version)(message))
    return decoder(type(message), version)(memoryview(data), 0)


def subscription(*topics):
    names = b"".join(struct.pack(">h", len(topic)) + topic.encode() for topic in topics)
    return struct.pack(">hi", 0, len(topics)) + names + struct.pack(">i", -1)


class FakeCall:
    client_id = "client"
    client_host = "/127.0.0.1"
    arrival = PLAINLY
    principal = ANONYMOUS

    def __init__(self, version):
        self.version = version
        self.response = None

    def reply(self, response):
        assert self.response is None, "answered twice"
        self.response = over_the_wire(response, self.version)

    @property
    def error(self):
        return ErrorCode(self.response.error_code)


class FakeCluster:
    node_id = 0

    def __init__(self):
        brokers = {
            index: Broker(
                id=index,
                incarnation=1,
                disk_id=str(index),
                shards=2,
                rack=None,
                host=f"broker-{index}",
                port=9092,
                peer_host="",
                peer_port=9192,
                metrics_port=9293,
            )
            for index in range(3)
        }
        self.state = ClusterState(brokers=brokers, founders=3)
        self.proposals = []

    def propose(self, change, done):
        self.proposals.append((change, done))


class Rig:
    def __init__(self, authorizer=None, **settings):
        self.authorizer = authorizer
        # Of the calls that it makes.
        self.principal = ANONYMOUS
        self.runtime = FakeRuntime()
        self.cluster = FakeCluster()
        self.journal = FakeJournal(self.runtime)
        self._config = BrokerConfig(**{"group_initial_rebalance_delay_ms": 0, **settings})
        self.coordinator = GroupCoordinator(self.runtime, self.cluster, self._config, authorizer)
        self.make_topic(OFFSETS_TOPIC, leaders=[0])
        self.make_topic("orders")
        self.make_topic("refunds")
        self.fail_over()

    def fail_over(self):
        """Hand the journal to a new coordinator."""
        self.coordinator.resign(0)
        self.coordinator = GroupCoordinator(
            self.runtime, self.cluster, self._config, self.authorizer
        )
        self.coordinator.lead(0, self.journal)
        self.runtime.run_ready()

    def make_topic(self, name, leaders=(0, 0, 0)):
        partitions = tuple(Partition((node,), node, (node,)) for node in leaders)
        topic = Topic(id=self.runtime.random_bytes(16), name=name, partitions=partitions)
        self._set_topics({**self.cluster.state.topics, name: topic})

    def grow_topic(self, name, count):
        topic = self.cluster.state.topics[name]
        grown = structs.replace(topic, partitions=topic.partitions[:1] * count)
        self._set_topics({**self.cluster.state.topics, name: grown})

    def delete_topic(self, name):
        self._set_topics({n: t for n, t in self.cluster.state.topics.items() if n != name})

    def _set_topics(self, topics):
        self.cluster.state = structs.replace(self.cluster.state, topics=topics)
        self.coordinator.state_changed()
        self.runtime.run_ready()

    def send(self, request, version=None):
        if version is None:
            version = API_BY_REQUEST[type(request)].max_version
        call = FakeCall(version)
        call.principal = self.principal
        self.coordinator.handlers()[type(request)](call, over_the_wire(request, version))
        self.runtime.run_ready()
        return call

    def member(self, **options):
        return Client(self, **options)

    def stable(self, *clients):
        """Bring newcomers through a rebalance. The first leads, and member N is given N."""
        clients = clients or (self.member(), self.member())
        for client in clients:
            client.join()
        if len(clients) > 1:
            clients[0].join()
        shares = {client.id: b"%d" % index for index, client in enumerate(clients)}
        for client in clients:
            assert client.sync(shares).response.assignment == shares[client.id]
        return clients

    def commit(self, offsets, *, group=GROUP, metadata="", version=None, **fields):
        topics = [
            commits.OffsetCommitRequestTopic(
                name=topic,
                topic_id=self.topic_id(topic),
                partitions=[
                    commits.OffsetCommitRequestPartition(
                        partition_index=index,
                        committed_offset=offset,
                        committed_leader_epoch=7,
                        committed_metadata=metadata,
                    )
                ],
            )
            for (topic, index), offset in offsets.items()
        ]
        request = commits.OffsetCommitRequest(group_id=group, topics=topics, **fields)
        return self.send(request, version)

    def topic_id(self, name):
        topic = self.cluster.state.topics.get(name)
        return topic.id if topic else b"?" * 16

    def offsets(self, group=GROUP):
        wanted = commits.OffsetFetchRequestGroup(group_id=group, topics=None)
        (found,) = self.send(commits.OffsetFetchRequest(groups=[wanted]), 9).response.groups
        assert found.error_code == 0
        return {
            (topic.name, partition.partition_index): partition.committed_offset
            for topic in found.topics
            for partition in topic.partitions
        }

    def describe(self, group=GROUP, version=None):
        return self.send(groups.DescribeGroupsRequest(groups=[group]), version).response.groups[0]

    def delete(self, *names):
        return self.send(groups.DeleteGroupsRequest(groups_names=list(names)))


def errors(call):
    """Each partition's error in an answer to OffsetCommit or OffsetDelete."""
    return [ErrorCode(p.error_code) for topic in call.response.topics for p in topic.partitions]


class Client:
    """One member. It takes its id and generation from its last answered JoinGroup."""

    def __init__(self, rig, *, protocols=None, instance=None, group=GROUP, **join_fields):
        self.protocols = {"range": subscription("orders")} if protocols is None else protocols
        self.joined = None
        self._rig = rig
        self._identity = {"group_id": group, "group_instance_id": instance}
        self._known = groups.JoinGroupResponse()
        self._join_fields = {
            "protocol_type": "consumer",
            "session_timeout_ms": SESSION * 1000,
            "rebalance_timeout_ms": REBALANCE * 1000,
            **join_fields,
        }

    @property
    def _latest(self):
        if self.joined and self.joined.response and self.joined.response.member_id:
            self._known = self.joined.response
        return self._known

    @property
    def id(self):
        return self._latest.member_id

    @property
    def generation(self):
        return self._latest.generation_id

    def join_once(self, version=None):
        protocols = [
            groups.JoinGroupRequestProtocol(name=name, metadata=data)
            for name, data in self.protocols.items()
        ]
        request = groups.JoinGroupRequest(
            member_id=self.id, protocols=protocols, **self._identity, **self._join_fields
        )
        self.joined = self._rig.send(request, version)
        return self.joined

    def join(self, version=None):
        call = self.join_once(version)
        if call.response and call.error == ErrorCode.MEMBER_ID_REQUIRED:
            return self.join_once(version)
        return call

    def sync(self, shares=None, version=None, **fields):
        assignments = [
            groups.SyncGroupRequestAssignment(member_id=member_id, assignment=share)
            for member_id, share in (shares or {}).items()
        ]
        protocol = self._latest.protocol_name or next(iter(self.protocols))
        kind = self._join_fields["protocol_type"]
        fields = {"protocol_type": kind, "protocol_name": protocol, **fields}
        request = groups.SyncGroupRequest(assignments=assignments, **self._credentials(), **fields)
        return self._rig.send(request, version)

    def heartbeat(self, version=None, **fields):
        request = groups.HeartbeatRequest(**{**self._credentials(), **fields})
        return self._rig.send(request, version).error

    def leave(self, version=None):
        request = groups.LeaveGroupRequest(
            group_id=self._identity["group_id"],
            member_id=self.id,
            members=[groups.MemberIdentity(member_id=self.id)],
        )
        return self._rig.send(request, version)

    def commit(self, offsets, generation=None):
        return self._rig.commit(
            offsets,
            member_id=self.id,
            group_instance_id=self._identity["group_instance_id"],
            generation_id_or_member_epoch=self.generation if generation is None else generation,
        )

    def keep_alive(self, seconds):
        for _ in range(seconds // 5):
            self._rig.runtime.advance(5)
            self.heartbeat()

    def _credentials(self):
        return {"member_id": self.id, "generation_id": self.generation, **self._identity}
