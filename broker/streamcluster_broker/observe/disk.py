"""What the data folder really lies on. A cloud's network disk also shows as `nvme`."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from streamcluster_broker.observe.sysfs import ROOT, read_text
from streamcluster_broker.status import DiskReport

_FILE_SYSTEMS = {
    r"tmpfs|ramfs": "memory",
    r"overlay|aufs": "a container's own layer",
    r"nfs4?|cifs|smb3|ceph|lustre|gpfs|beegfs": "a network file system",
    r"9p|virtiofs|fuse(\..*)?": "a folder that another program or the host serves",
}
# Matched against "vendor model".
_REMOTE_MODELS = {
    r"Amazon Elastic Block Store": "an Amazon EBS volume",
    r"PersistentDisk|nvme_card-pd": "a Google persistent disk",
    r"MSFT NVMe Accelerator": "an Azure managed disk",
    r"Msft Virtual Disk": "a Hyper-V or Azure virtual disk",
    r"ORACLE BlockVolume|Alibaba Cloud Elastic Block|^(DO|HC) Volume": "a cloud block volume",
}
_REMOTE_NAMES = {r"rbd\d+": "a Ceph block device", r"nbd\d+": "a network block device"}
# Matched against the device's place in sysfs.
_REMOTE_BUSES = {
    r"/session\d+/": "an iSCSI disk",
    r"/rport-\d+": "a Fibre Channel disk",
    r"/nvme-fabrics/": "an NVMe disk over a network",
}


class _Mount(NamedTuple):
    point: Path
    number: str
    file_system: str
    source: str


def inspect_disk(path: str | Path) -> DiskReport:
    """Asks the file system for its free space, which can block."""
    folder = Path(path).resolve()
    report = judge_disk(folder)
    try:
        usage = shutil.disk_usage(folder)
    except OSError:
        return report
    return structs.replace(report, total_bytes=usage.total, free_bytes=usage.free)


def judge_disk(folder: Path, root: Path = ROOT) -> DiskReport:
    mount = _mount_of(folder, root)
    if mount is None:
        return DiskReport(local=False, reason="this system does not say what disk a folder is on")
    return structs.replace(_judge_mount(mount, root), file_system=mount.file_system)


def _mount_of(path: Path, root: Path) -> _Mount | None:
    found = None
    for line in read_text(root / "proc/self/mountinfo").splitlines():
        before, _, after = line.partition(" - ")
        fields, (file_system, source, *_) = before.split(" "), after.split(" ")
        point = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), fields[4]))
        # Of two mounts on one point, the later hides the earlier.
        if path.is_relative_to(point) and (found is None or point.is_relative_to(found.point)):
            found = _Mount(point, fields[2], file_system, source)
    return found


def _judge_mount(mount: _Mount, root: Path) -> DiskReport:
    for pattern, what in _FILE_SYSTEMS.items():
        if re.fullmatch(pattern, mount.file_system):
            return DiskReport(local=False, reason=f"the data is on {mount.file_system}, {what}")
    # Btrfs gives a mount a number of its own, so the source's name is tried too.
    by_name = root / "sys/class/block" / (Path(mount.source).name or "none")
    for device in (root / "sys/dev/block" / mount.number, by_name):
        if device.exists():
            return _judge_device(device.resolve())
    return DiskReport(local=False, reason=f"no block device shows behind {mount.source}")


def _judge_device(device: Path) -> DiskReport:
    if (device / "partition").exists():
        device = device.parent
    members = sorted(device.glob("slaves/*"))
    if not members:
        return _judge_whole_disk(device)
    # Device-mapper and md are as good as their worst member.
    reports = [_judge_device(member.resolve()) for member in members]
    worst = min(reports, key=lambda report: (report.local, report.nvme))
    return structs.replace(worst, device=",".join(dict.fromkeys(one.device for one in reports)))


def _judge_whole_disk(device: Path) -> DiskReport:
    name, place = device.name, str(device)
    vendor = "" if name.startswith(("nvme", "vd")) else read_text(device / "device/vendor")
    model = " ".join(f"{vendor} {read_text(device / 'device/model')}".split())

    def report(what: str, *, local: bool, nvme: bool = False) -> DiskReport:
        reason = f"{name} is {what}" + (f" ({model})" if model else "")
        return DiskReport(local=local, reason=reason, nvme=nvme, device=name, model=model)

    for text, signs in ((model, _REMOTE_MODELS), (name, _REMOTE_NAMES), (place, _REMOTE_BUSES)):
        for pattern, what in signs.items():
            if re.search(pattern, text):
                return report(f"{what}, not a local disk", local=False)
    if name.startswith("nvme"):
        # With native multipath, the controllers lie one level below the subsystem.
        files = [device / "device/transport", *device.glob("device/nvme*/transport")]
        if {read_text(file) for file in files} - {"", "pcie"}:
            return report("an NVMe disk over a network, not a local disk", local=False)
        return report("a local NVMe disk", local=True, nvme=True)
    if re.fullmatch(r"z?ram\d+", name):
        return report("memory, not a disk", local=False)
    if name.startswith("loop"):
        return report("a loop device, and what holds its file cannot be seen", local=True)
    if name.startswith(("vd", "xvd")) or "/virtio" in place or re.search("QEMU|VMware", model):
        return report("a virtual disk, and the guest cannot see what lies behind it", local=True)
    return report("a local disk, but not NVMe", local=True)
