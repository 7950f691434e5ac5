"""The two clusters under comparison, each three brokers by default, on loopback."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
import yaml

from tools.compare import machine
from tools.compare.errors import CompareError
from tools.kafka import VERSION, KafkaCluster

BROKERS = 3
OURS, KAFKA = "streamcluster", "kafka"
TITLES = {OURS: "StreamCluster", KAFKA: f"Apache Kafka {VERSION}"}
_SHARED_CONFIG = {"group.initial.rebalance.delay.ms": 0, "auto.create.topics.enable": "false"}
# Kafka keeps a deleted topic's files for a minute, and would remove them in the next round.
_KAFKA_CONFIG = {"log.segment.delete.delay.ms": 500, "log.initial.task.delay.ms": 1000}


@dataclass(frozen=True)
class Side:
    name: str
    bootstrap: str
    directory: Path
    pids: list[int]
    logs: list[Path]
    shrink_in_log: re.Pattern[str]
    is_jvm: bool
    launched_at: float
    """When the first process was started, on the monotonic clock."""

    def send_signal(self, broker: int, which: signal.Signals) -> None:
        for process in machine.family(self.pids[broker]):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(which)

    def cpu_seconds(self) -> float:
        return sum(machine.cpu_seconds(broker) for broker in self._brokers())

    def compiler_seconds(self) -> float:
        return sum(map(machine.compiler_seconds, self.pids))

    def largest_broker_bytes(self) -> int:
        return max(sum(each.memory_info().rss for each in broker) for broker in self._brokers())

    def disk_bytes(self) -> int:
        total = 0
        for folder, _, names in os.walk(self.directory):
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    total += Path(folder, name).stat().st_blocks * 512
        return total

    def logged_shrinks(self) -> int:
        texts = (log.read_text(errors="replace") for log in self.logs)
        return sum(len(self.shrink_in_log.findall(text)) for text in texts)

    def _brokers(self) -> list[list[psutil.Process]]:
        brokers = [machine.family(pid) for pid in self.pids]
        for (process, *_), log in zip(brokers, self.logs, strict=True):
            if process.status() == psutil.STATUS_ZOMBIE:
                ending = log.read_text(errors="replace")[-3000:]
                raise CompareError(f"a broker of {self.name} has exited. Its log ends:\n{ending}")
        return brokers


@contextlib.contextmanager
def apache_kafka(
    directory: Path,
    brokers: int = BROKERS,
    more_config: dict[str, object] | None = None,
    *,
    wait: bool = True,
) -> Iterator[Side]:
    config = {**_SHARED_CONFIG, **_KAFKA_CONFIG, **(more_config or {})}
    with KafkaCluster(directory, nodes=brokers, config=config, wait=wait) as cluster:
        logs = [cluster.log_path(node) for node in range(brokers)]
        shrink = re.compile("Shrinking ISR")
        yield Side(
            KAFKA,
            cluster.bootstrap,
            directory,
            cluster.pids,
            logs,
            shrink,
            True,
            cluster.launched_at,
        )


@contextlib.contextmanager
def streamcluster(directory: Path, more_spec: dict[str, object] | None = None) -> Iterator[Side]:
    program = str(Path(sys.executable).with_name("streamcluster"))
    manifest = directory.with_suffix(".yaml")
    spec = {"brokers": BROKERS, "config": _SHARED_CONFIG, **(more_spec or {})}
    kind = {"apiVersion": "streamcluster.io/v1alpha1", "kind": "StreamCluster"}
    manifest.write_text(yaml.safe_dump({**kind, "metadata": {"name": "compare"}, "spec": spec}))
    init = [program, "local", "init", str(directory), "-f", str(manifest), "--port", "0"]
    if (done := subprocess.run(init, capture_output=True, text=True)).returncode:
        raise CompareError(f"streamcluster local init failed: {done.stdout}{done.stderr}")

    logs = [config.with_suffix(".log") for config in sorted(directory.glob("broker-*.yaml"))]
    with contextlib.ExitStack() as running:
        pids = []
        launched_at = time.monotonic()
        for log in logs:
            command = [program, "broker", "--config", str(log.with_suffix(".yaml"))]
            pids.append(running.enter_context(_process_group(command, log)))
        bootstrap = (directory / "bootstrap").read_text().strip()
        shrink = re.compile("followers lag")
        yield Side(OURS, bootstrap, directory, pids, logs, shrink, False, launched_at)


@contextlib.contextmanager
def _process_group(command: list[str], log: Path) -> Iterator[int]:
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, process_group=0)
    try:
        yield process.pid
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


STARTERS: dict[str, Callable[[Path], contextlib.AbstractContextManager[Side]]] = {
    OURS: streamcluster,
    KAFKA: apache_kafka,
}
