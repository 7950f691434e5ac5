"""How many cores this process can keep busy."""

import os
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")


def usable_cores(cgroups: Path = _CGROUPS, membership: Path = Path("/proc/self/cgroup")) -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    own = [line[3:] for line in _text(membership).splitlines() if line.startswith("0::")]
    group = Path(own[0].lstrip("/") if own else "")
    quotas = [_text(cgroups / each / "cpu.max").split() for each in (group, *group.parents)]
    quotas.append([_text(cgroups / f"cpu/cpu.cfs_{part}_us") for part in ("quota", "period")])
    limits = [int(quota[0]) // int(quota[1]) for quota in quotas if quota and quota[0].isdecimal()]
    return max(1, min([allowed or 1, *limits]))


def _text(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""
