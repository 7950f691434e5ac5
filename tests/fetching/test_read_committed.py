import pytest

from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage.transactions import CROWD
from streamcluster_wire.batch import stamp_transactional
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.records import build_batch
from tests.fetching.stage import WAIT, sole
from tests.harness.requests import values_in
from tests.simulation.scene import TOPIC, A, B, C

STABLE = {"isolation_level": 1}
everywhere = pytest.mark.parametrize(
    ("node", "fields"),
    [(A, {}), (A, {"session_epoch": 0}), (B, {"session_epoch": 0, "rack_id": "b"})],
    ids=["plain", "session", "follower"],
)


@pytest.fixture
def stage(stage):
    """These tests stand in for the coordinator, so the simulator's own account would be wrong."""
    stage.scheduler.after_step = lambda _: None
    return stage


def leader_of(stage):
    return stage.replica(TOPIC, 0, stage.state.leader).leader


def write(stage, producer, value, pause=0.01):
    leader = leader_of(stage)
    now = leader.host.runtime.wall_ms()
    batch = build_batch([(None, value)], now, producer_id=producer, producer_epoch=0)
    stamp_transactional(batch)
    leader.append_unsequenced(memoryview(batch), leader.log.end_offset)
    stage.run(pause)


def end(stage, producer, *, commit, pause=0.01):
    leader_of(stage).write_marker(producer, 0, commit, 0, 1, lambda _: None)
    stage.run(pause)


def aborted(result):
    return [(each.producer_id, each.first_offset) for each in result.aborted_transactions]


@everywhere
def test_a_reader_stops_at_an_open_transaction_and_wakes_when_it_ends(stage, node, fields):
    write(stage, 70, b"aborted")
    write(stage, 71, b"committed")
    end(stage, 71, commit=True, pause=0.3)
    result = stage.fetch(node, 0, **STABLE, **fields)
    assert (values_in(result.records), aborted(result)) == (stage.committed, [])
    assert (result.last_stable_offset, result.high_watermark) == (1, 4)
    result = stage.fetch(node, 1, **fields)
    assert (len(values_in(result.records)), result.aborted_transactions) == (2, None)
    assert result.last_stable_offset == 1

    line = stage.line(node).hold(stage.fetch_request(1, **STABLE, **WAIT, **fields))
    write(stage, 70, b"aborted too")
    assert not line.answers
    end(stage, 70, commit=False)
    result = sole(line.answers.pop())
    assert values_in(result.records) == [b"aborted", b"committed", b"aborted too"]
    assert (aborted(result), result.last_stable_offset) == ([(70, 1)], 6)


def test_only_the_aborts_among_the_batches_are_listed(stage):
    for producer in (70, 71, 72):
        write(stage, producer, b"x")
        end(stage, producer, commit=False)
    assert aborted(stage.fetch(A, 3, **STABLE)) == [(71, 3), (72, 5)]
    assert aborted(stage.fetch(A, 3, max_bytes=1, **STABLE)) == [(71, 3)]


def test_a_reader_wakes_when_the_start_of_an_open_transaction_is_deleted(stage):
    write(stage, 70, b"open")
    line = stage.line().hold(stage.fetch_request(1, session_epoch=0, **STABLE, **WAIT))
    stage.log(A).advance_start(2)  # as retention does
    assert sole(line.receive()).error_code == ErrorCode.OFFSET_OUT_OF_RANGE
    assert stage.look_up(-1, **STABLE).offset == 2


def test_lookups_stop_at_an_open_transaction_and_find_markers(stage):
    before = stage.machines[A].processes[0].wall_ms()
    write(stage, 70, b"open")
    for timestamp, stable, plain in ((-1, 1, 2), (before, -1, 1), (-3, -1, 1)):
        assert stage.look_up(timestamp, **STABLE).offset == stable
        assert stage.look_up(timestamp).offset == plain
    before = stage.machines[A].processes[0].wall_ms()
    end(stage, 70, commit=True)
    assert [stage.look_up(each, **STABLE).offset for each in (-1, before, -3)] == [3, 2, 2]


def test_the_stable_offset_is_not_seen_to_fall_at_a_failover(stage):
    write(stage, 70, b"x", pause=0.3)
    end(stage, 70, commit=True)
    assert stage.look_up(-1, **STABLE).offset == 3
    stage.machines[A].kill()
    stage.network.delays[C, B] = 0.3
    stage.wait_for_leader(B)
    assert stage.log(B).last_stable_offset == 1
    assert stage.fetch(B, 0, **STABLE).last_stable_offset == -1
    assert stage.look_up(-1, B, **STABLE).error_code == ErrorCode.OFFSET_NOT_AVAILABLE
    assert stage.look_up(-3, B, version=7).error_code == ErrorCode.OFFSET_NOT_AVAILABLE
    result = stage.fetch(B, 1, **STABLE, **WAIT)
    assert (values_in(result.records), result.last_stable_offset) == ([b"x"], 3)


def test_batches_wait_for_their_aborts_to_come_from_disk(stage):
    for _ in range(CROWD + 1):
        write(stage, 70, b"x", pause=0)
        end(stage, 70, commit=False, pause=0)
    stage.settle(lambda: stage.log(A).aborted_between(1, 3) is None, "old outcomes to be filed")
    stage.machines[A].processes[0].stall(Lane.READ, 0.2)
    line = stage.line().hold(stage.fetch_request(1, max_bytes=1, **STABLE))
    result = sole(line.receive())
    assert (values_in(result.records), aborted(result)) == ([b"x"], [(70, 1)])
