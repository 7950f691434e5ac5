"""The longest that any partition goes without an acknowledged write when a broker fails.

Every partition is written again and again, so a gap includes one round of that. Like a client
with a short request timeout, the writer asks for metadata as soon as a partition is overdue.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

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
        self._was_refused = False
        self.acknowledged_at = [time.monotonic()] * len(self._leaders)
        self.longest_gap = 0.0

    async def write_to(self, broker: int) -> None:
        batch = batch_of([bytes(100)])
        with suppress(*GONE), await self._brokers.connect(broker) as client:
            while True:
                led = {i: batch for i, leader in enumerate(self._leaders) if leader == broker}
                written = await client.produce(led)
                self._was_refused |= len(written) < len(led)
                now = time.monotonic()
                for index in written:
                    self.longest_gap = max(self.longest_gap, now - self.acknowledged_at[index])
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
                    self._leaders = [partition.leader_id for partition in partitions]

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
) -> None:
    """The controller's broker fails, which is the slower case."""
    view = await until_balanced(brokers)
    victim, writer = view.controller_id, _Writer(brokers, view)
    tasks = [asyncio.create_task(writer.write_to(broker)) for broker in brokers.ids]
    tasks.append(asyncio.create_task(writer.follow_leaders((victim + 1) % len(brokers.ids))))
    try:
        await writer.until_all_written()
        writer.longest_gap = 0
        await asyncio.sleep(CALM_SECONDS)
        report.note(f"Longest gap in writes before {fault}", f"{writer.longest_gap:.2f} s")
        writer.longest_gap = 0
        cause(victim)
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
    brokers.kill(victim)
    began = time.monotonic()
    brokers.start(victim)
    await until_balanced(brokers)
    report.note("Restart until in sync and leading again", f"{time.monotonic() - began:.1f} s")
