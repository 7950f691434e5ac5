"""The machine that both sides share: its busy time, its cores and its disk."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from streamcluster_bench.probes.machine import cpuset, physical_cores

_CORES_TO_SPLIT = 4
_MOST_PROBE_BYTES = 4 << 30


def busy_seconds() -> float:
    """CPU time of the whole machine, kernel threads included, from an arbitrary origin.

    It is what remains of the wall clock after idle time: a tickless kernel measures that exactly,
    while it only samples user and system time, and so misses short bursts.
    """
    cpus = psutil.cpu_times(percpu=True)
    return len(cpus) * time.monotonic() - sum(cpu.idle + cpu.iowait + cpu.steal for cpu in cpus)


def family(pid: int) -> list[psutil.Process]:
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def compiler_seconds(pid: int) -> float:
    """CPU time of a JVM's compiler threads; none for any other process."""
    total = 0.0
    for thread in psutil.Process(pid).threads():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if "CompilerThre" in Path(f"/proc/{pid}/task/{thread.id}/comm").read_text():
                total += thread.user_time + thread.system_time
    return total


def flush() -> None:
    """In a process of its own, so that the writeback counts as the brokers' and not as ours."""
    subprocess.run(["sync"], check=True)


def disk_bytes_per_second(folder: Path, seconds: float) -> float:
    """Of plain writes to one file for that long, and the flush that follows."""
    chunk = os.urandom(1 << 20)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        began = time.monotonic()
        while time.monotonic() < began + seconds and file.tell() < _MOST_PROBE_BYTES:
            file.write(chunk)
        os.fdatasync(file)
        return file.tell() / (time.monotonic() - began)


def split_cpus() -> tuple[set[int], set[int]]:
    """CPUs for the brokers and for the generator: separate cores where there are enough."""
    cores = physical_cores(cpuset())
    if len(cores) < _CORES_TO_SPLIT:
        return cpuset(), cpuset()
    for_brokers = max(len(cores) // 2, 3)
    return set().union(*cores[:for_brokers]), set().union(*cores[for_brokers:])


@contextlib.contextmanager
def on_cpus(cpus: set[int]) -> Iterator[None]:
    """Processes started inside the block stay on these CPUs."""
    before = cpuset()
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)
