"""Many partitions and many connections: that they work, and what they cost at rest."""

import asyncio
import time
from contextlib import ExitStack
from functools import partial

from streamcluster_wire.messages.cluster import ApiVersionsRequest, MetadataResponse
from tools.scale.brokers import Brokers
from tools.scale.client import Client, batch_of
from tools.scale.report import Report, ScaleError

IDLE_CPU_PERCENT = 5
# Long enough for the checkpoints that follow the last write.
SETTLE_SECONDS = 30


async def until_balanced(brokers: Brokers) -> MetadataResponse:
    """Wait until every replica is in sync and every partition is with its preferred leader."""

    async def balanced() -> MetadataResponse | None:
        for broker in brokers.ids:
            with await brokers.connect(broker) as client:
                view = await client.metadata()
            if not view.topics or any(
                p.leader_id != p.replica_nodes[0] or len(p.isr_nodes) < len(p.replica_nodes)
                for p in view.topics[0].partitions
            ):
                return None
        return view

    await brokers.until_ready()
    return await brokers.until(balanced, "every partition to be in sync and with its leader", 0.5)


async def create(brokers: Brokers, partitions: int, report: Report) -> None:
    await brokers.until_ready()
    began = time.monotonic()
    with await brokers.connect(0) as client:
        await client.create_topic(partitions, len(brokers.ids))
    await until_balanced(brokers)
    report.note(f"Create {partitions} partitions at RF 3", f"{time.monotonic() - began:.1f} s")


async def measure_width(brokers: Brokers, connections: int, seconds: float, report: Report) -> None:
    partitions = (await until_balanced(brokers)).topics[0].partitions
    with ExitStack() as held:
        began = time.monotonic()
        clients = [
            [held.enter_context(await brokers.connect(broker)) for _ in range(connections)]
            for broker in brokers.ids
        ]
        work = []
        for broker in brokers.ids:
            led = [p.partition_index for p in partitions if p.leader_id == broker]
            for number, client in enumerate(clients[broker]):
                work.append(_write_and_read(brokers, client, led[number::connections]))
        verified = sum(await asyncio.gather(*work))
        report.judge(
            f"Written and read back, {connections} connections a broker",
            f"{verified} in {time.monotonic() - began:.1f} s",
            f"all {len(partitions)} partitions",
            verified == len(partitions),
        )
        await asyncio.sleep(min(SETTLE_SECONDS, 3 * seconds))
        await _measure_idle(brokers, seconds, report)
        try:
            for client in (client for group in clients for client in group):
                await client.call(ApiVersionsRequest())
        except (OSError, EOFError) as error:
            raise ScaleError("a broker closed one of the idle connections") from error


async def _write_and_read(brokers: Brokers, client: Client, partitions: list[int]) -> int:
    verified = 0
    for index in partitions:
        value = f"a record for partition {index}".encode()
        batches = {index: batch_of([value])}
        offsets = await brokers.until(partial(client.produce, batches), f"a write to {index}")
        verified += await client.value_at(index, offsets[index]) == value
    return verified


async def _measure_idle(brokers: Brokers, seconds: float, report: Report) -> None:
    processes = [brokers.process(broker) for broker in brokers.ids]
    for process in processes:
        process.cpu_percent()
    await asyncio.sleep(seconds)
    for broker, process in enumerate(processes):
        percent = process.cpu_percent()
        report.judge(
            f"Broker {broker}, idle CPU",
            f"{percent:.1f}% of a core",
            f"under {IDLE_CPU_PERCENT}%",
            percent < IDLE_CPU_PERCENT,
        )
        report.note(
            f"Broker {broker}, memory and open files",
            f"{process.memory_info().rss >> 20} MiB, {process.num_fds()} files",
        )
