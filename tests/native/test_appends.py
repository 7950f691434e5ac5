"""Native appends, on simulated brokers. The topic starts with one record, and A leads it."""

import pytest

from streamcluster_broker.metadata.state import OFFSETS_TOPIC
from streamcluster_broker.native import session
from streamcluster_broker.runtime import Lane
from streamcluster_wire import native
from streamcluster_wire.errors import ErrorCode
from streamcluster_wire.messages.cluster import ApiVersionsRequest, FindCoordinatorRequest
from streamcluster_wire.records import build_batch, read_records
from tests.native.line import NativeLine
from tests.simulation.scene import TOPIC, A, B, C


@pytest.fixture
def line(stage):
    return NativeLine(stage)


def stored(stage, node=A):
    return [record.value for record in read_records(stage.fetch(node, 1).records)]


def test_the_broker_offers_it_and_says_who_it_is(stage, line):
    features = stage.line().call(ApiVersionsRequest(), 3).supported_features
    assert (native.FEATURE, 1) in [(each.name, each.max_version) for each in features]
    assert line.opened == (1, A, stage.store.state.cluster_id, "")


@pytest.mark.parametrize("acks", [1, -1])
def test_one_acknowledgement_covers_a_run_and_kafkas_protocol_reads_it(stage, line, acks):
    line.bind(7, acks).append(7, line.batch(b"a", b"b"), line.batch(b"c"), line.batch(b"d"))
    assert line.expect(native.ACK, 7) == (3, 1)
    stage.run(0.1)
    assert stored(stage) == [b"a", b"b", b"c", b"d"]


def test_a_run_costs_each_replica_one_write(stage, line, monkeypatch):
    # With no room left, a log is told the size of its next write.
    sizes = []
    line.bind(1).append(1, *(batches := [line.batch(b"%d" % n) for n in range(5)]))
    for node in (A, B, C):
        log = stage.log(node)
        log.withdraw_room()
        prepare = log._prepare_append
        monkeypatch.setattr(log, "_prepare_append", lambda n, f=prepare: (sizes.append(n), f(n)))
    assert line.expect(native.ACK, 1) == (5, 1)
    assert sizes == [sum(map(len, batches))] * 3


def test_a_timestamp_is_checked_in_the_middle_of_a_run(stage, line):
    late = bytes(build_batch([(None, b"late")], line.server.wall_ms() + 10**10))
    line.bind(1).append(1, line.batch(b"a"), line.batch(b"b"), late, line.batch(b"c"))
    assert line.expect(native.ACK, 1) == (2, 1)
    assert line.expect(native.END, 1).error == ErrorCode.INVALID_TIMESTAMP
    assert stored(stage) == [b"a", b"b"]


def test_a_run_ends_where_another_writer_comes_between(line):
    frames = (native.frame(native.APPEND, n, line.batch(b"x")) for n in (1, 2, 1))
    line.bind(1, 1).bind(2, 1).end.write(b"".join(frames))
    assert [line.expect(native.ACK, n) for n in (1, 1, 2)] == [(1, 1), (1, 3), (1, 2)]


def test_acks_0_is_never_answered(stage, line):
    line.bind(1, 0).append(1, line.batch(b"a"))
    assert line.is_silent()
    assert stored(stage) == [b"a"]


def test_acks_all_waits_for_the_followers_and_close_waits_for_that(stage, line):
    stage.machines[B].pause()
    line.bind(1).append(1, line.batch(b"a"))
    line.end.write(native.frame(native.CLOSE, 1))
    assert line.is_silent()
    stage.machines[B].resume()
    assert line.expect(native.ACK, 1) == (1, 1)
    assert line.expect(native.END, 1).error == 0


@pytest.mark.parametrize("acks", [1, -1])
def test_a_flushed_topic_acknowledges_only_what_is_flushed(make_stage, acks):
    stage = make_stage(topic_config={"flush.messages": "1"})
    line = NativeLine(stage)
    line.server.stall(Lane.FLUSH, 0.5)
    line.bind(1, acks).append(1, line.batch(b"a"))
    assert line.is_silent()
    assert line.expect(native.ACK, 1) == (1, 1)
    assert stage.log(A).flushed_offset == 2


@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        (lambda batch: batch[:-1] + b"!", ErrorCode.CORRUPT_MESSAGE),
        (lambda batch: batch + bytes(2 << 20), ErrorCode.MESSAGE_TOO_LARGE),
        (lambda batch: b"", ErrorCode.INVALID_RECORD),
    ],
)
def test_a_refused_batch_ends_the_stream_and_none_overtakes_it(stage, line, spoil, error):
    line.bind(1).append(1, line.batch(b"a"), spoil(line.batch(b"b")), line.batch(b"c"))
    assert line.expect(native.ACK, 1) == (1, 1)
    assert line.expect(native.END, 1).error == error
    line.append(1, line.batch(b"late"))
    line.bind(1).append(1, line.batch(b"d"))
    assert line.expect(native.ACK, 1) == (1, 2)
    assert stored(stage) == [b"a", b"d"]


