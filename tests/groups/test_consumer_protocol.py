"""ConsumerGroupHeartbeat: reconciliation, fencing, timeouts, static members and failover."""

import pytest
from msgspec import structs

from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.consumer_groups import TopicPartitions
from streamcluster_wire.messages.groups import LeaveGroupRequest, MemberIdentity
from tests.groups.models import REBALANCE, SESSION, ClassicConsumer, Consumer, describe, settle
from tests.groups.rig import GROUP, Rig


@pytest.fixture
def rig():
    rig = Rig(group_consumer_assignment_interval_ms=0)
    rig.grow_topic("orders", 4)
    return rig


def pair(rig, **first_options):
    consumers = Consumer(rig, **first_options).join(), Consumer(rig).join()
    settle(rig, *consumers)
    return consumers


def given(call):
    return [index for t in call.response.assignment.topic_partitions for index in t.partitions]


def test_a_partition_moves_only_once_its_owner_has_given_it_up(rig):
    first = Consumer(rig).join()
    assert (first.epoch, first.indexes()) == (2, [0, 1, 2, 3])
    assert first.beat().response.assignment is None
    second = Consumer(rig).join()
    assert (second.epoch, second.indexes(), describe(rig).group_state) == (3, [], "Reconciling")
    told = first.beat()
    assert (told.response.member_epoch, given(told)) == (2, [0, 1])
    assert describe(rig).members[0].assignment.topic_partitions[0].partitions == [0, 1, 2, 3]
    assert first.say_all().response.member_epoch == 2
    assert second.beat().response.assignment is None

    first.owned = {place for place in first.owned if place[1] < 2}
    assert first.say_all().response.member_epoch == 3
    assert given(second.beat()) == [2, 3]
    assert describe(rig).group_state == "Stable"


def test_a_steady_group_writes_nothing_and_needs_no_log(rig):
    first, second = pair(rig)
    rig.journal.slow = True
    rig.make_topic("unrelated")
    settle(rig, first, second)
    assert (first.say_all().error, list(rig.journal.waiting)) == (ErrorCode.NONE, [])


def test_a_member_hears_nothing_that_is_not_stored(rig):
    rig.journal.slow = True
    consumer = Consumer(rig)
    call = consumer.say_all()
    assert call.response is None
    rig.journal.settle(ErrorCode.NOT_ENOUGH_REPLICAS)
    assert (call.error, call.response.assignment) == (ErrorCode.COORDINATOR_NOT_AVAILABLE, None)
    assert consumer.say_all().error == ErrorCode.COORDINATOR_NOT_AVAILABLE
    rig.journal.slow = False
    rig.runtime.advance(1)
    rig.fail_over()
    assert given(consumer.say_all()) == [0, 1, 2, 3]
    assert describe(rig).group_epoch == 2


def test_any_number_of_lost_replies_costs_nothing(rig):
    consumer = Consumer(rig).join()
    for count in (5, 6, 7):
        rig.grow_topic("orders", count)
        call = consumer.say_all()
    assert (call.response.member_epoch, given(call)) == (5, list(range(7)))


def test_a_wrong_epoch_is_fenced_and_the_member_may_join_again(rig):
    first, second = pair(rig)
    theirs = [TopicPartitions(topic_id=t, partitions=[index]) for t, index in second.owned]
    for call in (
        first.say_all(member_epoch=first.epoch + 1),
        first.say_all(member_epoch=first.epoch - 2),
        first.say_all(member_epoch=first.epoch - 1, topic_partitions=theirs),
        first.beat(member_epoch=first.epoch - 1),
    ):
        assert call.error == ErrorCode.FENCED_MEMBER_EPOCH
    assert given(first.say_all(member_epoch=0, topic_partitions=[])) == first.indexes()
    assert first.beat(member_id="stranger").error == ErrorCode.UNKNOWN_MEMBER_ID
    assert first.beat(group_id="other").error == ErrorCode.GROUP_ID_NOT_FOUND


def test_a_silent_member_is_removed_after_its_session(rig):
    first, second = pair(rig)
    rig.runtime.advance(SESSION - 1)
    assert first.beat().response.assignment is None
    rig.runtime.advance(2)
    assert given(first.beat()) == [0, 1, 2, 3]
    assert second.beat().error == ErrorCode.UNKNOWN_MEMBER_ID


