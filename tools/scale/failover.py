"""The longest that any partition goes without an acknowledged write when a broker fails.

Every partition is written again and again, so a gap includes one round of that. Like a client
with a short request timeout, the writer asks for metadata as soon as a partition is overdue.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import product

from streamcluster_wire.messages.cluster import MetadataResponse
from tools.scale.brokers import Brokers
from tools.scale.client import GONE, batch_of
from tools.scale.report import Report
from tools.scale.width import until_balanced

GAP_SECONDS = 3.0
PAUSE_SECONDS = 0.1
OVERDUE_SECONDS = 0.5
CALM_SECONDS = 2.0


class _Writer:
    def __init__(self, brokers: Brokers, view: MetadataResponse) -> None:
        self._brokers = brokers
        self._leaders = [partition.leader_id for partition in view.topics[0].partitions]
        self._first_leaders = list(self._leaders)
        self._news = asyncio.Event()
        self._was_refused = False
        self.acknowledged_at = [time.monotonic()] * len(self._leaders)
        self.longest_gap = self.longest_gap_ended_at = self.leaders_moved_at = 0.0

    async def write_to(self, broker: int, first_leader: int) -> None:
        """Partitions that move get their own connection, so they wait behind no other request."""
        batch = batch_of([bytes(100)])
        ours = [i for i, leader in enumerate(self._first_leaders) if leader == first_leader]
        with suppress(*GONE), await self._brokers.connect(broker) as client:
            while True:
                led = {index: batch for index in ours if self._leaders[index] == broker}
                if not led:
                    await self._news.wait()
                    continue
                written = await client.produce(led)
                self._was_refused |= len(written) < len(led)
                now = time.monotonic()
                for index in written:
                    if (gap := now - self.acknowledged_at[index]) > self.longest_gap:
                        self.longest_gap, self.longest_gap_ended_at = gap, now
                    self.acknowledged_at[index] = now
                await asyncio.sleep(PAUSE_SECONDS)

    async def follow_leaders(self, broker: int) -> None:
        with await self._brokers.connect(broker) as client:
            while True:
                await asyncio.sleep(PAUSE_SECONDS)
                overdue = time.monotonic() - min(self.acknowledged_at) > OVERDUE_SECONDS
                if overdue or self._was_refused:
                    self._was_refused = False
                    partitions = (await client.metadata()).topics[0].partitions
                    self._learn([partition.leader_id for partition in partitions])

    def _learn(self, leaders: list[int]) -> None:
        if leaders != self._leaders:
            self._leaders, self.leaders_moved_at = leaders, time.monotonic()
            self._news.set()
            self._news.clear()

    async def until_all_written(self) -> None:
        """From now on. An answer may have been on its way, so each partition must have two."""
        for _ in range(2):
            await self._until_written_after(time.monotonic())

    async def _until_written_after(self, moment: float) -> None:
        async def are_written() -> bool:
            return min(self.acknowledged_at) > moment

        await self._brokers.until(are_written, "a write to every partition", PAUSE_SECONDS)


async def measure_failover(
    brokers: Brokers, fault: str, cause: Callable[[int], None], report: Report
) -> int:
    """The controller's broker fails, which is the slower case. Returns that broker."""
    view = await until_balanced(brokers)
    victim, writer = view.controller_id, _Writer(brokers, view)
    tasks = [asyncio.create_task(writer.write_to(*pair)) for pair in product(brokers.ids, repeat=2)]
    tasks.append(asyncio.create_task(writer.follow_leaders((victim + 1) % len(brokers.ids))))
    try:
        await writer.until_all_written()
        writer.longest_gap = 0
        await asyncio.sleep(CALM_SECONDS)
        report.note(f"Longest gap in writes before {fault}", f"{writer.longest_gap:.2f} s")
        writer.longest_gap = 0
        cause(victim)
        failed_at = time.monotonic()
        await writer.until_all_written()
    finally:
        for task in tasks:
            task.cancel()
    gap = writer.longest_gap
    report.judge(
        f"Longest gap in writes after {fault}",
        f"{gap:.2f} s",
        f"under {GAP_SECONDS:g} s",
        gap < GAP_SECONDS,
    )
    report.note(
        "  from the fault until new leaders were known",
        f"{writer.leaders_moved_at - failed_at:.2f} s",
    )
    report.note(
        "  from the fault until the gap ended", f"{writer.longest_gap_ended_at - failed_at:.2f} s"
    )
    return victim


async def bring_back(brokers: Brokers, victim: int, report: Report) -> None:
    brokers.kill(victim)
    began = time.monotonic()
    brokers.start(victim)
    await until_balanced(brokers)
    report.note("Restart until in sync and leading again", f"{time.monotonic() - began:.1f} s")
