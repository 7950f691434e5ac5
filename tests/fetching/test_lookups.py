"""ListOffsets, and the rarer fields of Fetch. Where no comment says otherwise, as in Kafka 4.4."""

from functools import partial

from streamcluster_broker.storage.layout import data_path
from streamcluster_wire.errors import ErrorCode
from tests.fetching.stage import WAIT, sole
from tests.harness.requests import values_in
from tests.simulation.scene import A, B

TIMED = "timed"
NOTHING = (-1, -1, -1)
THEN = 1_000_000


def found(stage, timestamp, **options):
    result = stage.look_up(timestamp, topic=TIMED, **options)
    return result.error_code or (result.offset, result.timestamp, result.leader_epoch)


def test_each_special_timestamp_from_its_first_version(stage):
    stage.add_topic(TIMED, config={"retention.ms": -1})
    assert [found(stage, each) for each in (-1, -2, -3, 0)] == [(0, -1, 0)] * 2 + [NOTHING] * 2
    for delay in (10, 50, 50, 20):
        stage.put(TIMED, 0, b"x", timestamp_ms=THEN + delay)
    for timestamp, since, offset in (
        (-1, 1, 4), (-2, 1, 0), (-3, 7, 1), (-4, 8, 0), (-5, 9, -1), (-6, 11, -1), (-7, 99, -1),
    ):  # fmt: skip
        for version in range(1, 12):
            result = stage.look_up(timestamp, version=version, topic=TIMED)
            expected = (0, offset) if version >= since else (ErrorCode.UNSUPPORTED_VERSION, -1)
            assert (result.error_code, result.offset) == expected


def test_no_lookup_finds_a_deleted_record(stage):
    stage.add_topic(TIMED, config={"retention.ms": -1})
    stage.put(TIMED, 0, b"a" * 99, b"b" * 99, timestamp_ms=THEN + 50, compression=4)
    stage.put(TIMED, 0, b"c", timestamp_ms=THEN + 10)
    stage.put(TIMED, 0, b"d", timestamp_ms=THEN + 20)
    # Kafka's -3 goes on naming offset 0.
    for start, first, newest in ((1, (1, 50), (1, 50)), (2, (2, 10), (3, 20))):
        stage.delete(start, topic=TIMED)
        for timestamp, (offset, delay) in ((0, first), (-3, newest)):
            assert found(stage, timestamp) == (offset, THEN + delay, 0)
    stage.delete(-1, topic=TIMED)
    assert [found(stage, each) for each in (-1, -2, -3, 0)] == [(4, -1, 0)] * 2 + [NOTHING] * 2


def test_with_log_append_time_the_brokers_clock_counts(stage):
    stage.add_topic(TIMED, config={"message.timestamp.type": "LogAppendTime"})
    stage.put(TIMED, 0, b"a", b"b", timestamp_ms=THEN)
    stage.run(0.1)
    between = stage.machines[A].processes[0].wall_ms()
    stage.put(TIMED, 0, b"c", b"d", timestamp_ms=5)
    offset, timestamp, _ = found(stage, between)
    assert (offset, found(stage, -3)) == (2, (2, timestamp, 0))
    assert between <= timestamp < between + 100
    assert found(stage, timestamp + 1) == NOTHING


def test_no_lookup_finds_a_record_that_compaction_took(stage):
    config = {"cleanup.policy": "compact", "segment.ms": 100, "min.cleanable.dirty.ratio": 0}
    stage.add_topic(TIMED, config=config)
    now = stage.machines[A].processes[0].wall_ms()
    for age in (10, 50, 30):
        stage.put(TIMED, 0, b"x", key=b"key", timestamp_ms=now - age)
    read = partial(stage.fetch, A, 0, topic=TIMED)
    stage.settle(lambda: len(values_in(read().records)) == 1, "compaction")
    assert found(stage, 0) == found(stage, -3) == (2, now - 30, 0)
    assert found(stage, now - 20) == NOTHING


def test_a_client_whose_history_differs_is_told_where(stage):
    stage.hand_over(B)
    stage.write(2)
    epoch = stage.state.leader_epoch

    def ask(offset, last_epoch, **fields):
        request = stage.fetch_request(offset, **WAIT, **fields)
        request.topics[0].partitions[0].last_fetched_epoch = last_epoch
        result = sole(stage.line(B).call(request))
        diverging = result.diverging_epoch.epoch, result.diverging_epoch.end_offset
        return result.error_code or (diverging, len(values_in(result.records)))

    for fields in ({}, {"session_epoch": 0}):
        assert ask(1, 0, **fields) == ((-1, -1), 2)
        assert ask(2, 0, **fields) == ((0, 1), 0)
        assert ask(9, epoch, **fields) == ((epoch, 3), 0)
        assert ask(1, epoch + 1, **fields) == ask(-1, 0, **fields) == ErrorCode.OFFSET_OUT_OF_RANGE


def test_old_versions_get_zstd_and_an_error_that_they_know(stage):
    stage.add_topic(TIMED, config={"retention.ms": -1})
    stage.put(TIMED, 0, b"z" * 99, compression=4)
    assert values_in(stage.fetch(A, 0, 4, topic=TIMED).records) == [b"z" * 99]
    log = stage.replica(TIMED, 0, A).log
    stage.machines[A].disk.damage(data_path(log.folder, log.segments[0]), 30, cut=False)
    log.verify(0, 100)
    stage.run(0.1)
    assert stage.fetch(A, 0, 5, topic=TIMED).error_code == ErrorCode.NOT_LEADER_OR_FOLLOWER
    assert stage.fetch(A, 0, 6, topic=TIMED).error_code == ErrorCode.KAFKA_STORAGE_ERROR


def test_an_unknown_isolation_level_is_refused(stage):
    error = ErrorCode.UNKNOWN_SERVER_ERROR
    assert stage.line().call(stage.fetch_request(0, isolation_level=2)).error_code == error
    assert stage.fetch(A, 0, 4, isolation_level=-1).error_code == error
    assert stage.look_up(-1, isolation_level=2).error_code == error
