"""Rebalances, sessions and static members."""

import pytest

from streamcluster_broker.groups.classic import MAX_GROUP_BYTES
from streamcluster_broker.groups.commit_api import LOAD_WAIT_SECONDS
from streamcluster_broker.groups.journal import MAX_BATCH_BYTES
from streamcluster_broker.groups.partition import RELOAD_SECONDS
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import groups
from tests.groups.rig import GROUP, REBALANCE, SESSION, Rig, errors, subscription


@pytest.fixture
def rig():
    return Rig()


def member_ids(rig):
    return {member.member_id for member in rig.describe().members}


@pytest.mark.parametrize("version", range(10))
def test_a_member_joins_syncs_and_leaves_at_every_version(rig, version):
    client = rig.member(protocols={"connect": b"\xffopaque"}, protocol_type="connect")
    if version >= 4:
        assert client.join_once(version).error == ErrorCode.MEMBER_ID_REQUIRED
        assert rig.describe().members == []
    joined = client.join_once(version).response
    assert (joined.error_code, joined.generation_id, joined.protocol_name) == (0, 1, "connect")
    assert joined.leader == client.id
    assert [(m.member_id, m.metadata) for m in joined.members] == [(client.id, b"\xffopaque")]
    assert client.sync({client.id: b"\x00"}, min(version, 5)).response.assignment == b"\x00"
    assert client.heartbeat(min(version, 4)) == ErrorCode.NONE
    assert client.leave(min(version, 5)).error == ErrorCode.NONE
    assert rig.describe().group_state == "Empty"


def test_a_newcomer_makes_the_others_join_again(rig):
    (first,) = rig.stable(rig.member())
    second = rig.member()
    assert second.join().response is None
    assert first.heartbeat() == ErrorCode.REBALANCE_IN_PROGRESS
    assert first.sync().error == ErrorCode.REBALANCE_IN_PROGRESS
    assert [m.member_id for m in first.join().response.members] == [second.id, first.id]
    assert (second.generation, second.joined.response.leader) == (2, first.id)
    assert second.joined.response.members == []
    assert first.heartbeat(generation_id=1) == ErrorCode.ILLEGAL_GENERATION


def test_a_followers_sync_waits_until_the_leaders_is_committed(rig):
    leader, follower = rig.stable()
    leader.join()
    follower.join()
    early = follower.sync()
    rig.journal.slow = True
    late = leader.sync({follower.id: b"yours"})
    assert (early.response, late.response) == (None, None)
    rig.journal.settle()
    assert (early.response.assignment, late.response.assignment) == (b"yours", b"")


def test_an_assignment_that_cannot_be_stored_is_never_handed_out(rig):
    client = rig.member()
    client.join()
    rig.journal.slow = True
    sync = client.sync({client.id: b"all"})
    rig.journal.settle(ErrorCode.NOT_ENOUGH_REPLICAS)
    assert (sync.error, sync.response.assignment) == (ErrorCode.COORDINATOR_NOT_AVAILABLE, b"")
    assert client.heartbeat() == ErrorCode.REBALANCE_IN_PROGRESS


def test_a_join_while_the_assignment_is_being_stored_wins(rig):
    client = rig.member()
    client.join()
    rig.journal.slow = True
    sync = client.sync()
    rig.member().join()
    rig.journal.settle()
    assert sync.error == ErrorCode.REBALANCE_IN_PROGRESS
    assert rig.describe().group_state == "PreparingRebalance"


def test_the_first_rebalance_waits_while_members_keep_coming():
    rig = Rig(group_initial_rebalance_delay_ms=3000)
    first, second = rig.member(), rig.member()
    first.join()
    rig.runtime.advance(2)
    second.join()
    rig.runtime.advance(3.9)
    assert first.joined.response is None
    rig.runtime.advance(0.2)
    assert (first.generation, second.generation) == (1, 1)


def test_the_first_rebalance_waits_no_longer_than_the_rebalance_timeout():
    rig = Rig(group_initial_rebalance_delay_ms=3000)
    first = rig.member(rebalance_timeout_ms=4000)
    first.join()
    for _ in range(2):
        rig.member(rebalance_timeout_ms=4000).join()
        rig.runtime.advance(2)
    assert first.generation == 1


def test_a_follower_that_repeats_its_join_causes_no_rebalance(rig):
    leader, follower = rig.stable()
    assert follower.join().response.generation_id == leader.generation
    assert leader.heartbeat() == ErrorCode.NONE
    assert follower.sync().response.assignment == b"1"


def test_a_follower_with_new_data_causes_a_rebalance(rig):
    leader, follower = rig.stable()
    follower.protocols = {"range": subscription("refunds")}
    assert follower.join().response is None
    assert leader.heartbeat() == ErrorCode.REBALANCE_IN_PROGRESS


def test_a_join_that_is_sent_again_releases_the_first(rig):
    leader, _ = rig.stable()
    first = leader.join()
    leader.join()
    assert first.error == ErrorCode.REBALANCE_IN_PROGRESS


