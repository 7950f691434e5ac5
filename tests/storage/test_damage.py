"""Damage is found, never served, remembered, and cleared by cutting it off."""

from pathlib import Path

import pytest

from streamcluster_broker.storage.files import LogDamagedError
from streamcluster_wire.batch import HEADER_SIZE, read_header
from tests.storage.rig import (
    EVERYTHING,
    NOW_MS,
    append,
    batch,
    files_of,
    fill,
    flip,
    flip_last_byte,
    halve,
    stamped,
)

SIZE = len(batch(size=5000))
# With these, segments begin at offsets 0, 39 and 78, and a block holds 13 batches.
SEGMENT_BYTES = 200_000


def stopped_log(rig):
    log = rig.open(segment_bytes=SEGMENT_BYTES)
    stored = fill(log)
    rig.stop()
    return stored, files_of(log)


def reopen(rig, **config):
    rig.disk.forget()
    log = rig.open(**config)
    log.heard = []
    log.on_damage = lambda: log.heard.append(log.damaged_at)
    return log


def served(rig, log, stored, max_bytes=1 << 20) -> list[int]:
    """The offsets that can be read. Fails on any wrong byte."""
    offsets, offset = [], log.start_offset
    while offset < log.end_offset:
        try:
            data, after = rig.read(log, offset, max_bytes=max_bytes)
        except LogDamagedError:
            offset += 1
            continue
        assert after > offset
        assert data == b"".join(stored[offset:after])
        offsets += range(offset, after)
        offset = after
    return offsets


def but(first: int, end: int) -> list[int]:
    return [*range(first), *range(end, 100)]


def mend(rig, log, stored) -> None:
    rig.call(log.truncate, log.damaged_at)
    assert log.damaged_at is None
    log.append_replicated(memoryview(b"".join(stored[log.end_offset :])))
    assert rig.read_all(log) == b"".join(stored)
    rig.stop()
    log = rig.open()
    assert (log.damaged_at, log.lost_tail, rig.read_all(log)) == (None, False, b"".join(stored))


