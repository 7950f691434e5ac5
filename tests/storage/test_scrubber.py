"""The weekly check of data that no one reads."""

import os

import pytest

from streamcluster_broker.storage import scrubber
from streamcluster_broker.storage.files import OsFileSystem
from tests.harness.fake_runtime import FakeRuntime
from tests.storage.rig import files_of, fill, flip

CONFIG = {"segment_bytes": 200_000, "retention_ms": -1}


def start_later(rig, ms: int) -> None:
    rig.stop()
    rig.runtime = FakeRuntime(wall_ms=rig.runtime.wall_ms() + ms)
    rig.start()


def test_rot_is_found_after_a_week_and_not_looked_for_before(rig):
    log = rig.open(**CONFIG)
    fill(log)
    flip(files_of(log)[1], 200)
    start_later(rig, scrubber.PERIOD_MS - 1_500_000)
    log = rig.open(**CONFIG)
    rig.runtime.advance(1400)
    assert (rig.disk.direct_bytes, log.damaged_at) == (0, None)
    rig.disk.bytes_read = 0
    rig.runtime.advance(600)
    assert log.damaged_at == 39
    assert rig.disk.bytes_read < 1000, "only indexes go through the page cache"

    start_later(rig, 1000)
    rig.open(**CONFIG)
    rig.disk.direct_bytes = 0
    rig.runtime.advance(2000)
    assert not rig.disk.direct_bytes


def test_a_pass_is_paced_and_reads_everything_once(rig, monkeypatch):
    monkeypatch.setattr(scrubber, "STEP_BYTES", 1)
    size = sum(len(data) for n in range(3) for data in fill(rig.open(n, **CONFIG)))
    start_later(rig, scrubber.PERIOD_MS)
    logs = [rig.open(n, **CONFIG) for n in range(4)]
    for _ in range(700):
        before = rig.disk.direct_bytes
        rig.runtime.advance(1)
        assert rig.disk.direct_bytes - before < 140_000
    assert rig.disk.direct_bytes == size
    assert [log.damaged_at for log in logs] == [None] * 4


@pytest.mark.parametrize("direct", [True, False])
def test_direct_reads_need_no_alignment(tmp_path, monkeypatch, direct):
    if not direct:
        monkeypatch.delattr(os, "O_DIRECT", raising=False)
    data = os.urandom(10_000)
    (path := tmp_path / "file").write_bytes(data)
    for length, position in [(1, 0), (4096, 4096), (5000, 4095), (500, 9900), (10, 20_000)]:
        expected = data[position : position + length]
        assert OsFileSystem().read_direct(str(path), length, position) == expected
