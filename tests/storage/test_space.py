"""The disk's watermark."""

import errno
import shutil
from contextlib import suppress

import pytest

from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage.files import OsFileSystem
from tests.storage.disk import FaultyDisk
from tests.storage.rig import Rig, append, batch

MIB = 1 << 20


@pytest.fixture
def make_rig(tmp_path):
    disk = FaultyDisk()

    def make(free: int, total: int = 100 * MIB, **options) -> Rig:
        disk.reported_free, disk.reported_total = free, total
        return Rig(tmp_path, disk, **options)

    yield make
    disk.kill_process()


def write_until_refused(rig, logs) -> None:
    with suppress(OSError):
        for number in range(2000):
            append(logs[number % len(logs)], batch(size=10_000))
            rig.runtime.run_ready()


@pytest.mark.parametrize("count", [1, 50])
@pytest.mark.parametrize("polls_hang", [False, True])
def test_writes_stop_at_the_watermark_and_commits_at_half_of_it(make_rig, count, polls_hang):
    rig = make_rig(free=12 * MIB)
    logs = [rig.open(partition) for partition in range(count)]
    offsets = rig.open(count, compact=True)
    rig.runtime.paused = {Lane.READ} if polls_hang else set()
    write_until_refused(rig, logs)
    assert rig.disk.reported_free == pytest.approx(5 * MIB, rel=0.05)
    logs[0].is_follower = True
    write_until_refused(rig, logs[:1])
    assert rig.disk.reported_free == pytest.approx(3.75 * MIB, rel=0.1)
    write_until_refused(rig, [offsets])
    assert rig.disk.reported_free == pytest.approx(2.5 * MIB, rel=0.1)


def test_a_marker_may_pass_the_watermark_and_leaves_no_room_for_others(make_rig):
    rig = make_rig(free=6 * MIB)
    log = rig.open()
    write_until_refused(rig, [log])
    with log.using_reserve():
        append(log, batch(size=10_000))
    with pytest.raises(OSError, match="writes stop"):
        append(log, batch())


@pytest.mark.parametrize(
    ("total", "setting", "watermark"),
    [(100 * MIB, None, 5 * MIB), (1 << 40, None, 1 << 30), (100 * MIB, 7000, 7000)],
)
def test_the_refusal_says_why_and_ends_by_itself(make_rig, total, setting, watermark):
    rig = make_rig(free=total, total=total, min_free_bytes=setting)
    log = rig.open()
    stored = append(log, batch())
    rig.runtime.advance(2)
    rig.disk.reported_free = 5000
    rig.runtime.advance(5)
    expected = f"has 5000 bytes free, and writes stop at {watermark} .*delete a topic"
    with pytest.raises(OSError, match=expected) as refusal:
        append(log, batch())
    assert refusal.value.errno == errno.ENOSPC
    rig.runtime.run_ready()
    rig.disk.reported_free = total
    rig.runtime.advance(1)
    stored += append(log, batch())
    assert (rig.read_all(log), rig.failures) == (stored, [])


def test_a_watermark_of_zero_refuses_nothing(make_rig):
    log = make_rig(free=0, min_free_bytes=0).open()
    append(log, batch())
    assert log.end_offset == 1


def test_the_disk_is_asked_rarely_and_never_by_an_append(make_rig):
    rig = make_rig(free=1 << 40, total=1 << 40)
    log = rig.open()
    for _ in range(500):
        before = rig.disk.polls
        append(log, batch(size=10_000))
        assert rig.disk.polls == before
        rig.runtime.advance(0.01)
    rig.runtime.advance(60)
    assert rig.disk.polls < 25


def test_the_real_disk_is_measured(tmp_path):
    free, total = OsFileSystem().space(str(tmp_path))
    assert 0 < free <= total == shutil.disk_usage(tmp_path).total