@pytest.mark.parametrize("victim", [0, 2, 4], ids=["first", "middle", "last"])
def test_no_flipped_bit_of_a_header_is_served(rig, victim):
    log = rig.open()
    rig.call(log.restart_at, 7)
    stored = [append(log, batch(count=3), epoch=1 + n // 2) for n in range(5)]
    rig.stop()
    [path], checkpoint = files_of(log), Path(log.folder, "checkpoint")
    saved = checkpoint.read_bytes()
    for byte in range(HEADER_SIZE + 1):
        for bit in range(8) if byte in (7, 11, 15) else [byte % 8]:
            flip(path, victim * len(stored[0]) + byte, bit)
            log = reopen(rig)
            if victim:
                assert rig.read(log, 7) == (b"".join(stored[:victim]), 7 + 3 * victim)
            with pytest.raises(LogDamagedError):
                rig.read(log, 7 + 3 * victim)
            assert log.heard == [7 + 3 * victim]
            rig.kill()
            path.write_bytes(b"".join(stored))
            checkpoint.write_bytes(saved)


@pytest.mark.parametrize("max_bytes", [1, 20_000, 1 << 20])
@pytest.mark.parametrize(("victim", "block_end"), [(0, 13), (45, 52), (77, 78), (99, 100)])
def test_only_the_rest_of_a_damaged_block_is_lost(rig, victim, block_end, max_bytes):
    stored, paths = stopped_log(rig)
    flip(paths[victim // 39], victim % 39 * SIZE + 200)
    log = reopen(rig)
    assert served(rig, log, stored, max_bytes) == but(victim, block_end)
    assert log.heard == [victim]
    stored.append(append(log, batch(), epoch=9))
    rig.runtime.run_ready()
    rig.cut_power()
    log = rig.open()
    assert log.damaged_at == victim
    assert served(rig, log, stored[:]) in (but(victim, block_end), [*but(victim, block_end), 100])
    mend(rig, log, stored)


def test_lower_damage_is_announced_again(rig):
    stored, paths = stopped_log(rig)
    for path in paths:
        flip(path, 200)
    log = reopen(rig)
    for offset in (39, 78, 0):
        log.verify(offset, 1)
        rig.runtime.run_ready()
    assert log.heard == [39, 0]
    mend(rig, log, stored)


@pytest.mark.parametrize("index_too", [False, True])
@pytest.mark.parametrize(
    ("which", "harm", "first", "end"),
    [(0, Path.unlink, 0, 39), (0, halve, 19, 39), (1, Path.unlink, 39, 78), (1, halve, 58, 78)],
)
def test_an_earlier_segment_that_is_cut_or_missing_is_damage(
    rig, which, harm, first, end, index_too
):
    stored, paths = stopped_log(rig)
    harm(paths[which])
    if index_too:
        paths[which].with_suffix(".index").unlink()
    log = reopen(rig)
    assert (log.damaged_at, log.lost_tail, log.is_new) == (first, False, False)
    assert served(rig, log, stored) == but(first, end)
    mend(rig, log, stored)


@pytest.mark.parametrize(
    ("harms", "end"),
    [
        ([halve], 89),
        ([Path.unlink], 78),
        ([halve, Path.unlink], 58),
        ([Path.unlink] * 3, 0),
    ],
)
def test_a_log_that_lost_its_end_is_whole_and_shorter(rig, harms, end):
    stored, paths = stopped_log(rig)
    for harm, path in zip(harms, paths[-len(harms) :], strict=True):
        harm(path)
    for _ in range(2):  # the loss is told until the log is used
        log = reopen(rig)
        assert (log.lost_tail, log.damaged_at, log.is_new) == (True, None, False)
        assert (log.end_offset, log.last_epoch) == (end, (end - 1) // 30)
        assert rig.read_all(log) == b"".join(stored[:end])
        rig.stop()
    log = rig.open()
    log.append_replicated(memoryview(b"".join(stored[end:])))
    rig.stop()
    log = rig.open()
    assert (log.lost_tail, rig.read_all(log)) == (False, b"".join(stored))


def test_an_accepted_loss_is_not_told_again(rig):
    _, paths = stopped_log(rig)
    halve(paths[-1])
    reopen(rig).accept_lost_tail()
    rig.stop()
    assert not rig.open().lost_tail


def test_a_cut_without_a_sound_checkpoint_counts_as_a_loss(rig):
    _, paths = stopped_log(rig)
    flip_last_byte(paths[-1])
    flip_last_byte(paths[-1].with_name("checkpoint"))
    log = reopen(rig)
    assert (log.lost_tail, log.end_offset) == (True, 99)


def test_a_close_without_its_checkpoint_is_not_clean(rig):
    append(rig.open(), batch())
    rig.disk.free_bytes = 0
    assert "no checkpoint" in str(rig.outcome(rig.manager.close))


def test_a_log_is_new_only_without_files(rig):
    log = rig.open()
    assert (log.is_new, log.lost_tail) == (True, False)
    rig.stop()
    assert not rig.open().is_new
    rig.stop()
    for path in files_of(log, ""):
        path.unlink()
    assert reopen(rig).is_new


def test_damage_with_a_lost_index_costs_the_rest_of_that_index(rig):
    stored, paths = stopped_log(rig)
    flip(paths[0], 15 * SIZE + 200)
    paths[0].with_suffix(".index").unlink()
    log = reopen(rig)
    assert served(rig, log, stored) == but(15, 39)
    mend(rig, log, stored)


def test_a_bad_sector_is_damage(rig):
    stored, _ = stopped_log(rig)
    log = reopen(rig)
    rig.disk.cold, rig.disk.bad_sector = True, 150_000
    assert set(range(78, 100)) <= set(served(rig, log, stored))
    assert log.damaged_at <= 150_000 // SIZE


def test_what_was_checked_or_written_here_is_not_checked_again(rig):
    stored, _ = stopped_log(rig)
    log = reopen(rig, segment_bytes=SEGMENT_BYTES)
    assert log.read(95, EVERYTHING, 1) is None
    stored += [append(log, batch(size=5000), epoch=9) for _ in range(100)]
    assert len(served(rig, log, stored)) == 200
    for _ in range(4):
        rig.runtime.advance(4)
        for offset in range(200):
            assert log.read(offset, EVERYTHING, 1) == (stored[offset], offset + 1)
    rig.runtime.advance(60)
    rig.disk.bytes_read = 0
    rig.call(log.warm, 0, 1 << 20)  # for the index, which has left memory
    assert rig.disk.bytes_read < 100


def test_what_went_cold_is_checked_again_even_if_read_ahead_brings_it_back(rig):
    log = rig.open()
    stored = fill(log)
    rig.runtime.advance(11)
    flip(files_of(log)[0], 90 * SIZE + 200)
    rig.disk.cold = True
    assert rig.read(log, 0, max_bytes=1) == (stored[0], 1)
    rig.disk.cold = False
    assert served(rig, log, stored, 1) == but(90, 91)


def read_past_holes(rig, log, holes) -> None:
    """The first batch is read while these are absent, and read-ahead then brings them all."""
    rig.runtime.advance(11)
    rig.disk.evicted = holes
    assert log.read(0, EVERYTHING, 1) is None
    rig.disk.evicted = []
    rig.call(log.warm, 0, 1)


def test_a_hole_in_the_page_cache_is_checked_again_even_if_read_ahead_fills_it(rig):
    log = rig.open()
    stored = fill(log)
    flip(files_of(log)[0], 90 * SIZE + 200)
    read_past_holes(rig, log, [(0, 4096), (90 * SIZE + 100, 90 * SIZE + 300)])
    assert served(rig, log, stored, 1) == but(90, 91)


def test_what_stayed_in_the_page_cache_is_not_checked_again_for_a_hole_before_it(rig):
    log = rig.open()
    stored = fill(log)
    read_past_holes(rig, log, [(0, 4096), (70 * SIZE + 100, 70 * SIZE + 300)])
    unchecked = [offset for offset in range(100) if log.read(offset, EVERYTHING, 1) is None]
    assert unchecked == list(range(65, 78))  # the second hole's block
    assert served(rig, log, stored) == list(range(100))


def test_a_check_looks_for_holes_that_its_own_read_ahead_would_fill(rig):
    log = rig.open()
    stored = fill(log)
    rig.runtime.advance(11)
    flip(files_of(log)[0], 90 * SIZE + 200)
    rig.disk.evicted = [(90 * SIZE + 100, 90 * SIZE + 300)]
    rig.call(log.warm, 0, 1)
    rig.disk.evicted = []
    assert served(rig, log, stored, 1) == but(90, 91)


def test_what_follows_a_read_from_the_disk_is_checked_though_no_hole_was_seen(rig):
    log = rig.open()
    stored = fill(log)
    flip(files_of(log)[0], 30 * SIZE + 200)
    rig.disk.reads_fetch = True
    read_past_holes(rig, log, [(0, 4096)])
    assert served(rig, log, stored, 1) == but(30, 39)


def test_what_another_reader_warmed_is_checked_again_after_a_read_from_the_disk_before_it(rig):
    log = rig.open()
    stored = fill(log)
    rig.runtime.advance(11)
    rig.disk.evicted = [(0, 4096)]
    assert log.read(0, EVERYTHING, 1) is None
    rig.disk.evicted = []
    rig.call(log.warm, 30, 1)
    assert log.read(30, EVERYTHING, 1) == (stored[30], 31)
    flip(files_of(log)[0], 30 * SIZE + 200)
    rig.disk.reads_fetch = True
    rig.call(log.warm, 0, 1)
    assert log.read(30, EVERYTHING, 1) is None
    assert served(rig, log, stored, 1) == but(30, 39)


def test_a_cut_file_is_read_up_to_the_cut_where_reads_cannot_be_tried(rig, monkeypatch):
    """As on tmpfs, which counts its pages but has no RWF_NOWAIT."""
    log = rig.open()
    stored = fill(log)
    rig.runtime.advance(11)
    halve(files_of(log)[0])

    def is_cached(fd, start, end):
        return False if end > 50 * SIZE else None

    monkeypatch.setattr(rig.disk, "is_cached", is_cached)
    monkeypatch.setattr(rig.disk, "pread_cached", lambda *_: None)
    assert rig.read(log, 0) == (b"".join(stored[:50]), 50)


def test_what_was_warmed_and_evicted_again_is_not_read_on_the_loop(rig):
    log = rig.open()
    stored = fill(log)
    rig.runtime.advance(11)
    rig.call(log.warm, 0, 1)
    assert log.read(0, log.end_offset, 1) == (stored[0], 1)
    rig.disk.cold = rig.disk.knows_cache = True
    assert log.read(0, log.end_offset, 1) is None
    rig.call(log.warm, 0, 1)
    assert log.read(0, log.end_offset, 1) is None
    rig.disk.knows_cache = False
    assert rig.read(log, 0, max_bytes=1) == (stored[0], 1)


def test_verify_checks_even_the_newest_batches_and_crosses_segments(rig):
    log = rig.open(segment_bytes=SEGMENT_BYTES)
    stored = fill(log)
    flip_last_byte(files_of(log)[-1])
    log.verify(70, 30 * SIZE)
    rig.runtime.run_ready()
    assert log.damaged_at == 99
    stored.append(append(log, batch(), epoch=9))
    assert served(rig, log, stored) == [*range(99), 100]


@pytest.mark.parametrize("which", [0, 2])
def test_a_file_that_is_cut_while_in_use_is_noticed(rig, which):
    log = rig.open(segment_bytes=SEGMENT_BYTES)
    stored = fill(log)
    halve(files_of(log)[which])
    first, end = (89, 100) if which else (19, 39)
    assert served(rig, log, stored, 1) == but(first, end)
    assert log.damaged_at == first


def test_a_wrong_offset_among_gaps_is_blamed_on_the_first_gap(rig):
    log = rig.open()
    stored = [stamped(batch(), offset) for offset in (0, 1, 4, 6, 7)]
    log.append_replicated(memoryview(b"".join(stored)))
    rig.stop()
    flip(files_of(log)[0], 2 * len(stored[0]) + 7, bit=1)
    log = reopen(rig)
    assert (rig.read(log, 0), log.damaged_at) == ((stored[0] + stored[1], 2), 2)


@pytest.mark.parametrize(
    ("clear", "left"),
    [
        (lambda rig, log: rig.call(log.truncate, 20), None),
        (lambda rig, log: rig.call(log.truncate, 48), 45),
        (lambda rig, log: rig.call(log.truncate, 90), 45),
        (lambda rig, log: rig.call(log.restart_at, 50), None),
        (lambda rig, log: log.advance_start(47), 47),
        (lambda rig, log: log.advance_start(52), None),
    ],
)
def test_damage_lasts_as_long_as_its_offsets(rig, clear, left):
    stored, paths = stopped_log(rig)
    flip(paths[1], 6 * SIZE + 200)
    log = reopen(rig)
    log.high_watermark = 100
    served(rig, log, stored)
    clear(rig, log)
    served(rig, log, stored)
    assert (log.damaged_at, log.heard) == (left, [45])
    rig.stop()
    log = rig.open()
    assert log.damaged_at == left
    if left:
        rig.call(log.truncate, left)
        assert (log.damaged_at, log.end_offset) == (None, 45)


def test_a_truncation_that_meets_damage_reports_it(rig):
    stored, paths = stopped_log(rig)
    flip(paths[1], 6 * SIZE + 200)
    log = reopen(rig)
    rig.call(log.truncate, 48)
    assert (log.end_offset, log.heard) == (48, [45])
    assert served(rig, log, stored) == list(range(45))
    mend(rig, log, stored)


def test_a_producer_is_recovered_from_what_follows_the_damage(rig):
    log = rig.open()
    options = {"size": 5000, "producer_id": 1, "producer_epoch": 0}
    stored = [append(log, batch(base_sequence=n, **options)) for n in range(60)]
    flip(files_of(log)[0], 200)
    rig.call(log.truncate, 30)
    assert (log.damaged_at, log.producers.check(read_header(stored[29]))) == (0, 29)


def test_a_search_by_time_reports_damage(rig):
    _, paths = stopped_log(rig)
    flip(paths[0], 15)
    log = reopen(rig)
    assert isinstance(rig.outcome(log.find_timestamp, NOW_MS, 100), LogDamagedError)
    assert log.heard == [0]


@pytest.mark.parametrize("byte", [5, 15, 200], ids=["offset", "epoch", "record"])
def test_compaction_reports_damage_and_does_not_copy_it(rig, byte):
    _, paths = stopped_log(rig)
    flip(paths[1], 6 * SIZE + byte)
    before = paths[1].read_bytes()
    log = reopen(rig, compact=True, delete=False)
    log.high_watermark = 100
    rig.runtime.advance(60)
    assert (log.heard, paths[1].read_bytes()) == ([45], before)
    assert not paths[0].exists(), "what lies before the damage is still compacted"
