"""One broker with one shard, and the benchmark that loads it."""

import asyncio
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from streamcluster_bench.result import Latency, Result, Verdict
from streamcluster_broker.settings import ConfigValue
from streamcluster_cli.local.ports import LOOPBACK
from tools.compare import bench
from tools.compare.machine import flush
from tools.scale.brokers import Brokers, started_brokers
from tools.studies.errors import StudyError

MB = 10**6
RECORD_BYTES = 1024
# Beyond a study's own data, since a broker stops writing before the disk is full.
_SPARE_BYTES = 2 << 30


def need_disk(folder: Path, size: float) -> None:
    if shutil.disk_usage(folder).free < (needed := size + _SPARE_BYTES):
        raise StudyError(f"this needs {needed / 1e9:.0f} GB of free disk; see --folder")


@contextmanager
def one_broker(folder: Path, config: Mapping[str, ConfigValue] | None = None) -> Iterator[Brokers]:
    flush()
    settings = {"group.initial.rebalance.delay.ms": 0, **(config or {})}
    with started_brokers(1, folder, config=settings) as brokers:
        asyncio.run(brokers.until_ready(pause=0.05))
        yield brokers


def address(brokers: Brokers) -> str:
    return f"{LOOPBACK}:{brokers.port(0)}"


def load(brokers: Brokers, folder: Path, **fields: object) -> Result:
    """A missed rate is a finding, and shows in the latencies. A lost record is an error."""
    common = {"driver": "columnar", "replicationFactor": 1, "recordSize": RECORD_BYTES}
    bootstrap = f"--bootstrap={address(brokers)}"
    return whole(bench.run("quick", common | fields, folder / "result.json", bootstrap))


def whole(result: Result) -> Result:
    if result.verdict not in (Verdict.SUSTAINED, Verdict.RATE_MISSED) or result.records.failed:
        raise StudyError(f"{result.verdict}: {result.reason}")
    return result


def timed(latency: Latency | None) -> Latency:
    if latency is None:
        raise StudyError("no record was timed")
    return latency


@contextmanager
def sampling(measure: Callable[[], int], seconds: float) -> Iterator[list[int]]:
    samples = [measure()]
    ended = threading.Event()

    def sample() -> None:
        while not ended.wait(seconds):
            samples.append(measure())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        ended.set()
        thread.join()
