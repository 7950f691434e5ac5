"""Reading from the follower in the client's rack."""

import pytest

from streamcluster_broker.config.broker import LEADER_SELECTOR
from streamcluster_broker.replication import mirror
from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage.layout import data_path
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.fetch import ReplicaState
from tests.fetching.stage import WAIT, sole
from tests.harness.requests import values_in
from tests.simulation.scene import TOPIC, A, B, C

GO_AWAY = ErrorCode.NOT_LEADER_OR_FOLLOWER
in_or_out_of_a_session = pytest.mark.parametrize("epoch", [-1, 0], ids=["plain", "session"])


def sent_to(stage, rack, offset=0, **fields):
    result = stage.fetch(A, offset, rack_id=rack, **fields)
    assert not result.error_code
    return result.preferred_read_replica


def wait_at(stage, node, offset, **fields):
    return stage.line(node).hold(stage.fetch_request(offset, rack_id="abc"[node], **WAIT, **fields))


def feed_to(stage, node):
    replica = stage.replica(TOPIC, 0, A)
    return replica.host.feed_to(node, replica.leader)


@in_or_out_of_a_session
def test_the_leader_points_to_the_follower_in_the_rack_at_once(stage, epoch):
    assert sent_to(stage, "c", 1, session_epoch=epoch, **WAIT) == C
    result = stage.fetch(A, 0, rack_id="b", session_epoch=epoch)
    assert (result.preferred_read_replica, result.records, result.high_watermark) == (B, b"", 1)
    result = stage.fetch(B, 0, rack_id="b", session_epoch=epoch)
    assert (values_in(result.records), result.high_watermark) == (stage.committed, 1)
    assert result.preferred_read_replica == -1


def test_every_other_client_reads_from_the_leader(stage):
    for rack, version in (("a", None), ("elsewhere", None), ("", None), ("b", 10)):
        result = stage.fetch(A, 0, version, rack_id=rack)
        assert (result.preferred_read_replica, values_in(result.records)) == (-1, stage.committed)
        assert stage.fetch(B, 0, version, rack_id=rack).error_code == GO_AWAY


def test_the_selector_can_be_turned_off(make_stage):
    stage = make_stage(config={"replica.selector.class": LEADER_SELECTOR})
    assert sent_to(stage, "b") == -1
    assert stage.fetch(B, 0, rack_id="b").error_code == GO_AWAY


def test_a_tool_that_compares_replicas_may_read_any(stage):
    assert values_in(stage.fetch(B, 0, 12, replica_id=-2).records) == stage.committed
    assert stage.fetch(C, 0, replica_state=ReplicaState(replica_id=-2)).records
    assert stage.look_up(-1, B, replica_id=-2).offset == 1
    assert stage.look_up(-1, B, replica_id=-1).error_code == GO_AWAY


@in_or_out_of_a_session
def test_a_commit_reaches_a_reader_at_the_follower_before_the_next_tick(stage, epoch):
    for offset in range(1, 8):
        line = wait_at(stage, B, offset, session_epoch=epoch)
        values = stage.write()
        stage.run(0.005)
        assert values_in(sole(line.answers.pop()).records) == values


def test_the_leader_stops_hurrying_once_the_readers_have_gone(stage, monkeypatch):
    monkeypatch.setattr(mirror, "UNREAD_SECONDS", 0.5)
    assert not feed_to(stage, B).standing.has_readers
    stage.fetch(B, 0, rack_id="b")
    stage.run(0.6)
    assert feed_to(stage, B).standing.has_readers
    for _ in range(2):
        stage.write()
        stage.run(0.01)
    assert not stage.replica(TOPIC, 0, A).leader.watchers


def test_a_follower_serves_nothing_that_is_not_committed(stage):
    line = wait_at(stage, B, 1)
    stage.cut([A], [C])
    values = stage.writer.send()
    stage.run(0.3)
    assert (stage.log(B).end_offset, list(line.answers)) == (2, [])
    stage.heal()
    assert values_in(sole(line.receive()).records) == values


