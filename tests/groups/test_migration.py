"""A live group changes between the classic protocol and the consumer protocol."""

import pytest

from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.consumer_groups import ConsumerProtocolAssignment
from tests.groups.models import ClassicConsumer, Consumer, describe, kind_of, pack, settle
from tests.groups.rig import Rig, errors

ORDERS = ("orders", 0)


def make_rig(**settings):
    rig = Rig(group_consumer_assignment_interval_ms=0, **settings)
    rig.grow_topic("orders", 6)
    return rig


def converge(rig, *consumers):
    settle(rig, *consumers)
    settle(rig, *consumers)
    assert sorted(index for consumer in consumers for index in consumer.indexes()) == [*range(6)]
    assert {len(consumer.owned) for consumer in consumers} == {6 // len(consumers)}
    assert not any(consumer.losses for consumer in consumers)


@pytest.mark.parametrize("eager", [True, False], ids=["eager", "cooperative"])
@pytest.mark.parametrize("static", [True, False], ids=["static", "dynamic"])
def test_a_rolling_restart_changes_the_protocol_and_another_changes_it_back(eager, static):
    rig = make_rig()
    instances = ["a", "b", "c"] if static else [None] * 3
    consumers = [ClassicConsumer(rig, eager=eager, instance=name) for name in instances]
    converge(rig, *consumers)
    consumers[0].commit({ORDERS: 5})
    kinds = []
    for make, options in ((Consumer, {}), (ClassicConsumer, {"eager": eager})):
        for slot, name in enumerate(instances):
            consumers[slot].leave()
            consumers[slot] = make(rig, instance=name, **options)
            converge(rig, *consumers)
            rig.fail_over()
            kinds.append(kind_of(rig))
            assert errors(consumers[1].commit({("orders", 1): 1})) == [ErrorCode.NONE]
    assert kinds == [("consumer", "Stable")] * 5 + [("classic", "Stable")]
    assert rig.offsets()[ORDERS] == 5
    assert len(rig.journal.compacted()) == 3


def test_a_newcomer_waits_for_what_a_classic_member_still_owns():
    rig = make_rig()
    old = ClassicConsumer(rig)
    converge(rig, old)
    new = Consumer(rig)
    settle(rig, new)
    assert (new.owned, [member.member_type for member in describe(rig).members]) == (set(), [0, 1])
    assert errors(old.commit({ORDERS: 1}, version=7)) == [ErrorCode.NONE]
    assert errors(old.commit({ORDERS: 1}, epoch=9)) == [ErrorCode.ILLEGAL_GENERATION]
    converge(rig, old, new)


def test_a_classic_member_that_never_joins_again_is_removed():
    rig = make_rig()
    old = rig.member(rebalance_timeout_ms=20_000)
    old.join()
    old.sync()
    Consumer(rig).join()
    old.keep_alive(20)
    assert old.heartbeat() == ErrorCode.REBALANCE_IN_PROGRESS
    old.keep_alive(5)
    assert old.heartbeat() == ErrorCode.UNKNOWN_MEMBER_ID


def test_a_failover_straight_after_a_downgrade_leaves_no_partition_unread():
    rig = make_rig()
    old, new = ClassicConsumer(rig), Consumer(rig).join()
    converge(rig, old, new)
    new.leave()
    rig.fail_over()
    assert kind_of(rig) == ("classic", "PreparingRebalance")
    converge(rig, old)


def test_a_downgrade_waits_until_the_members_share_a_generation():
    rig = make_rig()
    ahead, behind, new = ClassicConsumer(rig), ClassicConsumer(rig), Consumer(rig).join()
    converge(rig, ahead, behind, new)
    Consumer(rig).join().leave()
    settle(rig, ahead)
    new.leave()
    assert kind_of(rig)[0] == "consumer"
    converge(rig, ahead, behind)
    assert kind_of(rig) == ("classic", "Stable")


def test_an_empty_group_takes_either_kind_whatever_the_policy():
    rig = make_rig(group_consumer_migration_policy="disabled")
    rig.commit({ORDERS: 5})
    for make, kind in [(Consumer, "consumer"), (ClassicConsumer, "classic")] * 2:
        converge(rig, consumer := make(rig))
        consumer.leave()
        rig.fail_over()
        assert (kind_of(rig), rig.offsets()) == ((kind, "Empty"), {ORDERS: 5})


@pytest.mark.parametrize(
    ("policy", "upgrades", "admits", "downgrades"),
    [("upgrade", True, True, False), ("downgrade", False, True, True), ("disabled", *[False] * 3)],
)
def test_the_policy_says_which_way_a_live_group_may_go(policy, upgrades, admits, downgrades):
    rig = make_rig(group_consumer_migration_policy=policy)
    converge(rig, ClassicConsumer(rig))
    assert Consumer(rig).say_all().error == (0 if upgrades else ErrorCode.GROUP_ID_NOT_FOUND)

    rig = make_rig(group_consumer_migration_policy=policy)
    new, old = Consumer(rig).join(), rig.member()
    assert old.join().error == (0 if admits else ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    old.sync()
    new.leave()
    assert kind_of(rig)[0] == ("classic" if downgrades else "consumer")


@pytest.mark.parametrize(
    ("options", "share", "cause"),
    [
        ({"protocol_type": "connect"}, b"", "not consumers"),
        ({"protocols": {"range": b"?"}}, b"", "cannot be read"),
        ({}, b"\0\0\0", "cannot be read"),
        ({"name": "own"}, pack(ConsumerProtocolAssignment(user_data=b"x")), "custom assignor"),
    ],
)
def test_a_group_that_cannot_change_says_why_and_carries_on(options, share, cause):
    rig = make_rig()
    old = rig.member(**{k: v for k, v in options.items() if k != "name"})
    old.protocols = {options.get("name", "range"): old.protocols["range"]}
    old.join()
    old.sync({old.id: share})
    call = Consumer(rig).say_all()
    assert call.error == ErrorCode.GROUP_ID_NOT_FOUND
    assert cause in call.response.error_message
    assert (old.heartbeat(), kind_of(rig)) == (ErrorCode.NONE, ("classic", "Stable"))


def test_a_consumer_group_refuses_classic_members_that_do_not_fit():
    rig = make_rig()
    Consumer(rig).join()
    first = rig.member()
    first.join()
    for stranger in (
        rig.member(protocol_type="connect"),
        rig.member(protocols={"range": b"?"}),
        rig.member(protocols={"other": first.protocols["range"]}),
    ):
        assert stranger.join().error == ErrorCode.INCONSISTENT_GROUP_PROTOCOL
    assert first.sync(protocol_name="other").error == ErrorCode.INCONSISTENT_GROUP_PROTOCOL
    assert first.heartbeat(generation_id=99) == ErrorCode.ILLEGAL_GENERATION
