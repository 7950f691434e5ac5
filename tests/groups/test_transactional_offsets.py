"""Offsets that are committed in a transaction."""

import random

import pytest

from streamcluster_broker.groups import coordinator
from streamcluster_wire.batch import read_header
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages import commits
from streamcluster_wire.records import read_records
from tests.groups.rig import GROUP, SWEEP_SECONDS, Rig, errors
from tests.groups.test_offsets import OK, ORDERS, REFUNDS, RETENTION, delete_offsets, fetch

UNSTABLE = ErrorCode.UNSTABLE_OFFSET_COMMIT
P, Q = 7, 8


@pytest.fixture
def rig():
    return Rig(offsets_retention_minutes=RETENTION // 60)


def send(rig, producer, offsets, version=None, member=None, **fields):
    if member:
        fields = {
            "member_id": member.id,
            "generation_id_or_member_epoch": member.generation,
            **fields,
        }
    topics = [
        commits.TxnOffsetCommitRequestTopic(
            name=topic,
            topic_id=rig.topic_id(topic),
            partitions=[
                commits.TxnOffsetCommitRequestPartition(
                    partition_index=index, committed_offset=offset
                )
            ],
        )
        for (topic, index), offset in offsets.items()
    ]
    request = commits.TxnOffsetCommitRequest(
        transactional_id="t", group_id=GROUP, producer_id=producer, topics=topics, **fields
    )
    return rig.send(request, version)


def stable_offset(rig, topic="orders", version=10):
    found = fetch(rig, version, topic, stable=True).topics[0].partitions[0]
    return ErrorCode(found.error_code) if found.error_code else found.committed_offset


@pytest.mark.parametrize("version", range(7))
@pytest.mark.parametrize(("commit", "offset"), [(True, 2), (False, 1)])
@pytest.mark.parametrize("fails_over", [False, True])
def test_an_offset_counts_once_its_marker_commits_it(rig, version, commit, offset, fails_over):
    rig.commit({ORDERS: 1})
    assert errors(send(rig, P, {ORDERS: 2}, version)) == OK
    assert rig.journal.verified == [("t", P, 0, version >= 5)]
    if fails_over:
        rig.fail_over()
    assert rig.offsets() == {ORDERS: 1}
    assert [stable_offset(rig, version=each) for each in (7, 9, 10)] == [UNSTABLE] * 3
    assert stable_offset(rig, "refunds") == -1
    rig.journal.mark(P, commit)
    assert stable_offset(rig) == offset
    rig.fail_over()
    assert stable_offset(rig) == offset


def test_an_offset_is_unstable_from_when_it_is_accepted_until_its_marker_has_committed(rig):
    rig.journal.slow = True
    send(rig, P, {ORDERS: 2})
    assert stable_offset(rig) == UNSTABLE
    rig.journal.mark(P, True)
    rig.journal.settle()
    assert rig.offsets() == {}
    rig.journal.settle()
    assert rig.offsets() == {ORDERS: 2}


def test_a_marker_that_may_be_lost_shows_nothing_on_a_new_coordinator(rig):
    send(rig, P, {ORDERS: 2})
    rig.journal.mark(P, True)
    rig.journal.lag_by(1)
    rig.fail_over()
    assert fetch(rig, 10).error_code == ErrorCode.COORDINATOR_LOAD_IN_PROGRESS
    rig.journal.catch_up()
    assert stable_offset(rig) == 2


def test_a_write_that_timed_out_is_not_repeated_behind_the_abort(rig):
    rig.journal.slow = True
    call = send(rig, P, {ORDERS: 2})
    rig.journal.settle(ErrorCode.REQUEST_TIMED_OUT)
    assert errors(call) == [ErrorCode.COORDINATOR_NOT_AVAILABLE]
    rig.journal.mark(P, False)
    rig.runtime.advance(10)
    while rig.journal.waiting:
        rig.journal.settle()
    rig.journal.slow = False
    assert (len(rig.journal.batches), stable_offset(rig)) == (2, -1)


def test_a_marker_that_overtakes_a_verified_write_refuses_it(rig):
    rig.journal.verdict = None
    call = send(rig, P, {ORDERS: 2}, 4)
    rig.journal.mark(P, False)
    rig.journal.verifying.popleft()()
    rig.runtime.run_ready()
    assert (errors(call), stable_offset(rig)) == ([ErrorCode.INVALID_TXN_STATE], -1)


@pytest.mark.parametrize(
    ("verdict", "version", "told"),
    [
        (ErrorCode.TRANSACTION_ABORTABLE, 4, ErrorCode.TRANSACTION_ABORTABLE),
        (ErrorCode.TRANSACTION_ABORTABLE, 3, ErrorCode.INVALID_TXN_STATE),
        (ErrorCode.INVALID_PRODUCER_EPOCH, 5, ErrorCode.INVALID_PRODUCER_EPOCH),
        (ErrorCode.NOT_LEADER_OR_FOLLOWER, 5, ErrorCode.NOT_COORDINATOR),
    ],
)
def test_offsets_outside_a_transaction_are_refused_and_make_no_group(rig, verdict, version, told):
    rig.journal.verdict = verdict
    assert errors(send(rig, P, {ORDERS: 2}, version)) == [told]
    assert (rig.journal.batches, rig.coordinator.group_count) == ([], 0)


def test_members_are_fenced_but_a_producer_that_names_none_is_not(rig):
    leader, _ = rig.stable(rig.member(), rig.member(instance="b"))
    for fields, error in [
        ({"generation_id_or_member_epoch": 1}, ErrorCode.ILLEGAL_GENERATION),
        ({"member_id": "stranger"}, ErrorCode.UNKNOWN_MEMBER_ID),
        ({"group_instance_id": "b"}, ErrorCode.FENCED_INSTANCE_ID),
        ({}, ErrorCode.NONE),
    ]:
        assert errors(send(rig, P, {ORDERS: 1}, member=leader, **fields)) == [error]
    assert errors(send(rig, P, {ORDERS: 1}, 2)) == OK


def test_a_member_that_is_replaced_during_verification_is_fenced(rig):
    leader, follower = rig.stable()
    rig.journal.verdict = None
    call = send(rig, P, {ORDERS: 1}, member=follower)
    follower.leave()
    leader.join()
    rig.journal.verifying.popleft()()
    assert errors(call) == [ErrorCode.UNKNOWN_MEMBER_ID]


@pytest.mark.parametrize(
    ("version", "error"), [(5, ErrorCode.ILLEGAL_GENERATION), (6, ErrorCode.GROUP_ID_NOT_FOUND)]
)
def test_a_member_of_a_forgotten_group_is_refused(rig, version, error):
    assert errors(send(rig, P, {ORDERS: 1}, version, generation_id_or_member_epoch=3)) == [error]


def test_an_open_transaction_keeps_its_offsets_and_their_group_from_expiry(rig):
    rig.commit({ORDERS: 1, REFUNDS: 1})
    send(rig, P, {ORDERS: 2})
    rig.runtime.advance(RETENTION + SWEEP_SECONDS)
    assert (rig.offsets(), stable_offset(rig)) == ({ORDERS: 1}, UNSTABLE)
    rig.journal.mark(P, False)
    rig.runtime.advance(SWEEP_SECONDS)
    assert (rig.offsets(), rig.coordinator.group_count) == ({}, 0)


@pytest.mark.parametrize("delete", [lambda r: r.delete(GROUP), lambda r: delete_offsets(r, ORDERS)])
def test_a_deleted_offset_does_not_return_when_its_transaction_commits(rig, delete):
    send(rig, P, {ORDERS: 2})
    rig.fail_over()
    delete(rig)
    assert stable_offset(rig) == -1
    rig.journal.mark(P, True)
    assert rig.offsets() == {}
    rig.fail_over()
    assert rig.offsets() == {}


def test_open_transactions_count_against_the_shards_memory_until_they_end(monkeypatch):
    monkeypatch.setattr(coordinator, "SHARD_BYTES", 1000)
    rig = Rig()
    assert errors(send(rig, P, {ORDERS: 1})) == OK
    assert errors(send(rig, Q, {ORDERS: 2})) == [ErrorCode.INVALID_COMMIT_OFFSET_SIZE]
    rig.journal.mark(P, False)
    assert errors(send(rig, Q, {ORDERS: 2})) == OK


def compact(journal, outcomes):
    """Drop aborted and beaten records, up to the first batch of a transaction that is open."""
    clean = next((n for n, ended in enumerate(outcomes) if ended is None), len(outcomes))
    keys = [[record.key for record in read_records(batch)] for batch in journal.batches[:clean]]
    last = {key: n for n in range(clean) if outcomes[n] for key in keys[n]}
    kept = [n for n in range(clean) if n in last.values() or not keys[n]]
    journal.batches[:clean] = [journal.batches[n] for n in kept]
    outcomes[:clean] = [outcomes[n] for n in kept]


@pytest.mark.parametrize("seed", range(10))
def test_the_last_record_that_counts_wins_live_on_replay_and_after_compaction(rig, seed):
    dice = random.Random(seed)
    rig.commit({("orders", 2): 0})
    # Whether each batch counts, and the same for each record; None while that is open.
    outcomes, written = [True], [[("orders", 2), 0, True, None]]
    for step in range(1, 120):
        where, producer = dice.choice([ORDERS, REFUNDS]), dice.choice([P, Q, 9])
        match dice.choices(["plain", "delete", "send", "end", "replay"], [2, 1, 6, 4, 2])[0]:
            case "plain":
                rig.commit({where: step})
                outcomes.append(True)
                written.append([where, step, True, None])
            case "delete":
                delete_offsets(rig, where)
                outcomes.append(True)
                written.append([where, None, True, None])
            case "send":
                send(rig, producer, {where: step})
                outcomes.append(None)
                written.append([where, step, None, producer])
            case "end":
                commit = dice.random() < 0.7
                for n, batch in enumerate(rig.journal.batches):
                    if outcomes[n] is None and read_header(batch).producer_id == producer:
                        outcomes[n] = commit
                for record in written:
                    if record[2:] == [None, producer]:
                        record[2] = commit
                rig.journal.mark(producer, commit)
                outcomes.append(True)
            case "replay":
                if dice.random() < 0.5:
                    compact(rig.journal, outcomes)
                rig.fail_over()
        latest = {where: offset for where, offset, counts, _ in written if counts}
        assert rig.offsets() == {key: value for key, value in latest.items() if value is not None}
