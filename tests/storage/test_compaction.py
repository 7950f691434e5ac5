"""Compaction, and what it must leave for followers and producers."""

from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage import compaction
from streamcluster_broker.storage.checkpoint import Cleaning
from streamcluster_wire.batch import read_header
from streamcluster_wire.records import build_batch
from tests.storage.disk import Crash
from tests.storage.rig import NOW_MS, append, files_of, headers

COMPACTED = {"compact": True, "delete": False, "segment_bytes": 1000, "segment_ms": 1000}


def put(log, key, value, epoch=0, **options):
    append(log, build_batch([(key, value)], NOW_MS, **options), epoch)
    log.high_watermark = log.end_offset


def churn(log, rounds=40):
    for number in range(rounds):
        put(log, b"%d" % (number % 4), b"%d" % number)
    return [(n, b"%d" % (n % 4), b"%d" % n) for n in range(rounds - 4, rounds)]


def run_until_merge_is_waiting(rig):
    rig.runtime.paused = {Lane.CLEAN}
    rig.runtime.advance(15)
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


def test_more_keys_than_fit_in_memory_take_more_passes(rig, monkeypatch):
    monkeypatch.setattr(compaction, "MAX_KEYS", 3)
    log = rig.open(**COMPACTED, min_cleanable_dirty_ratio=0.01)
    expected = churn(log, 20)
    rig.runtime.advance(15)
    assert len(rig.records(log)) > 4
    rig.runtime.advance(120)
    assert rig.records(log) == expected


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
    run_until_merge_is_waiting(rig)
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
    run_until_merge_is_waiting(rig)
    log.advance_start(40)
    rig.runtime.run_ready()
    assert (log.size, len(files_of(log))) == (0, 1)


def test_a_deletion_wins_over_a_compaction(rig):
    log = rig.open(**COMPACTED)
    churn(log)
    run_until_merge_is_waiting(rig)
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
        cleaning = cleaning.after_pass(number, horizon=0, now_ms=number)
    assert len(cleaning.passes) <= 64
    assert all(ms - 50 <= cleaning.horizon(ms) <= ms for ms in range(1, 1001))
