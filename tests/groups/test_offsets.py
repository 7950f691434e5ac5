"""Committing, fetching, deleting and expiring offsets."""

import pytest

from streamcluster_broker.groups import coordinator
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import commits
from streamcluster_wire.records import build_batch
from tests.groups.rig import GROUP, SWEEP_SECONDS, Rig, errors

ORDERS, REFUNDS = ("orders", 0), ("refunds", 0)
OK = [ErrorCode.NONE]
UNAVAILABLE = [ErrorCode.COORDINATOR_NOT_AVAILABLE]
RETENTION = 3600


@pytest.fixture
def rig():
    return Rig(offsets_retention_minutes=RETENTION // 60)


def fetch(rig, version, topic="orders", *, group=GROUP, stable=False):
    wanted = {"name": topic, "partition_indexes": [0, 1]}
    topics = [commits.OffsetFetchRequestTopics(topic_id=rig.topic_id(topic), **wanted)]
    request = commits.OffsetFetchRequest(
        group_id=group,
        topics=[commits.OffsetFetchRequestTopic(**wanted)],
        groups=[commits.OffsetFetchRequestGroup(group_id=group, topics=topics)],
        require_stable=stable,
    )
    response = rig.send(request, version).response
    return response.groups[0] if version >= 8 else response


def delete_offsets(rig, *places):
    topics = [
        commits.OffsetDeleteRequestTopic(
            name=name, partitions=[commits.OffsetDeleteRequestPartition(partition_index=index)]
        )
        for name, index in places
    ]
    return rig.send(commits.OffsetDeleteRequest(group_id=GROUP, topics=topics))


@pytest.mark.parametrize("version", range(1, 11))
def test_an_offset_is_read_back_after_failover_at_every_version(rig, version):
    assert errors(rig.commit({ORDERS: 42}, metadata="née", version=max(version, 2))) == OK
    rig.fail_over()
    found = [
        (p.committed_offset, p.committed_leader_epoch, p.metadata, p.error_code)
        for p in fetch(rig, version).topics[0].partitions
    ]
    assert found == [(42, 7 if version >= 6 else -1, "née", 0), (-1, -1, "", 0)]


@pytest.mark.parametrize("version", [1, 2, 8])
def test_a_fetch_at_the_wrong_shard_never_looks_like_no_offset(rig, version):
    rig.coordinator.resign(0)
    found = fetch(rig, version)
    carriers = found.topics[0].partitions if version == 1 else [found]
    assert {carrier.error_code for carrier in carriers} == {ErrorCode.NOT_COORDINATOR}


def test_an_offset_is_neither_visible_nor_acknowledged_until_committed(rig):
    rig.journal.slow = True
    call = rig.commit({ORDERS: 1})
    assert (call.response, rig.offsets()) == (None, {})
    rig.journal.settle()
    assert (errors(call), rig.offsets()) == (OK, {ORDERS: 1})


def test_commits_that_wait_share_a_batch_and_keep_their_order(rig):
    rig.journal.slow = True
    calls = [rig.commit({ORDERS: offset}) for offset in range(10)]
    rig.journal.settle()
    rig.journal.settle()
    assert [errors(call) for call in calls] == [OK] * 10
    assert rig.offsets() == {ORDERS: 9}
    rig.fail_over()
    assert rig.offsets() == {ORDERS: 9}


@pytest.mark.parametrize(
    ("cause", "told"),
    [
        (ErrorCode.NOT_ENOUGH_REPLICAS, ErrorCode.COORDINATOR_NOT_AVAILABLE),
        (ErrorCode.NOT_LEADER_OR_FOLLOWER, ErrorCode.NOT_COORDINATOR),
        (ErrorCode.KAFKA_STORAGE_ERROR, ErrorCode.NOT_COORDINATOR),
    ],
)
def test_a_refused_write_changes_nothing(rig, cause, told):
    rig.journal.slow = True
    call = rig.commit({ORDERS: 1})
    rig.journal.settle(cause)
    rig.runtime.advance(10)
    assert (errors(call), rig.offsets(), len(rig.journal.waiting)) == ([told], {}, 0)


def test_memory_and_log_agree_after_a_write_times_out(rig):
    rig.journal.slow = True
    doubtful, queued = rig.commit({ORDERS: 1}), rig.commit({REFUNDS: 2})
    rig.journal.settle(ErrorCode.REQUEST_TIMED_OUT)
    assert errors(doubtful) == errors(queued) == errors(rig.commit({ORDERS: 3})) == UNAVAILABLE
    rig.runtime.advance(10)
    assert rig.offsets() == {}
    rig.journal.settle()
    assert (rig.offsets(), len(rig.journal.batches)) == ({ORDERS: 1}, 1)
    rig.journal.slow = False
    assert errors(rig.commit({REFUNDS: 4})) == OK
    rig.fail_over()
    assert rig.offsets() == {ORDERS: 1, REFUNDS: 4}


def test_a_new_coordinator_holds_back_only_the_groups_whose_records_may_be_lost(rig):
    rig.commit({ORDERS: 1}, group="settled")
    rig.commit({ORDERS: 2})
    rig.journal.lag_by(1)
    rig.fail_over()
    assert rig.offsets("settled") == {ORDERS: 1}
    assert fetch(rig, 9).error_code == ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
    waiting = rig.commit({REFUNDS: 3})
    rig.journal.catch_up()
    assert (errors(waiting), rig.offsets()) == (OK, {ORDERS: 2, REFUNDS: 3})


def test_an_id_names_one_topic_and_not_its_successor(rig):
    rig.commit({ORDERS: 1, REFUNDS: 2})
    everything = commits.OffsetFetchRequestGroup(group_id=GROUP, topics=None)
    old = commits.OffsetFetchRequestTopics(topic_id=rig.topic_id("orders"), partition_indexes=[0])
    rig.make_topic("orders")
    (found,) = rig.send(commits.OffsetFetchRequest(groups=[everything])).response.groups
    assert [topic.topic_id for topic in found.topics] == [rig.topic_id("refunds")]
    wanted = commits.OffsetFetchRequestGroup(group_id=GROUP, topics=[old])
    (found,) = rig.send(commits.OffsetFetchRequest(groups=[wanted])).response.groups
    assert found.topics[0].partitions[0].error_code == ErrorCode.UNKNOWN_TOPIC_ID


@pytest.mark.parametrize(
    ("version", "no_topic"),
    [(9, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION), (10, ErrorCode.UNKNOWN_TOPIC_ID)],
)
def test_a_bad_partition_costs_only_itself(rig, version, no_topic):
    offsets = {ORDERS: 1, ("orders", 3): 1, ("orders", -1): 1, ("nothing", 0): 1}
    call = rig.commit(offsets, version=version)
    assert errors(call) == OK + [ErrorCode.UNKNOWN_TOPIC_OR_PARTITION] * 2 + [no_topic]
    long_note = rig.commit({ORDERS: 2}, metadata="x" * 4097)
    assert errors(long_note) == [ErrorCode.OFFSET_METADATA_TOO_LARGE]
    assert rig.offsets() == {ORDERS: 1}


def test_only_current_members_commit_for_a_group_that_has_members(rig):
    leader, follower = rig.stable()
    assert errors(rig.commit({ORDERS: 1})) == [ErrorCode.UNKNOWN_MEMBER_ID]
    assert errors(leader.commit({ORDERS: 1}, generation=1)) == [ErrorCode.ILLEGAL_GENERATION]
    leader.join()
    assert errors(follower.commit({ORDERS: 2})) == OK
    follower.join()
    assert errors(follower.commit({ORDERS: 3})) == [ErrorCode.REBALANCE_IN_PROGRESS]
    assert rig.offsets() == {ORDERS: 2}


@pytest.mark.parametrize(
    ("version", "error"), [(8, ErrorCode.ILLEGAL_GENERATION), (9, ErrorCode.GROUP_ID_NOT_FOUND)]
)
def test_a_member_of_a_forgotten_group_cannot_commit(rig, version, error):
    call = rig.commit({ORDERS: 1}, version=version, generation_id_or_member_epoch=3)
    assert errors(call) == [error]


def test_writes_are_bounded_in_size_and_in_waiting(rig):
    rig.make_topic("wide", leaders=[0] * 2100)
    note = "x" * 4096
    too_large = rig.commit({("wide", index): 1 for index in range(2100)}, metadata=note)
    assert set(errors(too_large)) == {ErrorCode.INVALID_COMMIT_OFFSET_SIZE}
    rig.journal.slow = True
    large = {("wide", index): 1 for index in range(1500)}
    *accepted, refused = [rig.commit(large, metadata=note) for _ in range(4)]
    assert errors(refused) == UNAVAILABLE * 1500
    for call in accepted:
        rig.journal.settle()
        assert errors(call) == OK * 1500


def test_a_full_shard_takes_no_new_offsets_but_still_moves_old_ones(monkeypatch):
    monkeypatch.setattr(coordinator, "SHARD_BYTES", 300)
    rig = Rig()
    rig.commit({ORDERS: 1})
    rig.coordinator.lead(0, rig.journal)
    rig.runtime.run_ready()
    assert errors(rig.commit({REFUNDS: 1})) == [ErrorCode.INVALID_COMMIT_OFFSET_SIZE]
    assert errors(rig.commit({ORDERS: 2})) == OK
    rig.delete(GROUP)
    assert errors(rig.commit({REFUNDS: 1})) == OK


def test_a_deleted_topic_takes_its_offsets_along(rig):
    rig.commit({ORDERS: 1, REFUNDS: 2})
    rig.delete_topic("orders")
    assert rig.offsets() == {REFUNDS: 2}
    assert len(rig.journal.compacted()) == 1


def test_a_topic_made_again_between_coordinators_starts_without_offsets(rig):
    rig.commit({ORDERS: 1, REFUNDS: 2})
    rig.coordinator.resign(0)
    rig.make_topic("orders")
    rig.journal.slow = True
    rig.fail_over()
    assert rig.offsets() == {REFUNDS: 2}
    assert fetch(rig, 9).topics[0].partitions[0].committed_offset == -1
    rig.journal.settle()
    assert len(rig.journal.compacted()) == 1


def test_an_empty_groups_offsets_expire_counting_from_when_it_emptied(rig):
    (client,) = rig.stable(rig.member())
    client.commit({ORDERS: 1})
    client.keep_alive(2 * RETENTION)
    client.leave()
    rig.runtime.advance(RETENTION - SWEEP_SECONDS - 1)
    rig.fail_over()
    rig.runtime.advance(SWEEP_SECONDS)
    assert rig.offsets() == {ORDERS: 1}
    rig.runtime.advance(SWEEP_SECONDS)
    assert (rig.offsets(), rig.coordinator.group_count, rig.journal.compacted()) == ({}, 0, {})


def test_the_time_between_looks_for_expired_offsets_is_a_live_setting():
    rig = Rig(offsets_retention_minutes=1)
    rig._config.offsets_retention_check_interval_ms = 1000
    rig.coordinator.state_changed()
    rig.commit({ORDERS: 1})
    rig.runtime.advance(59)
    assert rig.offsets() == {ORDERS: 1}
    rig.runtime.advance(2)
    assert rig.offsets() == {}


def test_a_live_group_loses_only_the_offsets_of_topics_it_no_longer_reads(rig):
    (client,) = rig.stable(rig.member())
    client.commit({ORDERS: 1, REFUNDS: 2})
    client.keep_alive(RETENTION + 600)
    assert rig.offsets() == {ORDERS: 1}


def test_members_with_unreadable_data_keep_every_offset(rig):
    (client,) = rig.stable(rig.member(protocols={"range": b"?"}))
    client.commit({REFUNDS: 2})
    client.keep_alive(RETENTION + 600)
    assert rig.offsets() == {REFUNDS: 2}


def test_an_old_client_may_choose_its_own_retention(rig):
    rig.commit({ORDERS: 1}, version=2, retention_time_ms=2**63 - 1)
    rig.commit({REFUNDS: 2})
    rig.fail_over()
    rig.runtime.advance(2 * RETENTION)
    assert rig.offsets() == {ORDERS: 1}


def test_expiry_spares_an_offset_that_is_being_renewed(rig):
    rig.commit({ORDERS: 1})
    rig.runtime.advance(RETENTION - 1)
    rig.journal.slow = True
    rig.commit({ORDERS: 2})
    rig.runtime.advance(2)
    while rig.journal.waiting:
        rig.journal.settle()
    assert rig.offsets() == {ORDERS: 2}


def test_offsets_are_deleted_unless_the_group_reads_the_topic(rig):
    assert delete_offsets(rig, ORDERS).error == ErrorCode.GROUP_ID_NOT_FOUND
    leader, _ = rig.stable()
    leader.commit({ORDERS: 1, REFUNDS: 2})
    assert errors(delete_offsets(rig, ORDERS, REFUNDS, ("nothing", 0))) == [
        ErrorCode.GROUP_SUBSCRIBED_TO_TOPIC,
        ErrorCode.NONE,
        ErrorCode.UNKNOWN_TOPIC_OR_PARTITION,
    ]
    rig.fail_over()
    assert rig.offsets() == {ORDERS: 1}


def test_offsets_of_a_live_group_of_another_kind_cannot_be_deleted(rig):
    rig.stable(rig.member(protocol_type="connect"))
    assert delete_offsets(rig, ORDERS).error == ErrorCode.NON_EMPTY_GROUP


def test_a_record_of_an_unknown_kind_costs_only_itself(rig):
    strangers = [(b"\x00\x63new", b"value"), (b"\x00\x02\x00\x01g", b"\x00"), (None, None)]
    rig.journal.append(build_batch(strangers, 0), lambda _: None)
    rig.commit({ORDERS: 1})
    rig.fail_over()
    assert (rig.offsets(), rig.coordinator.group_count) == ({ORDERS: 1}, 1)
