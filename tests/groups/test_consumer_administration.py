"""Offsets, listings, deletion, expiry and limits of groups under the consumer protocol."""

import pytest

from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import commits
from streamcluster_wire.messages.groups import ListGroupsRequest
from tests.groups.models import Consumer, describe, settle
from tests.groups.rig import GROUP, SWEEP_SECONDS, Rig, errors
from tests.groups.test_transactional_offsets import send

ORDERS, REFUNDS = ("orders", 0), ("refunds", 0)
FULL = ErrorCode.GROUP_MAX_SIZE_REACHED


@pytest.fixture
def rig():
    return Rig(group_consumer_assignment_interval_ms=0, offsets_retention_minutes=15)


def test_commits_and_fetches_go_by_the_members_epoch(rig):
    consumer = Consumer(rig).join()

    def fetch(member_id, epoch):
        asked = commits.OffsetFetchRequestGroup(
            group_id=GROUP, member_id=member_id, member_epoch=epoch, topics=None
        )
        return rig.send(commits.OffsetFetchRequest(groups=[asked]), 9).response.groups[0].error_code

    assert errors(consumer.commit({ORDERS: 1})) == [ErrorCode.NONE]
    assert errors(consumer.commit({ORDERS: 2}, epoch=3)) == [ErrorCode.STALE_MEMBER_EPOCH]
    assert errors(consumer.commit({ORDERS: 2}, version=8)) == [ErrorCode.UNSUPPORTED_VERSION]
    assert errors(rig.commit({ORDERS: 2})) == [ErrorCode.UNKNOWN_MEMBER_ID]
    assert fetch(consumer.id, 2) == ErrorCode.NONE
    assert fetch(consumer.id, 1) == ErrorCode.STALE_MEMBER_EPOCH
    assert fetch("stranger", 2) == ErrorCode.UNKNOWN_MEMBER_ID
    assert rig.offsets() == {ORDERS: 1}
    consumer.leave()
    assert errors(rig.commit({ORDERS: 3})) == [ErrorCode.NONE]


def test_an_older_epoch_commits_only_what_was_held_since(rig):
    consumer = Consumer(rig).join()
    rig.grow_topic("orders", 4)
    settle(rig, consumer)
    rig.fail_over()
    assert consumer.epoch == 3
    assert errors(consumer.commit({ORDERS: 1}, epoch=2)) == [ErrorCode.NONE]
    for other in (("orders", 3), REFUNDS):
        call = consumer.commit({ORDERS: 2, other: 2}, epoch=2)
        assert errors(call) == [ErrorCode.STALE_MEMBER_EPOCH] * 2


def test_a_transaction_commits_for_a_current_member_or_for_none(rig):
    consumer = Consumer(rig).join()

    def commit(version, epoch, member_id=consumer.id):
        fields = {"member_id": member_id, "generation_id_or_member_epoch": epoch}
        return errors(send(rig, 7, {ORDERS: 1}, version, **fields))

    assert commit(3, 2) == commit(3, -1, "") == [ErrorCode.NONE]
    assert commit(3, 2, "stranger") == [ErrorCode.UNKNOWN_MEMBER_ID]
    assert commit(5, 1) == [ErrorCode.ILLEGAL_GENERATION]
    assert commit(6, 1) == [ErrorCode.STALE_MEMBER_EPOCH]


def test_lag_is_reported_from_its_commits(rig):
    Consumer(rig).join().commit({ORDERS: 7})
    assert rig.coordinator.commits() == (
        {GROUP: {rig.cluster.state.topics["orders"].id: {0: 7}}},
        0,
    )


def test_each_kind_is_listed_and_described_by_its_own_request(rig):
    consumer = Consumer(rig, rack_id="east").join()
    rig.commit({ORDERS: 1}, group="plain")

    def listed(**filters):
        found = rig.send(ListGroupsRequest(**filters)).response.groups
        return [(g.group_id, g.group_type, g.protocol_type, g.group_state) for g in found]

    ours = [(GROUP, "consumer", "consumer", "Stable")]
    assert listed(types_filter=["Consumer"]) == listed(states_filter=["stable"]) == ours
    assert listed(types_filter=["classic"]) == [("plain", "classic", "", "Empty")]
    assert listed(types_filter=["share"]) == []
    (member,) = describe(rig).members
    assert (member.member_id, member.rack_id, member.member_type) == (consumer.id, "east", 1)
    (topic,) = member.assignment.topic_partitions
    assert (topic.topic_name, topic.partitions) == ("orders", [0, 1, 2])
    assert member.target_assignment == member.assignment
    assert describe(rig, "plain").error_message == "Group plain is not a consumer group."
    assert describe(rig, "nothing").error_code == ErrorCode.GROUP_ID_NOT_FOUND
    assert describe(rig, "").error_code == ErrorCode.INVALID_GROUP_ID
    assert rig.describe().error_message == f"Group {GROUP} is not a classic group."