def test_the_protocol_is_the_most_wanted_of_those_that_all_speak(rig):
    wishes = [["own", "range", "sticky"], ["sticky", "range"], ["sticky", "range"]]
    clients = [rig.member(protocols={name: name.encode() for name in wish}) for wish in wishes]
    joined = rig.stable(*clients)[0].joined.response
    assert joined.protocol_name == "sticky"
    assert [member.metadata for member in joined.members] == [b"sticky"] * 3


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"protocols": {"sticky": b""}}, ErrorCode.INCONSISTENT_GROUP_PROTOCOL),
        ({"protocols": {}}, ErrorCode.INCONSISTENT_GROUP_PROTOCOL),
        ({"protocol_type": "connect"}, ErrorCode.INCONSISTENT_GROUP_PROTOCOL),
        ({"protocol_type": "", "group": "new"}, ErrorCode.INCONSISTENT_GROUP_PROTOCOL),
        ({"session_timeout_ms": 5999}, ErrorCode.INVALID_SESSION_TIMEOUT),
        ({"session_timeout_ms": 1_800_001}, ErrorCode.INVALID_SESSION_TIMEOUT),
        ({"group": ""}, ErrorCode.INVALID_GROUP_ID),
        ({"protocols": {"range": bytes(MAX_GROUP_BYTES)}}, ErrorCode.GROUP_MAX_SIZE_REACHED),
    ],
)
def test_a_bad_join_disturbs_no_one(rig, options, error):
    leader, _ = rig.stable()
    assert rig.member(**options).join().error == error
    assert leader.heartbeat() == ErrorCode.NONE
    assert rig.coordinator.group_count == 1


def test_a_sync_for_another_protocol_is_refused(rig):
    leader, _ = rig.stable()
    for wrong in ("sticky", None):
        assert leader.sync(protocol_name=wrong).error == ErrorCode.INCONSISTENT_GROUP_PROTOCOL


def test_a_silent_member_is_removed_when_its_session_ends(rig):
    alive, silent = rig.stable()
    rig.runtime.advance(SESSION - 1)
    assert alive.heartbeat() == ErrorCode.NONE
    rig.runtime.advance(1.1)
    assert alive.heartbeat() == ErrorCode.REBALANCE_IN_PROGRESS
    assert silent.heartbeat() == ErrorCode.UNKNOWN_MEMBER_ID
    assert silent.join().error == ErrorCode.UNKNOWN_MEMBER_ID


def test_a_member_that_never_joins_again_is_removed_at_the_rebalance_timeout(rig):
    stuck, waiting = rig.stable()
    waiting.protocols = {"range": b"new"}
    waiting.join()
    stuck.keep_alive(REBALANCE - 5)
    assert waiting.joined.response is None
    stuck.keep_alive(5)
    assert waiting.joined.response.leader == waiting.id
    assert member_ids(rig) == {waiting.id}


def test_a_leader_that_never_assigns_is_removed(rig):
    leader, follower = rig.stable()
    leader.join()
    follower.join()
    sync = follower.sync()
    leader.keep_alive(REBALANCE)
    assert sync.error == ErrorCode.REBALANCE_IN_PROGRESS
    assert member_ids(rig) == {follower.id}


def test_a_reserved_id_holds_up_a_rebalance_for_one_session_at_most(rig):
    (leader,) = rig.stable(rig.member())
    vanished = rig.member()
    vanished.join_once()
    assert leader.join().response is None
    rig.runtime.advance(SESSION)
    assert leader.generation == 2
    assert vanished.join().error == ErrorCode.UNKNOWN_MEMBER_ID


def test_leaving_completes_a_rebalance_that_waited_for_the_leaver(rig):
    leader, follower = rig.stable()
    leader.join()
    follower.leave()
    assert len(leader.joined.response.members) == 1
    assert follower.leave().response.members[0].error_code == ErrorCode.UNKNOWN_MEMBER_ID
    assert follower.leave(2).error == ErrorCode.UNKNOWN_MEMBER_ID


def test_groups_and_members_are_limited():
    rig = Rig(group_max_size=2, max_groups=1)
    rig.stable(rig.member(), rig.member(instance="a"))
    assert rig.member().join().error == ErrorCode.GROUP_MAX_SIZE_REACHED
    assert rig.member(instance="a").join().error == ErrorCode.NONE
    assert rig.member(group="other").join().error == ErrorCode.POLICY_VIOLATION
    assert errors(rig.commit({("orders", 0): 1}, group="other")) == [ErrorCode.POLICY_VIOLATION]


@pytest.mark.parametrize("size", [MAX_BATCH_BYTES, MAX_GROUP_BYTES])
def test_an_assignment_that_is_too_large_is_refused(rig, size):
    client = rig.member()
    client.join()
    assert client.sync({client.id: bytes(size)}).error == ErrorCode.GROUP_MAX_SIZE_REACHED
    assert rig.journal.batches == []


