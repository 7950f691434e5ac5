"""Compaction, and what it must leave for followers and producers."""

from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage import cleaner
from streamcluster_broker.storage.cleaning import Cleaning, Purge
from streamcluster_wire.batch import read_header
from streamcluster_wire.records import KEY_BYTES, build_batch
from tests.storage.disk import Crash
from tests.storage.rig import NOW_MS, append, files_of, headers

COMPACTED = {"compact": True, "delete": False, "segment_bytes": 1000, "segment_ms": 1000}


@pytest.fixture
def passes(monkeypatch):
    """The log of each pass, as it starts."""
    logs, real = [], cleaner.CleaningPass
    monkeypatch.setattr(cleaner, "CleaningPass", lambda *a: logs.append(a[0]) or real(*a))
    return logs


def put(log, key, value, epoch=0, **options):
    append(log, build_batch([(key, value)], NOW_MS, **options), epoch)
    log.high_watermark = log.end_offset


def churn(log, rounds=40):
    for number in range(rounds):
        put(log, b"%d" % (number % 4), b"%d" % number)
    return [(n, b"%d" % (n % 4), b"%d" % n) for n in range(rounds - 4, rounds)]


def run_until_merge_is_waiting(rig, log):
    rig.runtime.paused = {Lane.CLEAN}
    rig.runtime.advance(15)
    serial = log._next_serial
    while log._next_serial == serial:
        assert rig.runtime.run_job(Lane.CLEAN)
        rig.runtime.run_ready()
    assert rig.runtime.run_job(Lane.CLEAN)
    rig.runtime.run_ready()
    assert rig.runtime.waiting_jobs(Lane.CLEAN) == 1
    rig.runtime.paused = set()


@pytest.mark.parametrize("codec", range(5))
def test_each_key_keeps_its_last_value(rig, codec):
    log = rig.open(**COMPACTED)
    records = [(b"a", b"1"), (b"b", b"2"), (b"a", b"3")]
    append(log, build_batch(records, NOW_MS, compression=codec))
    put(log, b"c", b"4")
    rig.runtime.advance(15)
    assert rig.records(log) == [(1, b"b", b"2"), (2, b"a", b"3"), (3, b"c", b"4")]


def test_small_segments_are_merged(rig):
    log = rig.open(**COMPACTED)
    for _ in range(6):
        churn(log, 200)
        rig.runtime.advance(15)
    put(log, b"0", b"x" * 2000)
    rig.runtime.advance(15)
    assert len(files_of(log)) <= 4
    assert log.size == sum(path.stat().st_size for path in files_of(log))


def test_a_tombstone_stays_for_its_time_even_across_a_restart(rig):
    config = {**COMPACTED, "delete_retention_ms": 100_000}
    log = rig.open(**config)
    put(log, b"gone", b"1")
    put(log, b"gone", None)
    put(log, b"kept", b"2")
    rig.runtime.advance(15)
    rig.stop()
    log = rig.open(**config)
    rig.runtime.advance(90)
    assert rig.records(log) == [(1, b"gone", None), (2, b"kept", b"2")]
    rig.runtime.advance(15)
    assert rig.records(log) == [(2, b"kept", b"2")]
    rig.runtime.advance(30)
    rig.disk.calls.clear()
    rig.runtime.advance(600)
    assert not rig.disk.calls


def test_what_is_uncommitted_or_too_young_supersedes_nothing(rig):
    log = rig.open(**COMPACTED, min_compaction_lag_ms=20_000)
    churn(log)
    rig.runtime.advance(15)
    assert len(rig.records(log)) == 40
    log.high_watermark = 3
    rig.runtime.advance(15)
    assert len(rig.records(log)) == 40
    log.high_watermark = 40
    rig.runtime.advance(15)
    assert len(rig.records(log)) == 4


