import os
import subprocess
import sys
from pathlib import Path

import pytest

from streamcluster_broker.observe.cpus import judge_cpus
from streamcluster_broker.observe.disk import inspect_disk, judge_disk

DATA = Path("/var/lib/my data/broker")


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def disk(root, place, **facts):
    folder = root / "sys/devices" / place
    folder.mkdir(parents=True)
    write(folder, {f"device/{name}": text for name, text in facts.items()})
    return folder


def mount(root, device=None, file_system="xfs", source="/dev/data"):
    lines = [
        "20 1 0:30 / / rw - overlay overlay rw",
        rf"21 20 259:1 /pv /var/lib/my\040data rw shared:4 - {file_system} {source} rw",
        "22 20 0:31 / /var/lib/my rw - tmpfs tmpfs rw",
    ]
    write(root, {"proc/self/mountinfo": "\n".join(lines)})
    if device:
        link(root / "sys/dev/block/259:1", device)
    return judge_disk(DATA, root)


@pytest.mark.parametrize(
    ("place", "facts", "local", "nvme", "reason"),
    [
        ("pci/nvme1n1", {"model": "Amazon EC2 NVMe Instance Storage"}, True, True, "local NVMe"),
        ("pci/nvme0n1", {"model": "Amazon Elastic Block Store   "}, False, False, "EBS"),
        ("pci/nvme0n1", {"model": "nvme_card"}, True, True, "local NVMe"),
        ("pci/nvme0n1", {"model": "nvme_card-pd"}, False, False, "Google persistent"),
        ("virtio0/sda", {"vendor": "Google", "model": "PersistentDisk"}, False, False, "Google"),
        ("pci/nvme0n1", {"model": "MSFT NVMe Accelerator v1.0"}, False, False, "Azure"),
        ("pci/nvme0n1", {"model": "Microsoft NVMe Direct Disk v2"}, True, True, "local NVMe"),
        ("vmbus/sdc", {"vendor": "Msft    ", "model": "Virtual Disk"}, False, False, "Azure"),
        ("subsys/nvme2n1", {"nvme2/transport": "tcp"}, False, False, "over a network"),
        ("host2/session1/target/sdb", {}, False, False, "iSCSI"),
        ("rbd/0/rbd0", {}, False, False, "Ceph"),
        ("virtual/nbd3", {}, False, False, "network block"),
        ("virtio1/vda", {"vendor": "0x1af4"}, True, False, "guest cannot see"),
        ("ata1/sda", {"vendor": "ATA", "model": "Samsung SSD"}, True, False, "not NVMe"),
    ],
)
def test_a_disk_is_judged_through_its_partition(tmp_path, place, facts, local, nvme, reason):
    whole = disk(tmp_path, place, **facts)
    write(whole, {"part1/partition": "1"})
    report = mount(tmp_path, whole / "part1")
    assert (report.local, report.nvme) == (local, nvme)
    assert (report.device, report.file_system) == (whole.name, "xfs")
    assert reason in report.reason


@pytest.mark.parametrize(
    ("model", "local"), [("Micron", True), ("Amazon Elastic Block Store", False)]
)
def test_a_volume_on_an_array_is_as_good_as_its_worst_disk(tmp_path, model, local):
    volume, array = disk(tmp_path, "virtual/dm-0"), disk(tmp_path, "virtual/md0")
    link(volume / "slaves/md0", array)
    link(array / "slaves/nvme0n1", disk(tmp_path, "pci/nvme0n1", model="Micron"))
    link(array / "slaves/nvme1n1", disk(tmp_path, "pci/nvme1n1", model=model))
    report = mount(tmp_path, volume)
    assert (report.local, report.nvme, report.device) == (local, local, "nvme0n1,nvme1n1")


def test_btrfs_is_found_by_its_source(tmp_path):
    link(tmp_path / "sys/class/block/nvme0n1", disk(tmp_path, "pci/nvme0n1"))
    assert mount(tmp_path, file_system="btrfs", source="/dev/nvme0n1").nvme


@pytest.mark.parametrize("file_system", ["nfs4", "tmpfs", "overlay", "fuse.sshfs"])
def test_some_file_systems_are_never_local(tmp_path, file_system):
    report = mount(tmp_path, disk(tmp_path, "pci/nvme0n1"), file_system)
    assert not report.local
    assert file_system in report.reason


def test_a_system_without_proc_claims_nothing(tmp_path):
    assert not judge_disk(DATA, tmp_path).local
    assert not judge_cpus(1, (), tmp_path).pinned


def test_the_real_disk_has_a_size(tmp_path):
    report = inspect_disk(tmp_path)
    assert report.total_bytes > report.free_bytes > 0


@pytest.mark.parametrize(
    ("shards", "cpus", "pinned", "shared", "reason"),
    [
        (2, (1, 3), True, (), "a CPU of its own (1, 3)"),
        (1, (1,), True, (1,), "hyperthread outside"),
        (1, (0, 1, 2, 3), False, (), "4 CPUs for 1 shard(s)"),
        (3, (1, 3), False, (), "only 2 CPU(s)"),
        (4, (0, 1, 2, 3), False, (), "the whole machine"),
    ],
)
def test_cpus_are_pinned_only_in_a_set_of_their_own(tmp_path, shards, cpus, pinned, shared, reason):
    siblings = {f"cpu{n}/topology/thread_siblings_list": f"{n % 2},{n % 2 + 2}" for n in range(4)}
    write(tmp_path / "sys/devices/system/cpu", {"online": "0-3", **siblings})
    report = judge_cpus(shards, cpus, tmp_path)
    assert (report.pinned, report.shared_hyperthreads) == (pinned, shared)
    assert reason in report.reason


@pytest.mark.parametrize(
    ("groups", "folder", "counter"),
    [
        ("0::/", "", "throttled_usec 2500000"),
        ("0::/pods/one", "pods/one", "throttled_usec 2500000"),
        ("5:cpuset:/x\n4:cpu,cpuacct:/pods/one\n0::/", "cpu,cpuacct", "throttled_time 2500000000"),
    ],
)
def test_throttling_is_read_from_either_cgroup_version(tmp_path, groups, folder, counter):
    counters = {f"sys/fs/cgroup/{folder}/cpu.stat": f"nr_periods 9\n{counter}"}
    write(tmp_path, {"proc/self/cgroup": groups, **counters})
    assert judge_cpus(1, (0,), tmp_path).throttled_seconds == 2.5


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="this system cannot pin")
def test_pinning_needs_an_exact_fit_and_keeps_the_report():
    script = """
import os
from streamcluster_broker.observe.host import inspect_cpus, pin_shard
cpus = sorted(os.sched_getaffinity(0))
assert pin_shard(0, len(cpus) + 1) is None and sorted(os.sched_getaffinity(0)) == cpus
assert pin_shard(len(cpus) - 1, len(cpus)) == cpus[-1] and os.sched_getaffinity(0) == {cpus[-1]}
assert list(inspect_cpus(len(cpus)).cpuset) == cpus
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