def test_only_an_empty_group_is_deleted_and_nothing_of_it_stays(rig):
    consumer = Consumer(rig).join()
    consumer.commit({ORDERS: 1})
    assert rig.delete(GROUP).response.results[0].error_code == ErrorCode.NON_EMPTY_GROUP
    rig.journal.slow = True
    consumer.leave()
    deletion = rig.delete(GROUP)
    assert Consumer(rig).say_all().error == ErrorCode.COORDINATOR_NOT_AVAILABLE
    while rig.journal.waiting:
        rig.journal.settle()
    assert deletion.response.results[0].error_code == ErrorCode.NONE
    assert (rig.journal.compacted(), rig.coordinator.group_count) == ({}, 0)


@pytest.mark.parametrize("way", [{}, {"topics": [], "subscribed_topic_regex": "ord.*"}])
def test_offsets_of_a_subscribed_topic_are_not_deleted(rig, way):
    Consumer(rig, **way).join().commit({ORDERS: 1, REFUNDS: 1})
    rig.fail_over()
    first = [commits.OffsetDeleteRequestPartition(partition_index=0)]
    topics = [
        commits.OffsetDeleteRequestTopic(name=n, partitions=first) for n, _ in (ORDERS, REFUNDS)
    ]
    call = rig.send(commits.OffsetDeleteRequest(group_id=GROUP, topics=topics))
    assert errors(call) == [ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC, ErrorCode.NONE]
    assert rig.offsets() == {ORDERS: 1}


def test_offsets_expire_once_unsubscribed_or_long_after_the_last_member(rig):
    consumer = Consumer(rig).join()
    consumer.commit({ORDERS: 1, REFUNDS: 1})
    for _ in range(int(2 * SWEEP_SECONDS / 30) + 1):
        rig.runtime.advance(30)
        consumer.beat()
    assert rig.offsets() == {ORDERS: 1}
    consumer.leave()
    rig.fail_over()
    rig.runtime.advance(SWEEP_SECONDS)
    assert rig.offsets() == {ORDERS: 1}
    rig.runtime.advance(SWEEP_SECONDS)
    assert (rig.journal.compacted(), rig.coordinator.group_count) == ({}, 0)


def test_counts_of_members_and_groups_are_limited():
    rig = Rig(group_consumer_max_size=1, max_groups=1)
    first = Consumer(rig, instance="a").join()
    assert Consumer(rig).say_all().error == FULL
    assert Consumer(rig).say_all(group_id="other").error == ErrorCode.POLICY_VIOLATION
    first.leave()
    assert Consumer(rig, instance="a").say_all().error == ErrorCode.NONE


def test_patterns_are_limited():
    rig = Rig()
    calls = [Consumer(rig, subscribed_topic_regex=f"t{n}").say_all() for n in [*range(101), 0]]
    assert [call.error for call in calls[99:]] == [ErrorCode.NONE, FULL, ErrorCode.NONE]


def test_member_data_is_limited_to_what_one_batch_holds(rig):
    topics = [f"{number}".ljust(30_000, "x") for number in range(60)]
    calls = [Consumer(rig, topics).say_all() for _ in range(4)]
    assert [call.error for call in calls] == [ErrorCode.NONE] * 3 + [FULL]
    assert "6 MiB" in calls[-1].response.error_message


def test_newcomers_wait_while_much_is_unwritten(rig):
    rig.journal.slow = True
    Consumer(rig, [f"{number}".ljust(30_000, "x") for number in range(40)]).say_all()
    assert Consumer(rig).say_all().error == ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
    rig.journal.slow = False
    rig.journal.settle()
    assert Consumer(rig).say_all().error == ErrorCode.NONE


def test_an_assignment_waits_for_memory(monkeypatch):
    monkeypatch.setattr("streamcluster_broker.groups.coordinator.SHARD_BYTES", 40_000)
    rig = Rig()
    rig.grow_topic("orders", 100)
    hog = Consumer(rig)
    hog.say_all(group_id="hog")
    consumer = Consumer(rig).join()
    assert (consumer.owned, describe(rig).group_state) == (set(), "Assigning")
    assert Consumer(rig, map(str, range(200))).say_all().error == FULL
    hog.beat(group_id="hog", member_epoch=-1)
    for _ in range(5):
        settle(rig, consumer)
    assert len(consumer.owned) == 100
