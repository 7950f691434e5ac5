from streamcluster_broker.metadata.state import OFFSETS_TOPIC
from streamcluster_broker.runtime import Lane
from streamcluster_wire.errors import ErrorCode
from tests.fetching.stage import WAIT, delete_request, deleted, sole
from tests.harness.requests import values_in
from tests.simulation.scene import TOPIC, A, B, C


def starts(stage):
    return [stage.log(node).start_offset for node in (A, B, C)]


def test_the_start_moves_on_every_replica_and_never_back(stage):
    stage.write(4)
    assert stage.delete(3) == (0, 3)
    assert starts(stage) == [3, 3, 3]
    assert stage.fetch(A, 2).error_code == ErrorCode.OFFSET_OUT_OF_RANGE
    assert stage.fetch(A, 3).log_start_offset == stage.look_up(-2).offset == 3
    assert stage.delete(1, timeout_ms=0) == (0, 3)
    assert stage.delete(-1) == (0, 5)
    values = stage.write()
    assert values_in(stage.fetch(A, 5).records) == values
    stage.recover()


def test_refusals(stage):
    stage.add_topic("compacted", config={"cleanup.policy": "compact"})
    stage.add_topic("both", config={"cleanup.policy": "compact,delete"})
    stage.add_topic(OFFSETS_TOPIC)
    for error, outcome in (
        (ErrorCode.OFFSET_OUT_OF_RANGE, stage.delete(2)),
        (ErrorCode.OFFSET_OUT_OF_RANGE, stage.delete(-2)),
        (ErrorCode.NOT_LEADER_OR_FOLLOWER, stage.delete(1, B)),
        (ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, stage.delete(0, index=1)),
        (ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, stage.delete(0, topic="absent")),
        (ErrorCode.POLICY_VIOLATION, stage.delete(0, topic="compacted")),
        (ErrorCode.INVALID_TOPIC_EXCEPTION, stage.delete(0, topic=OFFSETS_TOPIC)),
    ):
        assert outcome == (error, -1)
    assert stage.delete(0, topic="both") == (0, 0)
    assert starts(stage) == [0, 0, 0]


def test_what_is_not_committed_cannot_be_deleted(stage):
    stage.cut([A], [C])
    stage.writer.send()
    stage.run(0.1)
    assert stage.log(A).end_offset == 2
    assert stage.delete(2) == (ErrorCode.OFFSET_OUT_OF_RANGE, -1)


def test_a_waiting_fetch_hears_that_its_offset_is_gone(stage):
    line = stage.line().hold(stage.fetch_request(0, **WAIT | {"min_bytes": 9999}))
    stage.delete(1)
    assert sole(line.receive()).error_code == ErrorCode.OFFSET_OUT_OF_RANGE


def test_a_power_cut_right_after_the_answer_brings_nothing_back(stage):
    stage.write(4)
    assert stage.delete(3) == (0, 3)
    for machine in stage.machines:
        machine.cut_power(keep_nothing_unflushed=True)
    for machine in stage.machines:
        machine.start()
    stage.run_until(lambda: all(map(stage.log, (A, B, C))), "the logs to open")
    assert starts(stage) == [3, 3, 3]
    stage.recover()


def test_the_answer_waits_for_every_live_replicas_disk(stage):
    for offset, node in enumerate((A, C), 2):
        stage.write()
        stage.machines[node].processes[0].stall(Lane.FILES, 0.5)
        assert stage.delete(offset, timeout_ms=200)[0] == ErrorCode.REQUEST_TIMED_OUT
        assert stage.delete(offset) == (0, offset)


def test_a_full_disk_delays_the_answer(stage):
    stage.write(4)
    stage.machines[B].disk.is_full = True
    line = stage.line().hold(delete_request(3), 1.5)
    stage.heal()
    assert deleted(line.receive()) == (0, 3)
    stage.machines[B].cut_power(keep_nothing_unflushed=True)
    stage.machines[B].start()
    stage.run_until(lambda: stage.log(B), "the log to open")
    assert stage.log(B).start_offset == 3


def test_a_replica_that_was_away_is_not_in_sync_until_it_has_deleted_too(stage):
    stage.write(4)
    stage.run(2)
    stage.machines[C].kill()
    assert stage.delete(3) == (0, 3)
    stage.machines[C].start()
    stage.run_until(lambda: stage.log(C), "the log to open")
    stage.machines[C].processes[0].stall(Lane.FILES, 2)
    stage.run(1.5)
    assert C not in stage.state.isr
    stage.wait_for_isr(A, B, C)
    stage.hand_over(C)
    assert stage.look_up(-2, C).offset == 3


def test_of_equally_long_logs_one_that_missed_the_deletion_is_not_elected(stage):
    stage.machines[A].terminate()
    stage.wait_for_isr(B, C)
    stage.run(3)
    assert stage.delete(1, stage.state.leader) == (0, 1)
    stage.machines[B].wipe()
    stage.machines[C].kill()
    stage.machines[B].start()
    stage.machines[C].start()
    stage.machines[A].start()
    stage.recover()
    assert starts(stage) == [1, 1, 1]


def test_a_dead_replica_that_could_still_be_elected_is_awaited(stage):
    for node, left in ((B, (A, C)), (C, (A,))):
        stage.machines[node].terminate()
        stage.wait_for_isr(*left)
    stage.run(3)
    assert stage.state.eligible == (C,)
    assert stage.delete(1, timeout_ms=1000) == (ErrorCode.REQUEST_TIMED_OUT, 0)


def test_a_leader_that_resigns_refuses_the_waiting_request(stage):
    stage.machines[C].processes[0].stall(Lane.FILES, 5)
    line = stage.line().hold(delete_request(1))
    stage.hand_over(B)
    assert deleted(line.receive()) == (ErrorCode.NOT_LEADER_OR_FOLLOWER, -1)
    assert stage.delete(1, B) == (0, 1)


def test_a_new_leader_does_not_call_a_committed_offset_out_of_range(stage):
    stage.write()
    stage.machines[A].kill()
    stage.network.delays[C, B] = 0.3
    stage.wait_for_leader(B)
    assert stage.replica(TOPIC, 0, B).log.high_watermark == 1
    assert stage.delete(2, B) == (0, 2)