def test_a_retry_after_a_failover_is_not_written_twice(stage, line):
    batches = [
        line.batch(value, producer_id=9, producer_epoch=0, base_sequence=n)
        for n, value in enumerate((b"a", b"b", b"c"))
    ]
    line.bind(1).append(1, *batches[:2])
    line.expect(native.ACK, 1)
    stage.machines[A].kill()
    heir = stage.wait_for_leader(B, C)
    again = NativeLine(stage, heir).bind(1)
    again.append(1, *batches)
    assert again.expect(native.ACK, 1) == (3, 1)
    assert stored(stage, heir) == [b"a", b"b", b"c"]


def test_a_deposed_leader_names_its_heir(stage, line):
    line.bind(1).append(1, line.batch(b"a"))
    line.expect(native.ACK, 1)
    stage.hand_over(B)
    line.append(1, line.batch(b"b"))
    expected = (ErrorCode.NOT_LEADER_OR_FOLLOWER, B, stage.state.leader_epoch)
    assert line.expect(native.END, 1)[:3] == expected
    assert line.bind(2).expect(native.END, 2)[:3] == expected


def test_a_leader_that_is_cut_off_acknowledges_nothing(stage, line):
    stage.cut([A], [B, C])
    line.bind(1).append(1, line.batch(b"a"))
    stage.wait_for_leader(B, C)
    stage.heal()
    assert line.expect(native.END, 1).error == ErrorCode.NOT_LEADER_OR_FOLLOWER


def test_binding_is_refused_with_kafkas_errors(stage, line):
    stage.line().call(FindCoordinatorRequest(coordinator_keys=["g"]))
    stage.run(0.5)
    led = [p.leader for p in stage.store.state.topics[OFFSETS_TOPIC].partitions].index(A)
    for fields, error in (
        ({"topic": "absent"}, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
        ({"partition": -1}, ErrorCode.UNKNOWN_TOPIC_OR_PARTITION),
        ({"acks": 2}, ErrorCode.INVALID_REQUIRED_ACKS),
        ({"topic": OFFSETS_TOPIC, "partition": led}, ErrorCode.INVALID_TOPIC_EXCEPTION),
    ):
        assert line.bind(1, **fields).expect(native.END, 1).error == error


def test_streams_are_bounded_and_go_with_their_connection(stage, monkeypatch):
    monkeypatch.setattr("streamcluster_broker.native.api.MAX_SHARD_STREAMS", 2)
    first, second = NativeLine(stage).bind(1).subscribe(2, 1), NativeLine(stage)
    assert second.bind(1).expect(native.END, 1).error == ErrorCode.POLICY_VIOLATION
    first.end.close()
    stage.run(0.1)
    assert second.bind(1).bind(2).is_silent()
    assert not stage.replica(TOPIC, 0, A).leader.watchers


def test_a_client_is_not_read_from_while_too_many_answers_wait(stage, line, monkeypatch):
    monkeypatch.setattr(session, "MAX_UNSETTLED", 3)
    stage.machines[B].pause()
    line.bind(1)
    for _ in range(10):
        line.append(1, line.batch(b"x"))
        stage.run(0.02)
    assert stage.log(A).end_offset == 1 + 3
    stage.machines[B].resume()
    assert sum(line.expect(native.ACK, 1)[0] for _ in range(4)) == 10


@pytest.mark.parametrize(
    "frame",
    [
        native.frame(99, 1),
        native.frame(native.ACK, 1),
        native.frame(native.BIND, 1, b"\0"),
        native.frame(native.BIND, 1, bytes(5) + b"\xff"),
        native.frame(native.CREDIT, 1, b"\xff" * 4),
        native.frame(native.PING, 1, bytes(2000)),
        native.HEADER.pack(2**31 - 1, 1),
        native.HEADER.pack(-1, 1),
        2 * native.bind_frame(1, native.Bind(0, 1, TOPIC)),
    ],
    ids=range(9),
)
def test_a_malformed_frame_closes_only_its_connection(stage, line, frame):
    other = NativeLine(stage)
    line.end.write(frame)
    stage.run_until(lambda: line.is_closed, "a hang-up")
    other.end.write(native.frame(native.PING, 5))
    other.expect(native.PONG, 5)
