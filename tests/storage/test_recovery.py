"""Opening a log after a crash, or after its files were harmed."""

from pathlib import Path

import pytest

from streamcluster_broker.storage import writer
from tests.storage.rig import append, batch, files_of, fill, flip, flip_last_byte, halve, stamped


def test_recovery_reads_only_what_followed_the_checkpoint(rig):
    log = rig.open(segment_bytes=2_000_000)
    stored = fill(log, 1000)
    rig.runtime.advance(20)
    stored.append(append(log, batch(), epoch=40))
    rig.kill()
    rig.disk.bytes_read = 0
    log = rig.open()
    assert rig.disk.bytes_read < 2000
    assert rig.read_all(log) == b"".join(stored)


def test_a_bad_sector_in_the_tail_costs_nothing_that_lies_well_before_it(rig):
    log = rig.open()
    stored = [append(log, batch(size=10_000)) for _ in range(20)]
    rig.kill()
    rig.disk.bad_sector = sum(map(len, stored[:15])) + 9000
    log = rig.open()
    rig.disk.bad_sector = None
    assert rig.read_all(log) == b"".join(stored[:15])


@pytest.mark.parametrize("power_cut", [False, True])
@pytest.mark.parametrize("places", [[(3, 0)], [(0, 0), (5, 0), (9, 0)], [(0, 0), (5, 1), (9, 2)]])
def test_a_copy_of_a_log_that_was_once_compacted_keeps_its_gaps(rig, places, power_cut):
    log = rig.open(compact=False)
    stored = [stamped(batch(), offset, epoch) for offset, epoch in places]
    log.append_replicated(memoryview(b"".join(stored)))
    rig.call(log.sync)
    rig.cut_power() if power_cut else rig.kill()
    assert rig.read_all(rig.open(compact=False)) == b"".join(stored)


@pytest.mark.parametrize("position", [0, 7, 12, 15], ids=["offset", "offset, low", "epoch", "low"])
@pytest.mark.parametrize("bit", [1, 2, 4])
def test_a_flip_that_no_crc_covers_is_found_even_in_the_last_batch(rig, position, bit):
    log = rig.open()
    stored = [append(log, batch(), epoch=epoch) for epoch in (1, 1, 3)]
    rig.kill()
    (file,) = files_of(log, ".log")
    data = bytearray(file.read_bytes())
    data[len(stored[0]) + len(stored[1]) + position] ^= bit
    file.write_bytes(data)
    rig.disk.forget()
    log = rig.open()
    assert (rig.read_all(log), log.last_epoch) == (b"".join(stored[:2]), 1)


def test_a_fast_writer_is_checkpointed_by_volume(rig, monkeypatch):
    monkeypatch.setattr(writer, "CHECKPOINT_BYTES", 1_000_000)
    log = rig.open()
    for _ in range(50):
        append(log, batch(size=200_000))
        rig.runtime.run_ready()
    rig.kill()
    rig.disk.bytes_read = 0
    assert rig.open().end_offset == 50
    assert rig.disk.bytes_read < 3_000_000


@pytest.mark.parametrize("lost_bytes", [1, 60, 5000, 5070])
def test_a_torn_tail_is_cut(rig, lost_bytes):
    log = rig.open()
    stored = fill(log, 3)
    rig.kill()
    files_of(log)[0].write_bytes(b"".join(stored)[:-lost_bytes])
    rig.disk.forget()
    log = rig.open()
    stored[2] = append(log, batch())
    assert rig.read_all(log) == files_of(log)[0].read_bytes() == b"".join(stored)


@pytest.mark.parametrize("byte", [5, 7, 13, 15], ids=["offset up", "offset", "epoch up", "epoch"])
def test_a_wrong_offset_or_epoch_after_the_checkpoint_is_cut(rig, byte):
    log = rig.open()
    stored = [append(log, batch(), epoch=1) for _ in range(6)]
    rig.kill()
    flip(files_of(log)[0], 3 * len(stored[0]) + byte)
    rig.disk.forget()
    log = rig.open()
    assert (rig.read_all(log), log.last_epoch, log.lost_tail) == (b"".join(stored[:3]), 1, False)


def test_segments_after_a_torn_one_never_come_back(rig):
    log = rig.open(segment_bytes=11_000)
    stored = fill(log, 6)
    rig.kill()
    flip_last_byte(files_of(log)[0])
    rig.disk.forget()
    log = rig.open()
    assert log.end_offset == 1
    replacement = append(log, batch())
    rig.kill()
    assert rig.read_all(rig.open()) == stored[0] + replacement


@pytest.mark.parametrize("harm", [Path.unlink, flip_last_byte, halve])
@pytest.mark.parametrize("suffix", [".index", "checkpoint"])
def test_indexes_and_checkpoints_are_rebuilt(rig, suffix, harm):
    log = rig.open(segment_bytes=200_000)
    stored = fill(log)
    rig.stop()
    indexes = {path: path.read_bytes() for path in files_of(log, ".index")}
    assert len(indexes) == 3
    for path in files_of(log, suffix):
        harm(path)
    rig.disk.forget()
    log = rig.open()
    assert rig.read_all(log) == b"".join(stored)
    assert log.end_of_epoch(1) == (1, 60)
    rig.stop()
    assert {path: path.read_bytes() for path in indexes} == indexes
    assert files_of(log, "checkpoint")


def test_the_high_watermark_is_saved_when_it_alone_moves(rig):
    log = rig.open()
    fill(log, 10)
    rig.runtime.advance(20)
    log.high_watermark = 7
    rig.runtime.advance(20)
    rig.kill()
    assert rig.open().high_watermark == 7
