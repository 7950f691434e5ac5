"""What tools are told of a quorum, and of ACLs where there is no authorization."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from streamcluster_broker.api.acls import AclApi
from streamcluster_broker.api.quorum import METADATA_TOPIC, QuorumApi
from streamcluster_broker.metadata.state import NO_NODE
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import acls, quorum
from tests.admin.states import draft_of
from tests.harness.fake_runtime import FakeRuntime


def ask(api, request):
    replies = []
    api.handlers()[type(request)](SimpleNamespace(reply=replies.append), request)
    (response,) = replies
    return response


def describe_quorum(controller, name=METADATA_TOPIC, indexes=(0,)):
    state = replace(draft_of().state, controller=controller, controller_epoch=4, revision=17)
    partitions = [quorum.AskedQuorumPartition(partition_index=index) for index in indexes]
    topic = quorum.AskedQuorumTopic(topic_name=name, partitions=partitions)
    return ask(QuorumApi(SimpleNamespace(state=state)), quorum.DescribeQuorumRequest([topic]))


def test_the_controller_is_the_only_voter():
    response = describe_quorum(controller=2)
    (found,) = response.topics[0].partitions
    assert (found.error_code, found.leader_id, found.leader_epoch) == (0, 2, 4)
    assert found.high_watermark == 17
    assert found.current_voters == [quorum.ReplicaState(replica_id=2, log_end_offset=17)]
    assert [node.node_id for node in response.nodes] == [2]


@pytest.mark.parametrize(
    ("controller", "name", "indexes", "code"),
    [
        (0, "orders", [0], ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
        (0, METADATA_TOPIC, [0, 1], ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
        (NO_NODE, METADATA_TOPIC, [0], ErrorCode.NOT_LEADER_OR_FOLLOWER),
    ],
)
def test_a_quorum_that_cannot_be_described(controller, name, indexes, code):
    (topic,) = describe_quorum(controller, name, indexes).topics
    found = [(each.partition_index, each.error_code) for each in topic.partitions]
    assert (topic.topic_name, found) == (name, [(index, code) for index in indexes])


def test_without_authorization_each_acl_is_refused():
    api = AclApi(FakeRuntime(), None, is_enabled=False)
    answers = [
        ask(api, acls.DescribeAclsRequest()),
        *ask(api, acls.CreateAclsRequest([acls.AclCreation()] * 2)).results,
        *ask(api, acls.DeleteAclsRequest([acls.DeleteAclsFilter()] * 3)).filter_results,
    ]
    assert [answer.error_code for answer in answers] == [ErrorCode.SECURITY_DISABLED] * 6