def test_a_follower_of_a_compacted_log_learns_the_same_epochs_and_producers(rig):
    log = rig.open(**COMPACTED, delete_retention_ms=0)
    producer = {"producer_id": 9, "producer_epoch": 0}
    for number in range(30):
        options = {**producer, "base_sequence": number} if number < 15 else {}
        put(log, b"key", b"value" if number < 29 else None, number // 10, **options)
    rig.runtime.advance(30)
    assert rig.records(log) == []
    follower = rig.open(1)
    follower.append_replicated(memoryview(rig.read_all(log)))
    assert [follower.end_of_epoch(epoch) for epoch in range(3)] == [(0, 10), (1, 20), (2, 30)]
    retry = build_batch([(b"key", b"value")], NOW_MS, **producer, base_sequence=14)
    assert follower.producers.check(read_header(retry)) == 14
    assert headers(rig.read(log, 21)[0])[0].base_offset > 21


def test_more_keys_than_fit_in_memory_take_more_passes(rig, passes):
    rig.manager.cleaner.reconfigure(15, memory=3 * 6 * KEY_BYTES)
    log = rig.open(**COMPACTED, min_cleanable_dirty_ratio=1)
    append(log, build_batch([(b"%d" % (n % 20), b"%d" % n) for n in range(50)], NOW_MS))
    log.high_watermark = 50
    rig.runtime.advance(15)
    assert rig.records(log) == [(n, b"%d" % (n % 20), b"%d" % n) for n in range(30, 50)]
    assert len(passes) == 17


def test_a_segment_of_many_blocks_is_compacted_in_short_steps(rig):
    log = rig.open(**{**COMPACTED, "segment_bytes": 1 << 30})
    for number in range(3000):
        put(log, b"%d" % (number % 2000), bytes(700))
    rig.runtime.paused = {Lane.CLEAN}
    rig.runtime.advance(15)
    steps = 0
    while rig.runtime.run_job(Lane.CLEAN):
        rig.runtime.run_ready()
        steps += 1
    assert [offset for offset, _, _ in rig.records(log)] == list(range(1000, 3000))
    assert 2 * 3000 / 256 < steps < 60


def test_the_greatest_lag_closes_the_segment_and_overrides_the_ratio(rig):
    config = {**COMPACTED, "segment_bytes": 1 << 20, "segment_ms": 1 << 40}
    log = rig.open(**config, max_compaction_lag_ms=60_000)
    for number in range(50):
        put(log, b"%d" % number, b"old")
    rig.runtime.advance(60)
    put(log, b"0", b"new")
    rig.runtime.advance(45)
    assert rig.records(log)[0] == (0, b"0", b"old")
    rig.runtime.advance(15)
    assert rig.records(log)[0] == (1, b"1", b"old")


def test_with_both_policies_a_log_is_compacted_and_then_ages_out(rig):
    log = rig.open(**{**COMPACTED, "delete": True}, retention_ms=100_000)
    expected = churn(log)
    rig.runtime.advance(15)
    assert rig.records(log) == expected
    rig.runtime.advance(100)
    assert (log.start_offset, log.size) == (40, 0)


def test_a_pass_outlasts_retention_of_its_first_segment(rig):
    log = rig.open(**{**COMPACTED, "segment_bytes": 200})
    expected = churn(log)
    run_until_merge_is_waiting(rig, log)
    log.advance_start(log.segments[1].base_offset)
    rig.runtime.run_ready()
    assert rig.records(log) == expected
    assert len(files_of(log)) == len(log.segments)


@pytest.mark.parametrize("internal", [False, True])
def test_a_small_or_internal_log_does_not_wait_for_a_large_one(rig, monkeypatch, internal):
    monkeypatch.setattr(cleaner, "SMALL_LOG_BYTES", 1 << 30 if internal else 5000)
    large, small = rig.open(0, **COMPACTED), rig.open(1, **COMPACTED, internal=internal)
    churn(large, 400)
    churn(small)
    rig.runtime.paused = {Lane.CLEAN}
    rig.runtime.advance(15)
    while not small.cleaning.offset:
        assert rig.runtime.run_job(Lane.CLEAN)
        rig.runtime.run_ready()
    assert not large.cleaning.offset


def test_logs_take_turns_when_one_needs_many_passes(rig, passes):
    rig.manager.cleaner.reconfigure(15, memory=6 * KEY_BYTES)
    logs = [rig.open(number, **COMPACTED) for number in range(2)]
    for log in logs:
        churn(log, 3)
    rig.runtime.advance(15)
    assert passes == logs * 3


def test_tombstones_stay_while_a_follower_is_copying(rig):
    log = rig.open(**COMPACTED, delete_retention_ms=0)
    put(log, b"gone", None)
    for _ in range(60):
        log.copied_at = rig.runtime.now()
        rig.runtime.advance(1)
    assert (len(rig.records(log)), log.cleaning.purged.offset) == (1, 0)
    rig.runtime.advance(15)
    assert (len(rig.records(log)), log.cleaning.purged.offset) == (0, 1)


def test_a_log_that_lost_its_checkpoint_still_strands_short_copies(rig):
    log = rig.open(**COMPACTED, delete_retention_ms=0)
    for key, value in ((b"a", b"1"), (b"gone", b"1"), (b"gone", None), (b"b", b"1")):
        put(log, key, value)
    rig.runtime.advance(30)
    rig.stop()
    Path(log.folder, "checkpoint").unlink()
    purged = rig.open(**COMPACTED).cleaning.purged
    assert [purged.strands(Purge(), end) for end in (2, 3)] == [True, False]


@pytest.mark.parametrize("how", ["truncated", "made leader"])
def test_a_log_strands_no_copy_that_is_as_long_as_itself(rig, how):
    log = rig.open(**COMPACTED)
    log.continue_from(Purge(50, token=7))
    churn(log, 10)
    rig.call(log.truncate, 6) if how == "truncated" else log.stop_copying()
    ends = log.end_offset - 1, log.end_offset
    assert [log.cleaning.purged.strands(Purge(), end) for end in ends] == [True, False]


def test_a_copy_made_from_two_sources_cannot_return_to_the_one_that_lacks_tombstones(rig):
    log, thinned, whole = rig.open(**COMPACTED), Purge(50, token=7), Purge()
    log.continue_from(thinned)
    put(log, b"a", b"1")
    assert not thinned.strands(log.cleaning.purged, log.end_offset)
    log.continue_from(whole)
    assert thinned.strands(log.cleaning.purged, log.end_offset)


@pytest.mark.parametrize("lose_checkpoint", [False, True])
def test_a_power_cut_at_any_step_loses_nothing(rig, lose_checkpoint):
    for step in count():
        log = rig.open(step, **COMPACTED)
        expected = churn(log)
        rig.call(log.sync)
        rig.disk.changes_until_crash = step
        with suppress(Crash):
            rig.runtime.advance(15)
        finished = rig.disk.changes_until_crash > 0
        rig.cut_power(step)
        if lose_checkpoint:
            Path(log.folder, "checkpoint").unlink(missing_ok=True)
        log = rig.open(step, **COMPACTED)
        assert rig.records(log)[-4:] == expected
        log.high_watermark = 40
        rig.runtime.advance(15)
        assert rig.records(log) == expected
        assert len(files_of(log)) == len(log.segments)
        rig.stop()
        if finished:
            break
    assert step > 20


@pytest.mark.parametrize("job_ran", [False, True])
def test_a_truncation_wins_over_a_compaction(rig, job_ran):
    log = rig.open(**COMPACTED)
    churn(log)
    run_until_merge_is_waiting(rig, log)
    if job_ran:
        rig.runtime.run_job(Lane.CLEAN)
    rig.call(log.restart_at, 5)
    put(log, b"new", b"1")
    assert rig.records(log) == [(5, b"new", b"1")]
    assert sorted(file.suffix or file.name for file in files_of(log, "")) == [
        ".log",
        "checkpoint",
        "epochs",
    ]


def test_a_compaction_does_not_bring_back_what_retention_took(rig):
    log = rig.open(**COMPACTED)
    churn(log)
    run_until_merge_is_waiting(rig, log)
    log.advance_start(40)
    rig.runtime.run_ready()
    assert (log.size, len(files_of(log))) == (0, 1)


def test_a_deletion_wins_over_a_compaction(rig):
    log = rig.open(**COMPACTED)
    churn(log)
    run_until_merge_is_waiting(rig, log)
    rig.manager.delete(log)
    log = rig.open(**COMPACTED)
    assert (log.end_offset, len(files_of(log, ""))) == (0, 1)
    expected = churn(log)
    rig.runtime.advance(15)
    assert rig.records(log) == expected


def test_a_full_disk_only_delays_compaction(rig):
    log = rig.open(**COMPACTED)
    expected = churn(log)
    rig.disk.free_bytes = 0
    rig.runtime.advance(15)
    assert (len(rig.records(log)), rig.failures) == (40, [])
    rig.disk.free_bytes = None
    rig.runtime.advance(15)
    assert rig.records(log) == expected


def test_the_record_of_passes_is_bounded_and_never_hastens_a_tombstone():
    cleaning = Cleaning()
    for number in range(1, 1001):
        cleaning = cleaning.after_pass(number, number, horizon=0, left_ms=number)
    assert len(cleaning.passes) <= 64
    assert all(ms - 50 <= cleaning.horizon(ms) <= ms for ms in range(1, 1001))
