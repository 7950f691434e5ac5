"""Facts about this machine. Most come from Linux's files, and are None elsewhere."""

import contextlib
import os
import platform
import re
from collections.abc import Collection, Iterable
from importlib import metadata
from pathlib import Path

import psutil

from streamcluster_bench.result import Environment

_SEGMENT = re.compile(r"/[0-9]{20}[^/]*\.log$")
_KERNEL_SETTINGS = [
    "net.core.rmem_max",
    "net.core.wmem_max",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_wmem",
    "vm.dirty_background_bytes",
    "vm.dirty_background_ratio",
    "vm.dirty_bytes",
    "vm.dirty_expire_centisecs",
    "vm.dirty_ratio",
]


def _read(path: Path | str) -> str:
    try:
        return " ".join(Path(path).read_text().strip().split("\t"))
    except OSError:
        return ""


def _find(pattern: str, path: Path | str) -> str | None:
    match = re.search(pattern, _read(path), re.MULTILINE)
    return match[1] if match else None


def seconds_waiting_for_cpu() -> float:
    return int(_find(r"^\d+ (\d+)", "/proc/self/schedstat") or 0) / 1e9


def seconds_throttled() -> float | None:
    group = _find(r"^0::/(.*)", "/proc/self/cgroup") or ""
    if micros := _find(r"^throttled_usec (\d+)", Path("/sys/fs/cgroup", group, "cpu.stat")):
        return int(micros) / 1e6
    nanos = _find(r"^throttled_time (\d+)", "/sys/fs/cgroup/cpu/cpu.stat")
    return int(nanos) / 1e9 if nanos else None


def cpuset(pid: int = 0) -> set[int]:
    return os.sched_getaffinity(pid) if hasattr(os, "sched_getaffinity") else set()


def physical_cores(cpus: Iterable[int]) -> list[set[int]]:
    """The CPUs, with hyperthreads of one core together."""
    cores: dict[str, set[int]] = {}
    for cpu in sorted(cpus):
        siblings = _read(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings or str(cpu), set()).add(cpu)
    return list(cores.values())


def listeners(ports: Collection[int]) -> set[int]:
    """The processes that listen on these ports, as far as this user may see them."""
    with contextlib.suppress(psutil.Error):
        return {
            each.pid
            for each in psutil.net_connections("tcp")
            if each.status == psutil.CONN_LISTEN and each.laddr and each.laddr[1] in ports
            if each.pid
        }
    return set()


def data_folder(brokers: Collection[int]) -> Path | None:
    """Where one of these processes has a log segment open."""
    for pid in brokers:
        with contextlib.suppress(psutil.Error):
            for file in psutil.Process(pid).open_files():
                if _SEGMENT.search(file.path):
                    return Path(file.path).parent
    return None


def move_apart_from(brokers: Collection[int]) -> bool:
    """Moves this process off the cores of those processes, if any core is spare."""
    taken: set[int] = set()
    for pid in brokers:
        with contextlib.suppress(OSError):
            taken |= cpuset(pid)
    own = cpuset()
    spare = {cpu for core in physical_cores(own | taken) if not core & taken for cpu in core}
    if not taken or not spare:
        return False
    os.sched_setaffinity(0, spare)
    return True


def _storage(folder: Path) -> tuple[str | None, str | None]:
    """The disk and file system that hold a folder."""
    holders = [
        mount
        for mount in psutil.disk_partitions(all=True)
        if folder.resolve().is_relative_to(mount.mountpoint)
    ]
    if not holders:
        return None, None
    mount = max(reversed(holders), key=lambda each: len(each.mountpoint))
    block = Path("/sys/class/block", Path(mount.device).name)
    model = _read(block / "device/model") or _read(block.resolve().parent / "device/model")
    return f"{mount.device} {model}".strip(), mount.fstype


def describe(folder: Path | None, versions: dict[str, str]) -> Environment:
    disk, file_system = _storage(folder) if folder else (None, None)
    settings = {name: _read(Path("/proc/sys", *name.split("."))) for name in _KERNEL_SETTINGS}
    return Environment(
        versions={
            "streamcluster": metadata.version("streamcluster"),
            "python": platform.python_version(),
            **versions,
        },
        system=f"{platform.system()} {platform.release()} {platform.machine()}",
        cpu_model=_find(r"^model name\s*: (.*)", "/proc/cpuinfo"),
        cpuset=sorted(cpuset()) or None,
        disk=disk,
        file_system=file_system,
        kernel_settings={name: value for name, value in settings.items() if value},
    )
