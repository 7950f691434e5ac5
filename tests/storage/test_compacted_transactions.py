"""Compaction of transactions: what goes, when, and what a copy of the result knows."""

from contextlib import suppress
from itertools import count

import pytest

from streamcluster_wire.batch import stamp_transactional
from streamcluster_wire.markers import build_marker
from streamcluster_wire.records import build_batch
from tests.storage.disk import Crash
from tests.storage.rig import NOW_MS, append, headers
from tests.storage.test_compaction import COMPACTED, put

KEEPING = {**COMPACTED, "delete_retention_ms": 100_000}


def write(log, producer, key, value, epoch=0):
    fields = {"producer_id": producer, "producer_epoch": epoch, "base_sequence": log.end_offset}
    batch = build_batch([(key, value)], NOW_MS, **fields)
    stamp_transactional(batch)
    append(log, batch)
    log.high_watermark = log.end_offset


def end(log, producer, commit, epoch=0):
    append(log, build_marker(producer, epoch, commit, 3, NOW_MS))
    log.high_watermark = log.end_offset


def markers(rig, log):
    return [info.base_offset for info in headers(rig.read_all(log)) if info.is_control]


def aborted(rig, log):
    rig.call(log.warm_aborted, 0, log.last_stable_offset)
    return log.aborted_spans(0, log.last_stable_offset)


def test_aborted_records_go_and_shadow_nothing(rig):
    log = rig.open(**KEEPING)
    put(log, b"a", b"kept")
    write(log, 2, b"b", b"kept")
    write(log, 1, b"a", b"aborted")
    write(log, 1, b"b", None)
    end(log, 1, commit=False)
    end(log, 2, commit=True)
    write(log, 1, b"c", b"kept")
    end(log, 1, commit=True)
    assert aborted(rig, log) == [(1, 2, 4)]
    rig.runtime.advance(15)
    assert rig.records(log) == [(0, b"a", b"kept"), (1, b"b", b"kept"), (6, b"c", b"kept")]
    assert (aborted(rig, log), markers(rig, log)) == ([], [4, 5, 7])


@pytest.mark.parametrize(("commit", "survivor"), [(True, b"new"), (False, b"old")])
def test_an_open_transaction_holds_compaction_back(rig, commit, survivor):
    log = rig.open(**KEEPING)
    put(log, b"a", b"old")
    write(log, 1, b"a", b"new")
    rig.runtime.advance(60)
    assert len(rig.records(log)) == 2
    end(log, 1, commit)
    rig.runtime.advance(15)
    assert [value for _, _, value in rig.records(log)] == [survivor]


def test_an_abort_beyond_the_pass_is_known_to_it_and_stays_known(rig):
    log = rig.open(**KEEPING)
    put(log, b"a", b"kept")
    write(log, 1, b"a", b"aborted")
    rig.runtime.advance(2)
    write(log, 2, b"b", b"open")
    write(log, 1, b"a", b"aborted later")
    end(log, 1, commit=False)
    rig.runtime.advance(15)
    assert [offset for offset, _, _ in rig.records(log)] == [0, 2, 3]
    end(log, 2, commit=True)
    assert aborted(rig, log) == [(1, 1, 4)]


def test_a_marker_outlives_its_last_record_by_the_retention(rig):
    log = rig.open(**KEEPING, min_cleanable_dirty_ratio=0)
    put(log, b"first", b"")
    for key in (b"a", b"b"):
        write(log, 1, key, b"1")
        end(log, 1, commit=True)
    rig.runtime.advance(600)
    assert markers(rig, log) == [2, 4]
    put(log, b"a", b"2")
    rig.runtime.advance(15)
    rig.stop()
    log = rig.open(**KEEPING)
    rig.runtime.advance(90)
    assert (markers(rig, log), log.cleaning.purged.offset) == ([2, 4], 0)
    rig.runtime.advance(15)
    assert (markers(rig, log), log.cleaning.purged.offset) == ([4], 3)
    rig.runtime.advance(30)
    rig.disk.calls.clear()
    rig.runtime.advance(600)
    assert not rig.disk.calls


def test_a_copy_is_stranded_by_a_marker_that_goes_below_what_had_gone_before(rig):
    log = rig.open(**COMPACTED, delete_retention_ms=0, min_cleanable_dirty_ratio=0)
    for key in (b"a", b"b"):
        write(log, 1, key, b"1")
        end(log, 1, commit=True)
    put(log, b"gone", None)
    rig.runtime.advance(45)
    when_copied = log.cleaning.purged
    put(log, b"a", b"2")
    rig.runtime.advance(45)
    assert (markers(rig, log), log.cleaning.purged.offset) == ([3], when_copied.offset)
    assert log.cleaning.purged.strands(when_copied, copy_end=1)


def history(log, rounds):
    """Three producers, whose every other transaction is aborted, and one that stays open."""
    for number in range(rounds):
        producer, epoch = number % 3, number // 3
        write(log, producer, b"%d" % (number % 4), b"%d" % number, epoch)
        end(log, producer, commit=number % 2 == 0, epoch=epoch + 1)
    return [(2 * n, b"%d" % (n % 4), b"%d" % n) for n in (rounds - 4, rounds - 2)]


def test_a_copy_of_the_compacted_log_has_the_same_producers_and_transactions(rig):
    log = rig.open(**COMPACTED, delete_retention_ms=0)
    history(log, 24)
    rig.runtime.advance(45)
    write(log, 9, b"0", b"open")
    assert len(markers(rig, log)) < 10
    copy = rig.open(1, **COMPACTED)
    copy.append_replicated(memoryview(rig.read_all(log)))
    copy.high_watermark = log.high_watermark
    assert sorted(copy.producers.describe()) == sorted(log.producers.describe())
    assert (copy.last_stable_offset, aborted(rig, copy)) == (48, [])


def test_more_aborts_than_a_log_keeps_in_memory(rig):
    log = rig.open(**{**KEEPING, "segment_bytes": 1 << 30})
    expected = history(log, 6000)
    rig.call(log.sync)
    rig.stop()
    log = rig.open(**KEEPING)
    assert log.aborted_spans(0, 10) is None
    rig.runtime.advance(15)
    assert (rig.records(log), aborted(rig, log)) == (expected, [])


def test_a_power_cut_at_any_step_lets_no_aborted_record_pass_for_committed(rig):
    for step in count():
        log = rig.open(step, **KEEPING)
        expected = history(log, 16)
        rig.call(log.sync)
        rig.disk.changes_until_crash = step
        with suppress(Crash):
            rig.runtime.advance(15)
        finished = rig.disk.changes_until_crash > 0
        rig.cut_power(step)
        log = rig.open(step, **KEEPING)
        log.high_watermark = 32
        hidden = {first for _, first, _ in aborted(rig, log)}
        assert all(int(value) % 2 == 0 or at in hidden for at, _, value in rig.records(log))
        rig.runtime.advance(15)
        assert rig.records(log) == expected
        rig.stop()
        if finished:
            break
    assert step > 15
