"""Counts elections, and samples the memory of the broker that is spared from restarts."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from streamcluster_broker.store.base import StoreUnavailableError
from tests.faults.rig import Rig
from tests.faults.soak.verdict import Report, Usage


def _descriptors(process: psutil.Process) -> int:
    """Without those of segments that exist: the logs grow, and their cache has its own bound."""
    count = 0
    for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            count += descriptor.readlink().suffix not in (".log", ".index")
    return count


class Watcher:
    def __init__(self, rig: Rig, report: Report) -> None:
        self._rig = rig
        self._report = report
        self._spared: list[psutil.Process] = []
        self._stopping = threading.Event()
        self._threads = ThreadPoolExecutor(2)

    def __enter__(self) -> Self:
        self._jobs = [self._threads.submit(job) for job in (self._count_elections, self._sample)]
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._threads.shutdown()
        for job in self._jobs:
            job.result()

    def spare(self, broker: int) -> None:
        self._spared = self._rig.processes(broker)

    def _count_elections(self) -> None:
        """Those that were seen. An epoch in which no one leads is not one."""
        seen = set()
        while not self._stopping.wait(0.5):
            with suppress(StoreUnavailableError):
                seen |= {
                    (topic.id, index, partition.leader_epoch)
                    for topic in self._rig.register().topics.values()
                    for index, partition in enumerate(topic.partitions)
                    if partition.leader_epoch and partition.leader >= 0
                }
            self._report.elections = len(seen)

    def _sample(self) -> None:
        while not self._stopping.wait(1):
            if spared := self._spared:
                try:
                    memory = sum(m.rss - m.shared for m in (p.memory_info() for p in spared))
                    self._report.usage.append(Usage(memory, sum(map(_descriptors, spared))))
                except (psutil.Error, OSError):
                    self._report.problems.append("the spared broker ended")
                    return
