"""The longest that a rolling restart holds up any partition, for real clients.

Clients reach each broker through a `Service`, which drops packets from the broker's exit until
some seconds after its return, as a ClusterIP does until kube-proxy has heard of the new pod.
"""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

from streamcluster_wire.messages.cluster import MetadataRequest
from streamcluster_wire.messages.topics import CreatableTopic, CreateTopicsRequest
from tools.kafka import java_command
from tools.scale.brokers import PATIENCE_SECONDS, Brokers
from tools.scale.report import Report, ScaleError
from tools.scale.service import SERVICE_HOST, Service

STALL_SECONDS = 1.0
PAUSE_SECONDS = 0.05
CALM_SECONDS = 3.0
ROLES = ("producer", "group", "group that awaits commits")
PHASES = ("no restart", "a broker leaves", "it returns")

# The longest delay of each role since the last call.
Take = Callable[[], Awaitable[list[float]]]


def _command(client: str, *arguments: str) -> list[str]:
    if client == "librdkafka":
        return [sys.executable, "-m", "tools.scale.stall_load", *arguments]
    source = str(Path(__file__).with_name("StallLoad.java"))
    flags = ["-Xmx256M", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
    return java_command(source, *arguments, flags=flags, log_level="ERROR")


@asynccontextmanager
async def _load(client: str, bootstrap: str, partitions: int) -> AsyncIterator[Take]:
    command = _command(client, bootstrap, client, str(partitions), str(PAUSE_SECONDS))
    pipe = asyncio.subprocess.PIPE
    with TemporaryFile() as log:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=log
        )

        async def take() -> list[float]:
            assert process.stdin
            assert process.stdout
            process.stdin.write(b"\n")
            with suppress(TimeoutError):
                if line := await asyncio.wait_for(process.stdout.readline(), PATIENCE_SECONDS):
                    return [float(word) for word in line.split()]
            log.seek(0)
            last_words = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise ScaleError(f"the {client} clients have stopped: {last_words}")

        try:
            yield take
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


async def _until_settled(brokers: Brokers) -> None:
    async def is_settled() -> bool:
        with await brokers.connect(0) as client:
            view = await client.call(MetadataRequest(topics=None))
        return all(
            len(one.isr_nodes) == len(one.replica_nodes) and one.leader_id == one.replica_nodes[0]
            for topic in view.topics
            for one in topic.partitions
        )

    await brokers.until_ready()
    await brokers.until(is_settled, "every leadership to return")


async def _create(brokers: Brokers, topic: str, partitions: int) -> None:
    wanted = CreatableTopic(name=topic, num_partitions=partitions, replication_factor=3)
    with await brokers.connect(0) as client:
        response = await client.call(CreateTopicsRequest(topics=[wanted], timeout_ms=30_000))
    if response.topics[0].error_code:
        raise ScaleError(f"cannot create a topic: {response.topics[0].error_message}")


async def _roll(
    brokers: Brokers, services: list[Service], delay: float, take: Take
) -> dict[str, list[list[float]]]:
    """By phase, the roles' delays each time that it came round."""
    taken: dict[str, list[list[float]]] = {phase: [] for phase in PHASES}

    async def end_phase(phase: str) -> None:
        await asyncio.sleep(CALM_SECONDS / 3)
        taken[phase].append(await take())

    await take()
    await asyncio.sleep(CALM_SECONDS)
    await take()
    await asyncio.sleep(CALM_SECONDS)
    await end_phase(PHASES[0])
    for broker, service in zip(brokers.ids, services, strict=True):
        await brokers.stop(broker)
        service.drop()
        await end_phase(PHASES[1])
        brokers.start(broker)
        with await brokers.until(partial(brokers.connect, broker), "its port", PAUSE_SECONDS):
            await asyncio.sleep(delay)
        service.route()
        await _until_settled(brokers)
        await end_phase(PHASES[2])
    return taken


async def measure_roll(
    brokers: Brokers, clients: list[str], partitions: int, delay: float, report: Report
) -> None:
    async with AsyncExitStack() as held:
        services = [held.enter_context(closing(Service(brokers.port(n)))) for n in brokers.ids]
        for service in services:
            service.route()
        await brokers.until_ready()
        bootstrap = ",".join(f"{SERVICE_HOST}:{brokers.port(broker)}" for broker in brokers.ids)
        for client in clients:
            await _create(brokers, client, partitions)
            async with _load(client, bootstrap, partitions) as take:
                taken = await _roll(brokers, services, delay, take)
            report.note(f"Longest stall with {client}", f"load average {os.getloadavg()[0]:.1f}")
            for phase, rounds in taken.items():
                for role, stalls in zip(ROLES, zip(*rounds, strict=True), strict=True):
                    what, stall = f"  {phase}: {role}", max(stalls)
                    target = f"under {STALL_SECONDS:g} s"
                    report.judge(what, f"{stall:.2f} s", target, stall < STALL_SECONDS)