def test_a_member_that_leaves_gives_its_bytes_back(rig):
    for _ in range(3):
        client = rig.member(protocols={"range": bytes(MAX_GROUP_BYTES // 2)})
        assert client.join().error == ErrorCode.NONE
        client.leave()


def test_a_static_member_restarts_without_a_rebalance_and_fences_its_past(rig):
    leader, old = rig.stable(rig.member(instance="a"), rig.member(instance="b"))
    new = rig.member(instance="b")
    assert new.join_once().response.generation_id == leader.generation
    assert new.sync().response.assignment == b"1"
    assert leader.heartbeat() == ErrorCode.NONE
    assert old.heartbeat() == ErrorCode.FENCED_INSTANCE_ID
    assert old.sync().error == ErrorCode.FENCED_INSTANCE_ID
    assert errors(old.commit({("orders", 0): 1})) == [ErrorCode.FENCED_INSTANCE_ID]
    rig.fail_over()
    assert new.heartbeat() == ErrorCode.NONE
    assert old.join().error == ErrorCode.FENCED_INSTANCE_ID


def test_a_restarted_static_leader_is_kept_from_assigning(rig):
    rig.stable(rig.member(instance="a"), rig.member())
    modern = rig.member(instance="a").join(9).response
    assert (modern.leader, modern.skip_assignment) == (modern.member_id, True)
    assert len(modern.members) == 2
    older = rig.member(instance="a").join(8).response
    assert (older.leader, older.members) == (modern.member_id, [])


def test_a_static_member_that_changes_the_protocol_causes_a_rebalance(rig):
    rig.stable(rig.member(instance="a"))
    joined = rig.member(instance="a", protocols={"sticky": b""}).join().response
    assert (joined.generation_id, joined.protocol_name) == (2, "sticky")


def test_a_twin_fences_a_static_member_that_waits(rig):
    leader, _ = rig.stable(rig.member(instance="a"), rig.member())
    waiting = leader.join()
    rig.member(instance="a").join()
    assert waiting.error == ErrorCode.FENCED_INSTANCE_ID


def test_an_absent_static_member_outlasts_a_rebalance_but_not_its_session(rig):
    away, present = rig.stable(rig.member(instance="a", session_timeout_ms=100_000), rig.member())
    present.protocols = {"range": b"new"}
    present.join()
    rig.runtime.advance(REBALANCE)
    assert present.joined.response.leader == present.id
    assert member_ids(rig) == {away.id, present.id}
    present.sync()
    present.keep_alive(45)
    assert member_ids(rig) == {present.id}


def test_an_administrator_removes_a_static_member_by_its_instance(rig):
    other, _ = rig.stable(rig.member(), rig.member(instance="a"))
    names = [groups.MemberIdentity(group_instance_id=name) for name in ("a", "nobody")]
    left = rig.send(groups.LeaveGroupRequest(group_id=GROUP, members=names)).response
    assert [m.error_code for m in left.members] == [ErrorCode.NONE, ErrorCode.UNKNOWN_MEMBER_ID]
    assert member_ids(rig) == {other.id}


def test_a_stable_group_survives_failover_without_a_rebalance(rig):
    leader, follower = rig.stable()
    before = rig.describe()
    rig.fail_over()
    assert rig.describe() == before
    assert follower.sync().response.assignment == b"1"
    assert errors(leader.commit({("orders", 0): 1})) == [ErrorCode.NONE]
    rig.runtime.advance(SESSION + 1)
    rig.fail_over()
    assert rig.describe().group_state == "Empty"


def test_resigning_answers_everyone_who_waits(rig):
    leader, follower = rig.stable()
    join = leader.join()
    rig.journal.slow = True
    commit = follower.commit({("orders", 0): 1})
    rig.coordinator.resign(0)
    assert [join.error, *errors(commit)] == [ErrorCode.NOT_COORDINATOR] * 2
    assert follower.heartbeat() == ErrorCode.NOT_COORDINATOR
    assert rig.coordinator.group_count == 0
    rig.journal.settle()
    rig.runtime.advance(3600)
    assert not rig.journal.waiting


@pytest.mark.parametrize("outcome", [ErrorCode.NONE, ErrorCode.NOT_COORDINATOR])
def test_a_commit_is_held_until_a_load_ends(rig, outcome):
    leader, _ = rig.stable()
    rig.journal.readable = False
    rig.fail_over()
    rig.runtime.advance(RELOAD_SECONDS - 1)
    commit = leader.commit({("orders", 0): 1})
    assert commit.response is None
    rig.journal.readable = True
    if outcome:
        rig.coordinator.resign(0)
    rig.runtime.advance(LOAD_WAIT_SECONDS)
    assert errors(commit) == [outcome]


def test_requests_wait_out_a_load_that_has_to_be_tried_again(rig):
    leader, _ = rig.stable()
    rig.journal.readable = False
    rig.fail_over()
    loading = ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
    assert rig.member().join().error == loading
    commit = leader.commit({("orders", 0): 1})
    rig.runtime.advance(LOAD_WAIT_SECONDS)
    assert errors(commit) == [loading]
    assert rig.describe().error_code == loading
    assert rig.send(groups.ListGroupsRequest()).error == loading
    assert leader.heartbeat() == ErrorCode.NONE
    assert leader.sync().error == ErrorCode.REBALANCE_IN_PROGRESS
    rig.journal.readable = True
    rig.runtime.advance(5)
    assert rig.describe().group_state == "Stable"
