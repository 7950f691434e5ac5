"""The admin APIs on a cluster whose store a test can take away. Replies pass through the codec."""

import pytest

from streamcluster_broker.api.alter_configs import AlterConfigApi
from streamcluster_broker.api.arrival import ANONYMOUS, PLAINLY
from streamcluster_broker.api.cluster import ClusterApi
from streamcluster_broker.api.configs import ConfigApi
from streamcluster_broker.api.proposals import MAX_IN_FLIGHT, MAX_WAITING
from streamcluster_broker.api.topic_pages import TopicPageApi
from streamcluster_broker.api.topics import TopicApi
from streamcluster_broker.config.broker import parse_broker_config
from streamcluster_broker.metadata.state import OFFSETS_TOPIC
from streamcluster_wire.apis import API_BY_REQUEST
from streamcluster_wire.codec import decoder, encoder
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import cluster as discovery
from streamcluster_wire.messages import configs, topics
from tests.admin.states import create, draft_of
from tests.harness.fake_runtime import FakeRuntime


class FakeCall:
    arrival = PLAINLY
    principal = ANONYMOUS

    def __init__(self, version):
        self.version = version
        self.replies = []

    def reply(self, response):
        encoded = b"".join(encoder(type(response), self.version)(response))
        self.replies.append(decoder(type(response), self.version)(memoryview(encoded), 0))


class Node:
    node_id = 1001

    def __init__(self, config=None, fenced=()):
        self.runtime = FakeRuntime()
        self.draft = draft_of(shards=2, fenced=fenced)
        self.stalled = None
        self.handlers = {}
        for api in (ClusterApi, TopicApi, ConfigApi, AlterConfigApi):
            self.handlers |= api(self.runtime, self, parse_broker_config(config or {})).handlers()
        self.handlers |= TopicPageApi(self).handlers()

    @property
    def state(self):
        return self.draft.state

    def propose(self, change, done):
        if self.stalled is None:
            self.runtime.call_soon(lambda: done(change.apply(self.draft)))
        else:
            self.stalled.append((change, done))

    def send(self, request, version=None):
        call = FakeCall(API_BY_REQUEST[type(request)].max_version if version is None else version)
        self.handlers[type(request)](call, request)
        self.runtime.run_ready()
        return call

    def ask(self, request, version=None):
        (response,) = self.send(request, version).replies
        return response


def metadata(*names, **fields):
    asked = [discovery.MetadataRequestTopic(name=name) for name in names]
    return discovery.MetadataRequest(topics=asked, **fields)


def creatable(name, **fields):
    return topics.CreatableTopic(name=name, num_partitions=-1, replication_factor=-1, **fields)


def errors(results):
    return [ErrorCode(result.error_code).name for result in results]


def test_every_shard_of_a_live_broker_is_a_node():
    node = Node(fenced=[0])
    create(node.draft, assignments=((0, 1001, 2),))
    response = node.ask(metadata("t"))
    assert [(each.node_id, each.host, each.port) for each in response.brokers] == [
        (1, "broker-1", 9092),
        (1001, "broker-1", 9093),
        (2, "broker-2", 9092),
        (1002, "broker-2", 9093),
    ]
    assert response.controller_id == node.node_id
    (partition,) = response.topics[0].partitions
    assert (partition.leader_id, partition.offline_replicas) == (1001, [0])
    described = node.ask(discovery.DescribeClusterRequest(include_fenced_brokers=True))
    assert [each.broker_id for each in described.brokers if each.is_fenced] == [0, 1000]


def test_an_empty_list_means_all_topics_only_at_version_0():
    node = Node()
    create(node.draft)
    assert len(node.ask(metadata(), 0).topics) == 1
    assert node.ask(metadata(), 1).topics == []
    assert len(node.ask(discovery.MetadataRequest(topics=None), 1).topics) == 1


@pytest.mark.parametrize("version", range(14))
def test_metadata_creates_what_it_may(version):
    node = Node({"num.partitions": 4})
    found = node.ask(metadata("new", "new", "a b", OFFSETS_TOPIC), version).topics
    assert errors(found) == ["NONE", "INVALID_TOPIC_EXCEPTION", "NONE"]
    assert [len(topic.partitions) for topic in found] == [4, 0, 12]
    assert node.state.topics[OFFSETS_TOPIC].config["cleanup.policy"] == "compact"


@pytest.mark.parametrize(("broker", "client"), [(False, True), (True, False)])
def test_either_side_can_forbid_creation(broker, client):
    node = Node({"auto.create.topics.enable": broker})
    found = node.ask(metadata("new", allow_auto_topic_creation=client)).topics
    assert errors(found) == ["UNKNOWN_TOPIC_OR_PARTITION"]
    assert not node.state.topics


def test_topics_are_found_and_deleted_by_id():
    node = Node()
    ids = [create(node.draft).id, b"x" * 16]
    asked = [discovery.MetadataRequestTopic(topic_id=each, name=None) for each in ids]
    doomed = [topics.DeleteTopicState(topic_id=each) for each in ids]
    for results in (
        node.ask(discovery.MetadataRequest(topics=asked)).topics,
        node.ask(topics.DeleteTopicsRequest(topics=doomed)).responses,
    ):
        assert errors(results) == ["NONE", "UNKNOWN_TOPIC_ID"]
        assert [(each.name, each.topic_id) for each in results] == [("t", ids[0]), (None, ids[1])]
    assert not node.state.topics


