"""Native subscriptions, on simulated brokers. The topic starts with one record, and A leads it."""

import pytest

from streamcluster_wire import native
from streamcluster_wire.errors import ErrorCode
from tests.native.line import NativeLine
from tests.simulation.scene import TOPIC, A, B


@pytest.fixture
def line(stage):
    return NativeLine(stage)


def test_what_kafkas_protocol_writes_is_pushed_as_it_is_stored(stage, line):
    stage.put(TOPIC, 0, b"a", b"b")
    assert line.subscribe(3, 2).expect(native.RECORDS, 3) == stage.fetch(A, 1).records
    assert line.is_silent()
    stage.put(TOPIC, 0, b"c")
    assert line.values(3) == [b"c"]


def test_only_what_is_committed_is_pushed(stage, line):
    stage.machines[B].pause()
    writer = NativeLine(stage).bind(1, acks=1)
    writer.append(1, writer.batch(b"a"))
    assert line.subscribe(1, 1).is_silent()
    stage.machines[B].resume()
    assert line.values(1) == [b"a"]


def test_credit_paces_it_and_a_batch_may_overdraw(stage, line):
    for value in (b"a", b"b", b"c"):
        stage.put(TOPIC, 0, value)
    size = len(line.batch(b"a"))
    assert line.subscribe(1, 1, credit=0).is_silent()
    line.end.write(native.credit_frame(1, 1))
    assert line.values(1) == [b"a"]
    line.end.write(native.credit_frame(1, size - 1))
    assert line.is_silent()
    line.end.write(native.credit_frame(1, 2**31 - 1) * 2)
    assert line.values(1) == [b"b", b"c"]


def test_a_backlog_comes_whole_from_a_cold_disk_and_streams_take_turns(stage):
    values = [bytes([n]) * 300_000 for n in range(12)]
    for value in values:
        stage.put(TOPIC, 0, value)
    stage.run(2)
    stage.restart(A)
    stage.wait_for_isr(*stage.state.replicas)
    line = NativeLine(stage, stage.wait_for_leader(*stage.state.replicas))
    line.subscribe(1, 1, credit=1 << 30).subscribe(2, 1, credit=1 << 30)
    stage.run(2)
    order = [stream for _, stream, _ in line.frames]
    read = {1: [], 2: []}
    for stream in order:
        read[stream] += line.values(stream)
    assert read == {1: values, 2: values}
    assert order != sorted(order)


@pytest.mark.parametrize("offset", [-1, 2])
def test_an_offset_outside_the_log_is_refused(line, offset):
    end = line.subscribe(1, offset).expect(native.END, 1)
    assert (end.error, end.message) == (ErrorCode.OFFSET_OUT_OF_RANGE, "the log has offsets 0 to 1")


def test_a_reader_that_deletion_overtakes_is_told(stage, line):
    line.subscribe(1, 0, credit=0).is_silent()
    assert stage.delete(1) == (0, 1)
    line.end.write(native.credit_frame(1, 1000))
    assert line.expect(native.END, 1).error == ErrorCode.OFFSET_OUT_OF_RANGE


def test_a_waiting_reader_is_sent_to_the_next_leader(stage, line):
    line.subscribe(1, 1).is_silent()
    stage.hand_over(B)
    assert line.expect(native.END, 1)[:2] == (ErrorCode.NOT_LEADER_OR_FOLLOWER, B)


def test_nothing_follows_the_end(stage, line):
    line.subscribe(1, 1).end.write(native.frame(native.CLOSE, 1))
    assert line.expect(native.END, 1).error == 0
    stage.put(TOPIC, 0, b"a")
    assert line.is_silent()
