"""Many logs: their lifetimes, descriptors and background work."""

from pathlib import Path

import pytest

from streamcluster_broker.storage.config import LogConfig
from streamcluster_broker.storage.files import OsFileSystem
from tests.storage.disk import FaultyDisk
from tests.storage.rig import TOPIC, Rig, append, batch


def test_three_thousand_logs_share_few_descriptors_and_idle_without_the_disk(tmp_path):
    rig = Rig(tmp_path, FaultyDisk(), max_open_files=50)
    logs = [rig.open(partition) for partition in range(3000)]
    stored = [append(log, batch(key=b"%d" % number)) for number, log in enumerate(logs)]
    rig.runtime.advance(1)
    assert all(log.flushed_offset == 1 for log in logs)
    assert [rig.read_all(log) for log in logs] == stored
    rig.runtime.advance(20)
    assert rig.disk.most_open <= 51
    rig.disk.calls.clear()
    rig.runtime.advance(60)
    rig.stop()
    assert not rig.disk.calls
    assert not rig.disk.open_files


def test_a_busy_log_costs_one_flush_a_second_and_few_checkpoints(rig):
    busy, _ = rig.open(0), rig.open(1)
    for _ in range(60):
        for _ in range(4):
            append(busy, batch())
            rig.runtime.advance(0.25)
    assert busy.flushed_offset == 240
    assert rig.disk.calls["rename"] == 4
    assert rig.disk.calls["sync"] <= 60 + 2 * 4


@pytest.mark.parametrize(("paced", "expected"), [(True, 2), (False, 0)])
def test_writeback_is_paced(tmp_path, paced, expected):
    rig = Rig(tmp_path, FaultyDisk(), paced_writeback=paced)
    log = rig.open()
    for _ in range(200):
        append(log, batch(size=100_000))
        rig.runtime.run_ready()
    assert rig.disk.calls["writeback"] == expected
    rig.stop()


def test_indexes_leave_memory_when_unused(rig):
    log = rig.open(segment_bytes=1_000_000)
    stored = b"".join(append(log, batch(size=70_000)) for _ in range(30))
    for _ in range(2):
        rig.runtime.advance(30)
        assert [len(segment.marks) for segment in log.segments] == [3, 3, 3]
        assert log.read(0, 30, 1) is None
        assert rig.read_all(log) == stored


def test_a_log_is_reopened_only_after_its_release(rig):
    log = rig.open()
    stored = append(log, batch())
    log.high_watermark = 1
    released = []
    rig.manager.release(log, released.append)
    with pytest.raises(OSError, match="closed"):
        append(log, batch())
    again = rig.open()
    assert (released, again.high_watermark, rig.read_all(again)) == ([None], 1, stored)
    rig.manager.delete(log)
    rig.runtime.run_ready()
    assert rig.read_all(again) == stored
    assert Path(again.folder).exists()


def test_a_log_cannot_be_opened_twice(rig):
    rig.open()
    with pytest.raises(OSError, match="already open"):
        rig.open()


def test_deleting_a_log_answers_those_who_wait_for_it(rig):
    log = rig.open()
    append(log, batch())
    results = []
    log.sync(results.append)
    log.warm(0, 100, results.append)
    log.truncate(0, results.append)
    rig.manager.delete(log)
    rig.runtime.advance(2)
    assert [type(result) for result in results] == [OSError] * 3
    assert (list(rig.path.iterdir()), rig.failures, rig.disk.open_files) == ([], [], {})


def test_only_disowned_logs_are_deleted(tmp_path):
    rig = Rig(tmp_path, OsFileSystem())
    for partition in range(3):
        append(rig.open(partition), batch())
    rig.stop()
    for name in ("lost+found", f"{TOPIC.hex()}-9.deleted"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").touch()
    rig.open(2)
    rig.manager.delete_others(lambda topic, partition: (topic, partition) == (TOPIC, 0))
    rig.runtime.run_ready()
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == [f"{TOPIC.hex()}-0", f"{TOPIC.hex()}-2", "lost+found"]


def test_closing_waits_for_a_log_that_is_being_opened(rig):
    results = []
    rig.manager.open(TOPIC, 0, LogConfig(), results.append)
    assert rig.outcome(rig.manager.close) is None
    assert [str(result) for result in results] == ["storage is closed"]