def test_deletion_can_be_turned_off():
    node = Node({"delete.topic.enable": False})
    create(node.draft)
    response = node.ask(topics.DeleteTopicsRequest(topic_names=["t"]), 5)
    assert errors(response.responses) == ["TOPIC_DELETION_DISABLED"]
    assert "t" in node.state.topics


def test_each_topic_of_a_request_gets_its_own_answer():
    gap = [topics.CreatableReplicaAssignment(partition_index=1, broker_ids=[0])]
    null = [topics.CreatableTopicConfig(name="retention.ms", value=None)]
    asked = [
        creatable("good"),
        creatable("twice"),
        creatable("twice"),
        creatable("gap", assignments=gap),
        topics.CreatableTopic(name="both", num_partitions=1, assignments=gap),
        creatable("null", configs=null),
        creatable(OFFSETS_TOPIC),
    ]
    node = Node()
    results = node.ask(topics.CreateTopicsRequest(topics=asked, timeout_ms=0)).topics
    assert errors(results) == [
        "NONE",
        "INVALID_REQUEST",
        "INVALID_REPLICA_ASSIGNMENT",
        "INVALID_REQUEST",
        "INVALID_CONFIG",
        "INVALID_REQUEST",
    ]
    assert list(node.state.topics) == ["good"]
    good = results[0]
    assert (good.topic_id, good.replication_factor) == (node.state.topics["good"].id, 3)
    assert {each.name: each.value for each in good.configs}["cleanup.policy"] == "delete"


def test_without_the_store_requests_time_out_once_and_leave_no_backlog():
    node = Node()
    node.stalled = []
    asked = [creatable(f"t{number}") for number in range(MAX_WAITING + 1)]
    creating = node.send(topics.CreateTopicsRequest(topics=asked, timeout_ms=5000))
    finding = node.send(metadata("new"))
    node.runtime.advance(4.9)
    assert errors(finding.replies[0].topics) == ["LEADER_NOT_AVAILABLE"]
    assert not creating.replies
    node.runtime.advance(0.2)
    expected = ["REQUEST_TIMED_OUT"] * MAX_WAITING + ["THROTTLING_QUOTA_EXCEEDED"]
    assert errors(creating.replies[0].topics) == expected

    stalled, node.stalled = node.stalled, None
    for change, done in stalled:
        node.propose(change, done)
    node.runtime.advance(60)
    assert len(node.state.topics) == MAX_IN_FLIGHT + 1
    assert len(creating.replies) == len(finding.replies) == 1


def test_more_changes_than_fly_at_once_all_commit():
    asked = [creatable(f"t{number}") for number in range(3 * MAX_IN_FLIGHT)]
    assert set(errors(Node().ask(topics.CreateTopicsRequest(topics=asked)).topics)) == {"NONE"}


@pytest.mark.parametrize("limit", [1, 2, 3, 5, 100])
def test_pages_cover_every_partition_once(limit):
    node = Node()
    sizes = {"c": 1, "a": 3, "b": 2}
    for name, size in sizes.items():
        create(node.draft, name, size)
    seen, cursor = [], None
    while cursor or not seen:
        page = node.ask(
            discovery.DescribeTopicPartitionsRequest(response_partition_limit=limit, cursor=cursor)
        )
        rows = [(each.name, row.partition_index) for each in page.topics for row in each.partitions]
        assert 0 < len(rows) <= limit
        seen, cursor = seen + rows, page.next_cursor
    assert seen == [(name, index) for name in "abc" for index in range(sizes[name])]


def test_resources_that_have_no_settings_say_so():
    asked = [(2, "absent"), (2, "a b"), (4, "3"), (4, "x"), (8, "0"), (4, "")]
    resources = [
        configs.DescribeConfigsResource(resource_type=kind, resource_name=name)
        for kind, name in asked
    ]
    assert errors(Node().ask(configs.DescribeConfigsRequest(resources=resources)).results) == [
        "UNKNOWN_TOPIC_OR_PARTITION",
        "INVALID_TOPIC_EXCEPTION",
        *["INVALID_REQUEST"] * 3,
        "NONE",
    ]


@pytest.mark.parametrize(
    ("assignments", "error"), [(None, "NONE"), ([], "INVALID_REPLICA_ASSIGNMENT")]
)
def test_growth_tells_no_assignment_from_an_empty_one(assignments, error):
    node = Node()
    create(node.draft)
    grown = topics.CreatePartitionsTopic(name="t", count=2, assignments=assignments)
    assert errors(node.ask(topics.CreatePartitionsRequest(topics=[grown])).results) == [error]


def test_only_brokers_have_endpoints():
    responses = [Node().ask(discovery.DescribeClusterRequest(endpoint_type=n)) for n in (1, 2, 7)]
    assert errors(responses) == ["NONE", "MISMATCHED_ENDPOINT_TYPE", "UNSUPPORTED_ENDPOINT_TYPE"]
