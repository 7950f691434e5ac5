"""Appending, reading, flushing and truncating."""

import errno
import os
from pathlib import Path

import pytest

from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage.descriptors import FileSlice
from streamcluster_broker.storage.files import OsFileSystem
from streamcluster_wire.errors import BatchError
from tests.storage.rig import (
    EVERYTHING,
    NOW_MS,
    Rig,
    append,
    batch,
    files_of,
    headers,
    stamped,
)


def test_a_read_gives_whole_batches_within_both_limits(rig):
    log = rig.open()
    stored = [append(log, batch(count=3)) for _ in range(4)]
    assert log.read(4, 9, 1 << 20) == (stored[1] + stored[2], 9)
    assert log.read(0, 12, 2 * len(stored[0]) + 1) == (stored[0] + stored[1], 6)
    assert log.read(0, 12, 1) == (stored[0], 3)
    assert log.read(9, 9, 1 << 20) == (b"", 9)
    assert log.read(12, EVERYTHING, 1 << 20) == (b"", 12)


def test_the_tail_costs_one_call_to_write_and_one_to_read(rig):
    log = rig.open()
    for _ in range(10_000):
        append(log, batch())
    rig.disk.calls.clear()
    rig.disk.cold = True
    last = append(log, batch())
    assert log.read(10_000, EVERYTHING, 1 << 20) == (last, 10_001)
    assert log.read(9000, EVERYTHING, 1)[1] == 9001
    assert rig.disk.calls == {"pwrite": 1, "pread": 2}
    assert rig.disk.bytes_read == 2 * len(last)