def test_a_client_that_comes_from_the_leader_does_not_see_the_high_watermark_fall(stage):
    stage.write()
    assert stage.log(B).high_watermark == 1
    assert stage.fetch(B, 0, rack_id="b").high_watermark in (-1, 2)
    stage.run(0.005)
    assert stage.fetch(B, 0, rack_id="b").high_watermark == 2


def test_the_errors_of_a_follower(stage):
    stage.hand_over(C)
    stage.write(3)
    assert stage.delete(2, C) == (0, 2)

    def error(offset, **fields):
        return stage.fetch(B, offset, rack_id="b", **WAIT, **fields).error_code

    epoch = stage.state.leader_epoch
    assert error(2, epoch=epoch) == ErrorCode.NONE
    assert error(2, epoch=epoch - 1) == ErrorCode.FENCED_LEADER_EPOCH
    assert error(2, epoch=epoch + 1) == ErrorCode.UNKNOWN_LEADER_EPOCH
    assert error(1) == ErrorCode.OFFSET_OUT_OF_RANGE
    assert error(9) == GO_AWAY
    assert stage.fetch(C, 9, rack_id="b").error_code == ErrorCode.OFFSET_OUT_OF_RANGE


def test_what_only_the_follower_has_dropped_is_read_from_the_leader(stage):
    stage.log(B).advance_start(1)
    assert stage.fetch(B, 0, rack_id="b").error_code == GO_AWAY
    stage.run(0.005)
    assert (sent_to(stage, "b", 0), sent_to(stage, "b", 1)) == (-1, B)


@in_or_out_of_a_session
def test_a_follower_that_falls_out_of_sync_sends_its_readers_away(stage, epoch):
    line = wait_at(stage, B, 1, session_epoch=epoch)
    feed_to(stage, B).link.stream.congest(10)
    stage.writer.send()
    assert sole(line.receive()).error_code == GO_AWAY
    assert B not in stage.state.isr
    assert (sent_to(stage, "b"), stage.fetch(B, 0, rack_id="b").error_code) == (-1, GO_AWAY)
    stage.recover()
    stage.run(0.1)
    assert sent_to(stage, "b") == B


def test_readers_go_when_the_link_or_the_role_does(stage):
    line = wait_at(stage, B, 1)
    feed_to(stage, B).link.stream.reset()
    assert sole(line.receive()).error_code == GO_AWAY
    stage.run(0.5)
    line = wait_at(stage, B, 1)
    stage.hand_over(C)
    result = sole(line.receive())
    assert (result.error_code, result.current_leader.leader_id) == (GO_AWAY, C)


def test_a_deposed_leader_serves_nothing_until_its_log_is_cut(stage):
    stage.cut([A], [B, C])
    lost = stage.write_unreplicated(A)
    leader = stage.wait_for_leader(B, C)
    stage.write(3)
    stage.machines[A].processes[0].stall(Lane.FILES, 3)
    stage.heal()
    stage.run_until(lambda: stage.log(A).truncations, "the cut to begin")
    stage.run(1)
    assert stage.fetch(A, 0, rack_id="a").error_code == GO_AWAY
    assert stage.fetch(leader, 0, rack_id="a").preferred_read_replica == -1
    stage.recover()
    stage.run(0.1)
    assert values_in(stage.fetch(A, 1, rack_id="a").records) == stage.committed[1:] != lost


def test_a_damaged_follower_is_not_read_even_while_it_counts_as_in_sync(stage):
    line = wait_at(stage, B, 1)
    stage.store.unreachable_from.add(B)
    log = stage.log(B)
    stage.machines[B].disk.damage(data_path(log.folder, log.segments[0]), 30, cut=False)
    log.verify(0, 100)
    assert sole(line.receive()).error_code == GO_AWAY
    stage.run(0.01)
    assert B in stage.state.isr
    assert (sent_to(stage, "b", 1), stage.fetch(B, 1, rack_id="b").error_code) == (-1, GO_AWAY)
