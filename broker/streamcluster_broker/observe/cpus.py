"""Which CPUs this broker really has. A kubelet without the static policy gives no other sign."""

import os
from functools import cache
from pathlib import Path

from streamcluster_broker.observe.sysfs import ROOT, parse_cpu_list, read_text
from streamcluster_broker.status import CpuReport


@cache
def _cpus_at_start() -> tuple[int, ...]:
    """The affinity before any pinning; a fork keeps the answer. Empty where there is none."""
    if not hasattr(os, "sched_getaffinity"):
        return ()
    return tuple(sorted(os.sched_getaffinity(0)))


def inspect_cpus(shards: int) -> CpuReport:
    """May be called again after `pin_shard`, for a fresh count of throttled time."""
    return judge_cpus(shards, _cpus_at_start())


def pin_shard(shard: int, shards: int) -> int | None:
    """Pin this thread and those that it starts, if each shard can have a CPU. Returns that CPU.

    Start the other shards first: a new process would inherit the one CPU as its whole set.
    """
    cpus = _cpus_at_start()
    if len(cpus) != shards:
        return None
    os.sched_setaffinity(0, {cpus[shard]})
    return cpus[shard]


def judge_cpus(shards: int, cpus: tuple[int, ...], root: Path = ROOT) -> CpuReport:
    if not cpus:
        return CpuReport(pinned=False, reason="this operating system cannot pin a process to a CPU")
    system = root / "sys/devices/system/cpu"
    siblings = {
        cpu: parse_cpu_list(read_text(system / f"cpu{cpu}/topology/thread_siblings_list"))
        for cpu in cpus
    }
    shared = tuple(cpu for cpu in cpus if not siblings[cpu] <= set(cpus))
    pinned = False
    if len(cpus) > shards:
        reason = f"the cpuset has {len(cpus)} CPUs for {shards} shard(s), so they are not exclusive"
    elif len(cpus) < shards:
        reason = f"the cpuset has only {len(cpus)} CPU(s) for {shards} shards"
    elif set(cpus) == parse_cpu_list(read_text(system / "online")):
        reason = "the cpuset is the whole machine, which other processes use too"
    else:
        pinned = True
        reason = f"each shard has a CPU of its own ({', '.join(map(str, cpus))})"
        if shared:
            reason += f"; {len(shared)} of them share a core with a hyperthread outside the set"
    return CpuReport(
        pinned=pinned,
        reason=reason,
        cpuset=cpus,
        shared_hyperthreads=shared,
        throttled_seconds=_throttled_seconds(root),
    )


def _throttled_seconds(root: Path) -> float:
    for line in read_text(root / "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        mount = root / "sys/fs/cgroup" / controllers
        # A container may see its own group at the mount's top, under the host's name for it.
        text = read_text(mount / group.lstrip("/") / "cpu.stat") or read_text(mount / "cpu.stat")
        counters = dict(row.split(maxsplit=1) for row in text.splitlines())
        if "throttled_usec" in counters:
            return int(counters["throttled_usec"]) / 1e6
        if "throttled_time" in counters:
            return int(counters["throttled_time"]) / 1e9
    return 0.0