@pytest.mark.parametrize("max_bytes", [1, 5000, 100_000, 300_000])
def test_old_data_is_read_through_the_index(rig, max_bytes):
    log = rig.open(segment_bytes=400_000)
    sizes = [70_000 if n % 97 == 50 else 300 for n in range(600)]
    stored = [append(log, batch(count=2, size=size)) for size in sizes]
    rig.stop()
    log = rig.open()
    for offset in range(0, 1100, 7):
        data, after = rig.read(log, offset, 1100, max_bytes)
        assert offset < after <= 1100
        assert data == b"".join(stored[offset // 2 : after // 2])
        assert len(data) <= max_bytes or len(headers(data)) == 1


def test_cold_data_is_read_only_after_warming(rig):
    log = rig.open()
    stored = append(log, batch())
    rig.runtime.advance(11)
    rig.disk.cold = True
    assert log.read(0, 1, 1000) is None
    rig.call(log.warm, 0, 1000)
    assert log.read(0, 1, 1000) == (stored, 1)
    rig.runtime.advance(11)
    assert log.read(0, 1, 1000) is None


def test_the_real_page_cache_is_asked(tmp_path):
    rig = Rig(tmp_path, OsFileSystem())
    log = rig.open()
    stored = b"".join(append(log, batch(size=10_000)) for _ in range(100))
    rig.runtime.advance(30)
    if "posix_fadvise" not in rig.disk.missing_features():
        with files_of(log)[0].open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    assert rig.read_all(log) == stored
    rig.stop()


def test_all_works_without_the_calls_of_linux(tmp_path, monkeypatch):
    for name in ("posix_fadvise", "fdatasync", "RWF_NOWAIT"):
        monkeypatch.delattr(os, name, raising=False)
    monkeypatch.setattr("ctypes.CDLL", lambda *_, **__: object())
    rig = Rig(tmp_path, OsFileSystem())
    assert len(rig.disk.missing_features()) == 4
    logs = [rig.open(0), rig.open(1)]
    stored = [b"".join(append(log, batch(size=1 << 20)) for _ in range(10)) for log in logs]
    rig.runtime.advance(30)
    assert [log.flushed_offset for log in logs] == [10, 10]
    assert [rig.read_all(log) for log in logs] == stored
    rig.stop()


def test_a_slice_outlives_eviction_and_deletion(rig):
    log = rig.open()
    stored = append(log, batch(size=40_000))
    piece, _ = log.read(0, 1, 1)
    assert isinstance(piece, FileSlice)
    for partition in range(1, 20):
        append(rig.open(partition), batch())
    rig.manager.delete(log)
    rig.runtime.run_ready()
    assert not Path(log.folder).exists()
    assert (len(piece), piece.read()) == (len(stored), stored)
    fd = piece.fd
    piece.release()
    piece.release()
    rig.runtime.run_ready()
    assert fd not in rig.disk.open_files


def test_cold_reads_use_the_logs_own_descriptor_and_give_it_back(rig):
    log = rig.open()
    append(log, batch(size=40_000))
    rig.runtime.advance(20)
    rig.disk.cold = True
    opened, really_open = [], rig.disk.open
    rig.disk.open = lambda *arguments: opened.append(arguments) or really_open(*arguments)
    for _ in range(3):
        rig.call(log.warm, 0, 1)
    assert [path for path, *_ in opened if path.endswith(".log")] == []
    fd = log.segments[0].file.fd
    assert fd in rig.disk.open_files
    rig.manager.delete(log)
    rig.runtime.run_ready()
    assert fd not in rig.disk.open_files


def test_many_cold_reads_at_once_hold_few_descriptors(rig):
    logs = [rig.open(partition) for partition in range(40)]
    for log in logs:
        append(log, batch())
    rig.runtime.advance(20)
    rig.disk.cold, rig.disk.most_open, results = True, 0, []
    for log in logs:
        log.warm(0, 1, results.append)
    rig.runtime.run_ready()
    assert results == [None] * 40
    assert rig.disk.most_open < 12


def test_a_slice_never_shows_what_was_written_after_a_truncation(rig):
    log = rig.open()
    append(log, batch())
    append(log, batch(size=40_000))
    piece, _ = log.read(1, 2, 1)
    rig.call(log.truncate, 1)
    append(log, batch(size=40_000), epoch=1)
    with pytest.raises(OSError, match="too early"):
        piece.read()


def flipped(data: bytes) -> bytes:
    return data[:-1] + bytes([data[-1] ^ 1])


@pytest.mark.parametrize(
    "second",
    [
        flipped(stamped(batch(), 6, 2)),
        stamped(batch(), 6, 2)[:-1],
        stamped(batch(), 5, 2),
        stamped(batch(), 6, 1),
    ],
    ids=["corrupt", "cut short", "offset goes back", "epoch goes back"],
)
def test_a_follower_takes_all_batches_or_none(rig, second):
    log = rig.open()
    with pytest.raises(BatchError):
        log.append_replicated(memoryview(stamped(batch(), 5, 2) + second))
    assert (log.end_offset, log.size, log.last_epoch) == (0, 0, -1)
    assert rig.disk.calls["pwrite"] == 0


def test_an_empty_follower_may_begin_inside_a_batch(rig):
    log = rig.open()
    rig.call(log.restart_at, 15)
    stored = stamped(batch(count=10), 10, 3)
    log.append_replicated(memoryview(stored))
    rig.kill()
    log = rig.open()
    assert (log.start_offset, log.end_offset, log.last_epoch) == (15, 20, 3)
    assert rig.read_all(log) == stored


def test_a_full_disk_leaves_the_log_as_it_was(rig):
    log = rig.open()
    stored = append(log, batch())
    rig.disk.free_bytes = len(stored) + 10
    with pytest.raises(OSError, match="No space"):
        log.append_replicated(memoryview(stamped(batch(), 1, 4) + stamped(batch(), 2, 4)))
    assert (log.end_offset, log.size, log.last_epoch) == (1, len(stored), 0)
    rig.kill()
    rig.disk.free_bytes = None
    log = rig.open()
    assert rig.read_all(log) == stored


def test_syncs_share_a_flush_and_cover_what_came_before_them(rig):
    log = rig.open()
    covered = []
    for _ in range(5):
        append(log, batch())
        log.sync(lambda _: covered.append(log.flushed_offset))
    rig.runtime.run_callbacks()
    rig.runtime.run_job(Lane.FLUSH)
    append(log, batch())
    log.sync(lambda _: covered.append(log.flushed_offset))
    rig.runtime.run_ready()
    assert covered == [5, 5, 5, 5, 5, 6]
    assert rig.disk.calls["sync"] == 3  # two rounds, and the first epoch's note


def test_a_failed_flush_fails_the_log_for_good(rig):
    log, other = rig.open(0), rig.open(1)
    append(log, batch())
    append(other, batch())
    error = rig.disk.sync_error = OSError(errno.EIO, "Input/output error")
    rig.runtime.advance(60)
    assert rig.failures == [(log, error)]
    assert rig.outcome(log.sync) is error
    assert (log.flushed_offset, other.flushed_offset) == (0, 1)
    with pytest.raises(OSError, match="has failed"):
        append(log, batch())
    assert rig.outcome(rig.manager.close) is error


def test_a_flush_that_found_no_descriptor_is_made_up_for(rig):
    log = rig.open()
    stored = append(log, batch())
    rig.disk.sync_error = OSError(errno.EMFILE, "Too many open files")
    assert isinstance(rig.outcome(log.sync), OSError)
    rig.runtime.advance(1)
    assert (log.flushed_offset, rig.failures) == (1, [])
    rig.cut_power()
    assert rig.read_all(rig.open()) == stored


def test_a_flush_under_way_does_not_vouch_for_what_follows_a_truncation(rig):
    log = rig.open()
    for _ in range(5):
        append(log, batch())
    log.sync(lambda _: None)
    rig.runtime.run_callbacks()
    rig.call(log.truncate, 2)
    append(log, batch())
    rig.runtime.run_ready()
    assert (log.flushed_offset, log.end_offset) == (2, 3)


def test_a_search_that_a_truncation_overtakes_starts_again(rig):
    log = rig.open()
    append(log, batch(ms=NOW_MS))
    append(log, batch(ms=NOW_MS + 1))
    found = []
    log.find_max_timestamp(2, found.append)
    log.truncate(1, lambda _: None)
    rig.runtime.run_ready()
    assert found == [(0, NOW_MS, 0)]


def test_epochs_end_where_the_next_begins(rig):
    log = rig.open()
    assert log.end_of_epoch(7) == (-1, 0)
    for epoch in (2, 2, 5, 6):
        append(log, batch(count=10), epoch)
    ends = [log.end_of_epoch(epoch) for epoch in (1, 2, 4, 5, 9)]
    assert ends == [(-1, 0), (2, 20), (2, 20), (5, 30), (6, 40)]
    rig.call(log.truncate, 25)
    assert (log.end_offset, log.last_epoch, log.end_of_epoch(9)) == (20, 2, (2, 20))


def test_every_time_is_found_after_a_restart(rig):
    log = rig.open(segment_bytes=300_000)
    for number in range(30):
        append(log, batch(size=30_000, ms=NOW_MS + 10 * number), epoch=number // 20)
    rig.stop()
    log = rig.open()
    found = [rig.call(log.find_timestamp, NOW_MS + 10 * number - 5, 30) for number in range(31)]
    assert found == [(n, NOW_MS + 10 * n, n // 20) for n in range(30)] + [None]
    assert rig.call(log.find_max_timestamp, 17) == (16, NOW_MS + 160, 0)


def test_flush_ms_brings_only_its_own_logs_flush_forward(rig):
    hasty, other = rig.open(0, flush_ms=50), rig.open(1)
    for count in (1, 2):
        for log in (hasty, other):
            append(log, batch())
        rig.runtime.advance(0.06)
        assert (hasty.flushed_offset, other.flushed_offset) == (count, 0)
