"""How long a crashed broker takes to serve again, with logs of several sizes and the same tail."""

import asyncio
import os
import shutil
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tools.scale.brokers import Brokers
from tools.scale.client import Client, batch_of
from tools.scale.report import Report, ScaleError

GB = 10**9
RECORDS_PER_BATCH = 1000
RECORD_BYTES = 1000
# A changed log is checkpointed within 20 seconds.
CHECKPOINT_SECONDS = 22
# How much longer than the smallest log the largest may take.
ALLOWED_FACTOR = 1.5


class _Log:
    def __init__(self, brokers: Brokers) -> None:
        self._brokers = brokers
        self._value = os.urandom(RECORD_BYTES)
        self._batch = batch_of([self._value] * RECORDS_PER_BATCH)
        self._end_offset = 0
        self.size = 0

    async def grow_to(self, size: float) -> None:
        with await self._brokers.connect(0) as client:
            while self.size < size:
                await self._brokers.until(partial(self._append, client), "a write")

    async def is_serving(self) -> bool:
        """It takes a write where the log ended, and gives back the last record before that."""
        last = self._end_offset - 1
        with await self._brokers.connect(0) as client:
            if not await self._append(client):
                return False
            if await client.value_at(0, last) != self._value:
                raise ScaleError(f"the record at offset {last} is lost")
        return True

    async def _append(self, client: Client) -> bool:
        offsets = await client.produce({0: self._batch})
        if not offsets:
            return False
        if offsets[0] != self._end_offset:
            raise ScaleError(f"the log ends at offset {offsets[0]}, not {self._end_offset}")
        self._end_offset += RECORDS_PER_BATCH
        self.size += len(self._batch)
        return True


async def measure_restarts(
    brokers: Brokers, sizes_gb: Sequence[float], tail_mb: int, report: Report
) -> None:
    await brokers.until_ready()
    needed = max(sizes_gb) + 2
    if shutil.disk_usage(brokers.data_folder(0)).free < needed * GB:
        raise ScaleError(f"the restarts need {needed:g} GB of free disk; see --folder")
    with await brokers.connect(0) as client:
        await client.create_topic(1, 1)
    log, times = _Log(brokers), []
    for size in sorted(sizes_gb):
        await log.grow_to(size * GB)
        await asyncio.sleep(CHECKPOINT_SECONDS)
        await log.grow_to(log.size + tail_mb * 10**6)
        brokers.kill(0)
        _evict(brokers.data_folder(0))
        began = time.monotonic()
        brokers.start(0)
        await brokers.until(log.is_serving, "the broker to serve", pause=0.02)
        await brokers.until_ready(pause=0.02)
        times.append(time.monotonic() - began)
        read_mb = brokers.process(0).io_counters().read_bytes // 10**6
        report.note(
            f"Restart, {size:g} GB log with a {tail_mb} MB tail",
            f"{times[-1]:.2f} s, {read_mb} MB read from disk",
        )
    if len(times) > 1:
        factor = times[-1] / times[0]
        report.judge(
            "Restart, largest log against smallest",
            f"{factor:.2f} times as long",
            f"under {ALLOWED_FACTOR}",
            factor < ALLOWED_FACTOR,
        )


def _evict(folder: Path) -> None:
    """Drop the folder's files from the page cache, as a reboot would."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
