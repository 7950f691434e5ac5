"""Finding, describing, listing and deleting groups."""

import pytest

from streamcluster_broker.groups.finder import CREATE_WAIT_SECONDS
from streamcluster_broker.metadata.draft import Draft, Outcome
from streamcluster_broker.metadata.keys import partition_for
from streamcluster_broker.metadata.state import NO_NODE, OFFSETS_TOPIC
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import FindCoordinatorRequest
from streamcluster_wire.messages.groups import ListGroupsRequest
from tests.groups.rig import GROUP, Rig, errors, subscription


@pytest.fixture
def rig():
    return Rig()


def find(rig, *keys, version=None, key_type=0):
    request = FindCoordinatorRequest(key=keys[0], coordinator_keys=list(keys), key_type=key_type)
    return rig.send(request, version)


def results(call):
    return {result.group_id: result.error_code for result in call.response.results}


@pytest.mark.parametrize(
    ("group_id", "java_hash"),
    [("", 0), ("hello", 99162322), ("my-group", -1906497762), ("😀", 1772899)],
)
def test_the_partition_comes_from_javas_hash(group_id, java_hash):
    assert partition_for(group_id, 50) == abs(java_hash) % 50


def test_the_hash_with_no_absolute_value_goes_to_the_first_partition():
    assert partition_for("polygenelubricants", 50) == 0


@pytest.mark.parametrize("version", range(7))
def test_the_coordinator_is_the_shard_that_leads_the_groups_partition(rig, version):
    rig.make_topic(OFFSETS_TOPIC, leaders=[0, 1002])
    response = find(rig, "a", version=version).response
    found = response.coordinators[0] if version >= 4 else response
    assert (found.error_code, found.node_id, found.host, found.port) == (0, 1002, "broker-2", 9093)


def test_each_key_of_a_batch_has_its_own_answer(rig):
    rig.make_topic(OFFSETS_TOPIC, leaders=[1, NO_NODE])
    found = [(c.key, c.node_id, c.error_code) for c in find(rig, "a", "b").response.coordinators]
    assert found == [("a", -1, ErrorCode.COORDINATOR_NOT_AVAILABLE), ("b", 1, 0)]


def test_the_offsets_topic_is_proposed_once_for_all_who_ask(rig):
    rig.delete_topic(OFFSETS_TOPIC)
    impatient = find(rig, "a", version=3)
    rig.runtime.advance(CREATE_WAIT_SECONDS)
    assert impatient.error == ErrorCode.COORDINATOR_NOT_AVAILABLE
    later = find(rig, "a", version=3)
    ((change, done),) = rig.cluster.proposals
    draft = Draft(rig.cluster.state)
    outcome = change.apply(draft)
    rig.cluster.state = draft.state
    done(outcome)
    assert later.error == ErrorCode.NONE
    assert draft.state.topics[OFFSETS_TOPIC].config["cleanup.policy"] == "compact"


def test_a_client_learns_why_the_offsets_topic_cannot_be_made(rig):
    rig.delete_topic(OFFSETS_TOPIC)
    call = find(rig, "a", version=3)
    rig.cluster.proposals.pop()[1](Outcome(ErrorCode.INVALID_REPLICATION_FACTOR, "2 brokers"))
    assert call.error == ErrorCode.COORDINATOR_NOT_AVAILABLE
    assert call.response.error_message.endswith("2 brokers")
    find(rig, "a")
    assert len(rig.cluster.proposals) == 1


@pytest.mark.parametrize("version", range(7))
def test_describe_at_every_version(rig, version):
    (client,) = rig.stable(rig.member())
    group = rig.describe(version=version)
    assert (group.group_state, group.protocol_type) == ("Stable", "consumer")
    assert group.protocol_data == "range"
    (member,) = group.members
    assert (member.member_id, member.client_id) == (client.id, "client")
    assert (member.member_metadata, member.member_assignment) == (subscription("orders"), b"0")
    missing = rig.describe("nothing", version)
    expected = ErrorCode.GROUP_ID_NOT_FOUND if version >= 6 else ErrorCode.NONE
    assert (missing.group_state, missing.error_code) == ("Dead", expected)


def test_a_rebalancing_group_shows_its_last_assignment(rig):
    rig.stable()[0].join()
    group = rig.describe()
    assert (group.protocol_data, {m.member_assignment for m in group.members}) == ("", {b"0", b"1"})


def test_list_filters_by_state_and_type(rig):
    rig.stable()
    rig.commit({("orders", 0): 1}, group="plain")

    def listed(**filters):
        found = rig.send(ListGroupsRequest(**filters)).response.groups
        return [(group.group_id, group.protocol_type, group.group_state) for group in found]

    assert listed() == [(GROUP, "consumer", "Stable"), ("plain", "", "Empty")]
    assert listed(states_filter=["EMPTY"], types_filter=["Classic"]) == [("plain", "", "Empty")]
    assert listed(types_filter=["consumer"]) == []


def test_only_an_empty_group_is_deleted(rig):
    rig.stable()
    rig.make_topic("wide", leaders=[0] * 500)
    longest_name = "g" * 32767
    for half in (range(250), range(250, 500)):
        rig.commit({("wide", index): 1 for index in half}, group=longest_name)
    assert len(rig.offsets(longest_name)) == 500
    assert results(rig.delete(GROUP, longest_name, "nothing", longest_name)) == {
        GROUP: ErrorCode.NON_EMPTY_GROUP,
        longest_name: ErrorCode.NONE,
        "nothing": ErrorCode.GROUP_ID_NOT_FOUND,
    }
    assert len(rig.journal.compacted()) == rig.coordinator.group_count == 1
    assert results(rig.delete()) == {}


def test_deletion_covers_a_commit_under_way_and_holds_off_newcomers(rig):
    rig.journal.slow = True
    rig.commit({("orders", 0): 1})
    deletion = rig.delete(GROUP)
    assert rig.member().join().error == ErrorCode.COORDINATOR_NOT_AVAILABLE
    while rig.journal.waiting:
        rig.journal.settle()
    assert (results(deletion), rig.journal.compacted()) == ({GROUP: ErrorCode.NONE}, {})


def test_a_failed_deletion_leaves_the_group_usable(rig):
    rig.commit({("orders", 0): 1})
    rig.journal.slow = True
    deletion = rig.delete(GROUP)
    rig.journal.settle(ErrorCode.NOT_ENOUGH_REPLICAS)
    rig.journal.slow = False
    assert results(deletion) == {GROUP: ErrorCode.COORDINATOR_NOT_AVAILABLE}
    assert errors(rig.commit({("orders", 1): 2})) == [ErrorCode.NONE]
    assert len(rig.offsets()) == 2
