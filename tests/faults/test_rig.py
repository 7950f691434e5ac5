"""The faults are real, and nothing of them is left behind."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from tests.faults.disk import MIB, Disk
from tests.harness.cluster import has_ended, wait_until

PAUSED_CLUSTER = """
import pathlib, sys
from tests.faults.rig import Rig
with Rig(pathlib.Path(sys.argv[1]), shards=1) as rig:
    rig.start_all().pause(0)
    print(*map(rig.pid, range(3)), flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def disk(tmp_path):
    with ExitStack() as undo:
        yield Disk(tmp_path, 32 * MIB, undo)


def test_a_power_cut_keeps_flushed_bytes_and_loses_the_rest(disk):
    with (disk.path / "log").open("wb", buffering=0) as file:
        file.write(b"f" * 8192)
        os.fsync(file.fileno())
        file.write(b"u" * 8192)
    disk.lose_power()
    disk.regain_power()
    assert (disk.path / "log").read_bytes() == b"f" * 8192


def test_a_failed_flush_succeeds_when_repeated_though_the_bytes_are_gone(disk):
    with (disk.path / "log").open("wb", buffering=0) as file:
        with disk.failing_writes():
            file.write(b"u" * 8192)
            with pytest.raises(OSError, match=r"Input/output error|No space left"):
                os.fdatasync(file.fileno())
        os.fdatasync(file.fileno())
    disk.lose_power()
    disk.regain_power()
    assert b"u" not in (disk.path / "log").read_bytes()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_a_run_that_is_broken_off_leaves_no_broker_mount_or_loop_device(tmp_path, ending, request):
    with subprocess.Popen(
        [sys.executable, "-c", PAUSED_CLUSTER, tmp_path],
        cwd=request.config.rootpath,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as child:
        brokers = [psutil.Process(int(pid)) for pid in child.stdout.readline().split()]
        mounts = Path(f"/proc/{child.pid}/mounts").read_text()
        names = re.findall(rf"^/dev/(loop\d+) {re.escape(str(tmp_path))}", mounts, re.MULTILINE)
        # The number rises when a device is detached, or another run takes it.
        uses = {
            file: file.read_text() for file in (Path("/sys/block", n, "diskseq") for n in names)
        }
        assert len(brokers) == len(uses) == 3
        assert str(tmp_path) not in Path("/proc/thread-self/mounts").read_text()
        child.send_signal(ending)
        child.wait()
    wait_until(lambda: all(map(has_ended, brokers)), "the brokers to end")
    wait_until(lambda: all(f.read_text() != use for f, use in uses.items()), "free loop devices")