@pytest.mark.parametrize("fails_over", [False, True])
def test_a_member_that_never_revokes_is_removed(rig, fails_over):
    stuck, second = Consumer(rig).join(), Consumer(rig).join()
    stuck.beat()
    if fails_over:
        rig.fail_over()
    for _ in range(REBALANCE // 20 - 1):
        rig.runtime.advance(20)
        assert (stuck.say_all().error, given(second.say_all())) == (ErrorCode.NONE, [])
    rig.runtime.advance(21)
    assert stuck.beat().error == ErrorCode.UNKNOWN_MEMBER_ID
    assert given(second.beat()) == [0, 1, 2, 3]


def test_a_new_coordinator_carries_on_with_no_rebalance(rig):
    consumers = pair(rig, subscribed_topic_regex="ref.*", instance="a", rack_id="east")
    before, written = describe(rig), len(rig.journal.batches)
    rig.fail_over()
    settle(rig, *consumers)
    after = describe(rig)
    after.members.sort(key=lambda member: member.member_id)
    assert (after, len(rig.journal.batches)) == (before, written)


@pytest.mark.parametrize("model", [Consumer, ClassicConsumer])
def test_members_outlast_a_new_coordinators_wait_for_its_last_records(rig, model):
    settle(rig, consumer := model(rig))
    rig.journal.lag_by(1)
    rig.fail_over()
    for _ in range(SESSION // 4):
        settle(rig, consumer)
    rig.journal.catch_up()
    settle(rig, consumer)
    assert (consumer.indexes(), consumer.losses) == ([0, 1, 2, 3], 0)


def test_topics_that_come_grow_and_go_are_followed(rig):
    consumer = Consumer(rig, ["late"]).join()
    rig.make_topic("late")
    settle(rig, consumer)
    assert consumer.indexes("late") == [0, 1, 2]
    rig.coordinator.resign(0)
    rig.grow_topic("late", 4)
    rig.fail_over()
    settle(rig, consumer)
    assert consumer.indexes("late") == [0, 1, 2, 3]
    rig.make_topic("late", leaders=[0])
    settle(rig, consumer)
    assert (consumer.indexes("late"), len(consumer.owned)) == ([0], 1)
    rig.delete_topic("late")
    settle(rig, consumer)
    assert not consumer.owned


def test_a_pattern_matches_whole_names_now_and_later(rig):
    consumer = Consumer(rig, ["refunds"], subscribed_topic_regex=r"order|eu-\d+").join()
    for name in ("eu-1", "eu-1x"):
        rig.make_topic(name, leaders=[0])
    settle(rig, consumer)
    assert (consumer.indexes("eu-1"), len(consumer.owned)) == ([0], 4)
    consumer.fields["subscribed_topic_regex"] = ""
    settle(rig, consumer)
    assert (consumer.indexes("refunds"), len(consumer.owned)) == ([0, 1, 2], 3)


def test_a_pattern_that_would_backtrack_for_ever_is_harmless(rig):
    rig.make_topic("a" * 249)
    consumer = Consumer(rig, [], subscribed_topic_regex="(a+)+(a*)*b").join()
    assert (describe(rig).group_state, consumer.owned) == ("Stable", set())


def test_assignments_keep_their_interval_but_an_unwanted_topic_goes_at_once():
    rig = Rig()
    consumer = Consumer(rig).join()
    consumer.topics = ["refunds"]
    consumer.join()
    assert (consumer.given, describe(rig).group_state) == (set(), "Assigning")
    rig.runtime.advance(1)
    assert consumer.join().indexes("refunds") == [0, 1, 2]


def test_a_large_assignment_takes_many_turns_and_the_loop_goes_on(rig):
    rig.grow_topic("orders", 9000)
    consumer = Consumer(rig).join()
    assert (consumer.epoch, consumer.owned, describe(rig).group_state) == (1, set(), "Assigning")
    Consumer(rig).join().leave()
    settle(rig, consumer)
    assert (len(consumer.owned), describe(rig).group_state) == (9000, "Stable")


def test_most_members_choose_the_assignor(rig):
    topics = ["orders", "refunds"]
    rig.grow_topic("refunds", 4)
    consumers = [Consumer(rig, topics, server_assignor="uniform").join()]
    for expected in ("uniform", "range"):
        consumers.append(Consumer(rig, topics, server_assignor="range").join())
        assert describe(rig).assignor_name == expected
    settle(rig, *consumers)
    for topic in topics:
        assert [consumer.indexes(topic) for consumer in consumers] == [[0, 1], [2], [3]]


def test_a_static_member_restarts_with_no_rebalance(rig):
    first, second = pair(rig, instance="a")
    held, epoch = first.indexes(), describe(rig).group_epoch
    successor = Consumer(rig, instance="a")
    assert successor.say_all().error == ErrorCode.UNRELEASED_INSTANCE_ID
    assert first.leave().response.member_epoch == -2
    rig.fail_over()
    settle(rig, second)
    assert (successor.join().indexes(), describe(rig).group_epoch) == (held, epoch)
    assert first.beat().error == ErrorCode.FENCED_INSTANCE_ID
    rig.fail_over()
    assert {member.member_id for member in describe(rig).members} == {second.id, successor.id}


def test_a_static_member_may_repeat_a_join_whose_reply_was_lost(rig):
    consumer = Consumer(rig, instance="a")
    assert given(consumer.say_all()) == given(consumer.say_all()) == [0, 1, 2, 3]


@pytest.mark.parametrize("how", ["session", "administrator"])
def test_a_static_member_that_stays_away_is_removed(rig, how):
    first, second = pair(rig, instance="a")
    first.leave()
    if how == "session":
        rig.runtime.advance(SESSION - 5)
    else:
        members = [MemberIdentity(group_instance_id=name) for name in ("a", "b")]
        answers = rig.send(LeaveGroupRequest(group_id=GROUP, members=members)).response.members
        assert [m.error_code for m in answers] == [ErrorCode.NONE, ErrorCode.UNKNOWN_MEMBER_ID]
    second.beat()
    settle(rig, second)
    assert second.say_all().response.assignment.topic_partitions[0].partitions == [0, 1, 2, 3]


def test_a_groups_own_settings_apply_at_once(rig):
    consumer = Consumer(rig).join()
    assert consumer.beat().response.heartbeat_interval_ms == 5000
    own = {"consumer.heartbeat.interval.ms": "7000", "consumer.session.timeout.ms": "60000"}
    rig.cluster.state = structs.replace(rig.cluster.state, group_config={GROUP: own})
    assert consumer.beat().response.heartbeat_interval_ms == 7000
    rig.runtime.advance(59)
    assert describe(rig).group_state == "Stable"
    rig.runtime.advance(2)
    assert describe(rig).group_state == "Empty"


def test_the_heartbeat_interval_is_at_most_half_of_the_session():
    rig = Rig(group_consumer_session_timeout_ms=3000)
    assert Consumer(rig).say_all().response.heartbeat_interval_ms == 1500


def test_version_0_is_given_a_member_id(rig):
    member_id = Consumer(rig).say_all(0, member_id="").response.member_id
    assert [member.member_id for member in describe(rig).members] == [member_id] != [""]


@pytest.mark.parametrize(
    ("fields", "error", "cause"),
    [
        ({"member_id": ""}, "INVALID_REQUEST", "MemberId"),
        ({"group_id": " "}, "INVALID_REQUEST", "GroupId"),
        ({"instance_id": ""}, "INVALID_REQUEST", "InstanceId"),
        ({"rack_id": ""}, "INVALID_REQUEST", "RackId"),
        ({"member_epoch": -3}, "INVALID_REQUEST", "MemberEpoch"),
        ({"member_epoch": -2}, "INVALID_REQUEST", "InstanceId"),
        ({"rebalance_timeout_ms": -1}, "INVALID_REQUEST", "RebalanceTimeoutMs"),
        ({"topic_partitions": None}, "INVALID_REQUEST", "TopicPartitions"),
        ({"subscribed_topic_names": None}, "INVALID_REQUEST", "SubscribedTopicNames"),
        ({"server_assignor": "own"}, "UNSUPPORTED_ASSIGNOR", "uniform, range"),
        ({"subscribed_topic_regex": "("}, "INVALID_REGULAR_EXPRESSION", "missing )"),
        ({"subscribed_topic_regex": r"(a)\1"}, "INVALID_REGULAR_EXPRESSION", "invalid escape"),
        ({"subscribed_topic_regex": ".{999}" * 9}, "INVALID_REGULAR_EXPRESSION", "too large"),
        ({"subscribed_topic_regex": "a" * 4097}, "INVALID_REGULAR_EXPRESSION", "4096 bytes"),
        ({"subscribed_topic_regex": r"\PL" * 17}, "INVALID_REGULAR_EXPRESSION", "Unicode classes"),
    ],
)
def test_a_bad_request_is_told_why_and_makes_no_group(rig, fields, error, cause):
    call = Consumer(rig).say_all(**fields)
    assert (call.error.name, rig.coordinator.group_count) == (error, 0)
    assert cause in call.response.error_message
