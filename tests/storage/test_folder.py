"""The data folder's lock, identity and metadata."""

import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from streamcluster_broker.errors import StartupError
from streamcluster_broker.storage.files import OsFileSystem
from streamcluster_broker.storage.folder import DataFolder
from tests.harness.fake_runtime import FakeRuntime
from tests.storage.disk import Crash, FaultyDisk


def open_folder(path, files=None, seed=0):
    return DataFolder.open(files or OsFileSystem(), str(path), FakeRuntime(seed))


def test_a_folder_remembers_whose_it_is(tmp_path):
    (tmp_path / "lost+found").mkdir()
    first = open_folder(tmp_path)
    assert (first.broker_id, first.clean_incarnation, first.load_metadata()) == (None, None, None)
    first.claim(0)
    first.mark_clean(12)
    first.save_metadata(b"m" * (1 << 20))
    first.close()
    second = open_folder(tmp_path, seed=1)
    assert (second.disk_id, second.broker_id, second.clean_incarnation) == (first.disk_id, 0, 12)
    assert second.load_metadata() == b"m" * (1 << 20)
    second.claim(0)
    with pytest.raises(StartupError, match="belongs to broker 0, not 2"):
        second.claim(2)
    assert open_folder(tmp_path / "other" / "disk", seed=1).disk_id != first.disk_id


def test_the_lock_lasts_while_a_child_holds_it(tmp_path):
    folder = open_folder(tmp_path)
    command = [sys.executable, "-c", "import sys; sys.stdin.read()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[folder.lock_fd]):
        folder.close()
        with pytest.raises(StartupError, match="is in use by another broker"):
            open_folder(tmp_path)
    open_folder(tmp_path).close()


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: (path / "identity.json").write_text('{"format": 2}'), "has format 2"),
        (lambda path: (path / "identity.json").write_bytes(b"\xff\0"), "identity.json is damaged"),
        (lambda path: (path / "identity.json").unlink(), "holds logs but no identity.json"),
        (lambda path: shutil.rmtree(path / "logs"), "has lost its logs folder"),
    ],
)
def test_a_harmed_folder_is_refused_in_one_line(tmp_path, harm, message):
    open_folder(tmp_path).close()
    (tmp_path / "logs" / "ab-0").mkdir()
    harm(tmp_path)
    with pytest.raises(StartupError, match=message) as raised:
        open_folder(tmp_path)
    assert "\n" not in str(raised.value)


def test_a_path_that_cannot_be_a_folder_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StartupError, match="is a file, not a folder"):
        open_folder(tmp_path / "file")
    with pytest.raises(StartupError, match=r"cannot write to data folder .*: Not a directory"):
        open_folder(tmp_path / "file" / "data")


def test_a_torn_save_leaves_the_one_before(tmp_path):
    folder = open_folder(tmp_path)
    for value in (b"first", b"second", b"third"):
        folder.save_metadata(value)
    folder.close()
    slots = tmp_path / "metadata"
    slots.write_bytes(slots.read_bytes().replace(b"third", b"thist"))
    folder = open_folder(tmp_path)
    assert folder.load_metadata() == b"second"
    folder.save_metadata(b"fourth")
    assert folder.load_metadata() == b"fourth"
    assert b"second" in slots.read_bytes()


def test_a_full_disk_stops_neither_a_start_nor_a_save(tmp_path):
    disk = FaultyDisk()
    open_folder(tmp_path, disk).close()
    disk.free_bytes = 0
    folder = open_folder(tmp_path, disk)
    folder.save_metadata(b"m" * (1 << 20))
    folder.mark_clean(3)
    disk.cut_power(0)
    folder = open_folder(tmp_path, disk)
    assert (len(folder.load_metadata()), folder.clean_incarnation) == (1 << 20, 3)


@pytest.mark.parametrize("step", range(16))
def test_a_first_start_that_is_killed_can_be_repeated(tmp_path, step):
    disk = FaultyDisk()
    disk.changes_until_crash = step
    with suppress(Crash):
        open_folder(tmp_path, disk)
    disk.kill_process()
    folder = open_folder(tmp_path, disk)
    folder.save_metadata(b"value")
    assert folder.load_metadata() == b"value"
