"""The running Java helper: an order goes in for each load, and a report comes out."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.peers import build
from streamcluster_bench.peers.catalog import Peer

_SHARED_MEMORY = "/dev/shm"
_LONGEST_REPORT = 1 << 28
# The collector has no threads of its own, and the heap takes no page faults under load.
_JVM_FLAGS = ("-XX:+UseSerialGC", "-Xms384m", "-Xmn128m", "-XX:+AlwaysPreTouch", "-XX:-UsePerfData")


class Order(msgspec.Struct, frozen=True):
    """Times are in nanoseconds."""

    rate: int
    burst: int
    warmup: int
    round: int
    rounds: int
    interval: int
    overtime: int
    allowed_lag: int
    drain_timeout: int
    most_messages: int
    size: int
    payload: str
    random_share: float
    echo: bool
    flush: bool


class Timed(msgspec.Struct):
    """In microseconds."""

    encoded: str
    sum: int
    max: int


class Timings(msgspec.Struct):
    rounds: list[Timed]
    """Of the messages that were due in each."""
    intervals: list[Timed]
    """Of those that arrived in each."""
    arrivals: list[int]
    """In each round."""
    arrived_earlier: int


class Report(msgspec.Struct):
    sent: int
    received: int
    duplicated: int
    reordered: int
    caught_up: bool
    cpu_nanos: int
    produced: Timings
    consumed: Timings


class Helper:
    def __init__(self, process: asyncio.subprocess.Process, log: Path) -> None:
        self._process, self._log = process, log

    async def run(self, order: Order) -> Report:
        process = self._process
        assert process.stdin
        assert process.stdout
        words = (f"{name}={value}" for name, value in msgspec.structs.asdict(order).items())
        if not process.stdin.is_closing():
            process.stdin.write(f"{' '.join(words)}\n".encode())
        # The JVM prints its own warnings, and its crashes, on standard output.
        printed = []
        async for line in process.stdout:
            if line.startswith(b"{"):
                return msgspec.json.decode(line, type=Report)
            printed.append(line.decode(errors="replace").strip("# \n"))
        code = await process.wait()
        logged = self._log.read_text(errors="replace").strip().splitlines()
        cause = " ".join([*logged[-1:], *printed])[:500] or "it printed nothing"
        raise BenchmarkError(f"the Java helper ended with status {code}: {cause}")


@asynccontextmanager
async def started(peer: Peer, jars: Path, folder: Path) -> AsyncIterator[Helper]:
    """Its classes, log and data go into `folder`, which the caller removes."""
    classes, log = folder / "classes", folder / "helper.log"
    await build.compile_helper(peer, jars, classes)
    in_memory = _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else folder
    with (
        tempfile.TemporaryDirectory(prefix=folder.name, dir=in_memory) as memory,
        log.open("wb") as errors,
    ):
        process = await asyncio.create_subprocess_exec(
            build.jdk_program("java"),
            *_JVM_FLAGS,
            *peer.flags,
            *("-cp", f"{classes}{os.pathsep}{jars / '*'}"),
            *("Helper", peer.sources[-1].stem, folder, memory),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=errors,
            cwd=folder,
            limit=_LONGEST_REPORT,
            start_new_session=True,  # Ctrl-C is the benchmark's to handle
        )
        try:
            yield Helper(process, log)
        finally:
            await build.end(process)
