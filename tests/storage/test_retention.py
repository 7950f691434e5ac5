"""Removing a log's beginning."""

from msgspec.structs import replace

from streamcluster_broker.runtime import Lane
from tests.storage.rig import NOW_MS, append, batch, files_of

SIZE = len(batch())


def test_old_segments_go_but_never_past_the_high_watermark(rig):
    log = rig.open(segment_bytes=2 * SIZE, retention_ms=60_000)
    for age in (90, 90, 90, 90, 90, 0, 0):
        append(log, batch(ms=NOW_MS - age * 1000))
    log.high_watermark = 3
    rig.runtime.advance(15)
    assert log.start_offset == 2
    log.high_watermark = 7
    rig.runtime.advance(15)
    assert (log.start_offset, log.size, len(files_of(log))) == (4, 3 * SIZE, 2)


def test_a_log_is_kept_at_least_as_large_as_its_limit(rig):
    log = rig.open(segment_bytes=2 * SIZE)
    for _ in range(10):
        append(log, batch())
    log.high_watermark = 10
    log.config = replace(log.config, retention_bytes=5 * SIZE, delete=False)
    rig.runtime.advance(15)
    assert log.start_offset == 0
    log.config = replace(log.config, delete=True)
    rig.runtime.advance(15)
    assert (log.start_offset, log.size) == (4, 6 * SIZE)


def test_an_idle_log_empties_and_keeps_its_last_epoch(rig):
    log = rig.open(retention_ms=1000)
    append(log, batch(), epoch=3)
    append(log, batch(), epoch=4)
    log.high_watermark = 2
    rig.runtime.advance(15)
    assert [path.stat().st_size for path in files_of(log)] == [0]
    rig.cut_power()
    log = rig.open()
    assert (log.start_offset, log.end_offset, log.last_epoch) == (2, 2, 4)
    assert log.end_of_epoch(4) == (4, 2)


def test_records_without_a_timestamp_age_from_when_they_were_written(rig):
    log = rig.open(retention_ms=40_000)
    append(log, batch(ms=-1))
    log.high_watermark = 1
    rig.runtime.advance(30)
    assert log.start_offset == 0
    rig.runtime.advance(15)
    assert log.start_offset == 1


def test_a_segment_is_rolled_by_age(rig):
    log = rig.open(segment_ms=2000)
    for _ in range(3):
        append(log, batch())
        rig.runtime.advance(1.5)
    assert [path.stat().st_size for path in files_of(log)] == [2 * SIZE, SIZE]


def test_a_start_inside_a_segment_is_durable(rig):
    log = rig.open()
    append(log, batch(count=10))
    log.high_watermark = 10
    log.advance_start(4)
    rig.runtime.run_ready()
    rig.cut_power()
    log = rig.open()
    assert log.start_offset == 4
    assert rig.call(log.find_timestamp, 0, 10) == (4, NOW_MS, 0)


def test_retention_frees_a_full_disk(rig):
    log = rig.open(segment_bytes=10 * SIZE, retention_bytes=10 * SIZE)
    stored = [append(log, batch()) for _ in range(30)]
    rig.runtime.advance(20)
    rig.disk.free_bytes = 0
    log.high_watermark = 30
    rig.runtime.advance(15)
    stored.append(append(log, batch()))
    rig.kill()
    assert rig.read_all(rig.open()) == b"".join(stored[20:])


def test_a_cold_read_whose_segment_is_removed_moves_on(rig):
    log = rig.open(segment_bytes=SIZE)
    stored = [append(log, batch()) for _ in range(3)]
    log.high_watermark = 3
    rig.disk.cold = True
    results = []
    log.warm(0, 1000, results.append)
    log.advance_start(1)
    rig.runtime.paused = {Lane.READ}
    rig.runtime.run_ready()
    rig.runtime.paused = set()
    rig.runtime.run_ready()
    assert results == [None]
    assert log.read(0, 3, 1000) == (stored[1], 2)


def test_jitter_spreads_the_rolls_of_logs_that_began_together(rig):
    logs = [rig.open(number, segment_ms=300_000, segment_jitter_ms=200_000) for number in range(20)]
    for log in logs:
        append(log, batch())
    rolled = []
    for seconds in (95, 100, 105):
        rig.runtime.advance(seconds)
        rolled.append(sum(len(log.segments) - 1 for log in logs))
    assert 0 == rolled[0] < rolled[1] < rolled[2] == 20
