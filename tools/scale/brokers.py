"""Broker processes with one shard each, in a folder that is removed after."""

import asyncio
import os
import signal
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil
from msgspec.structs import replace

from streamcluster_broker.config.file import dump_settings
from streamcluster_broker.settings import ConfigValue
from streamcluster_cli.local.folder import ClusterFolder, Shape
from streamcluster_cli.local.ports import LOOPBACK, reserved_ports
from streamcluster_cli.local.process import BrokerProcess, http_get
from tools.scale.client import GONE, Client
from tools.scale.report import ScaleError

T = TypeVar("T")

PATIENCE_SECONDS = 90


class Brokers:
    def __init__(self, folder: ClusterFolder) -> None:
        self._folder = folder
        self._settings = folder.load()
        self._running: dict[int, BrokerProcess] = {}
        self.ids = range(len(self._settings))

    def start(self, broker: int) -> None:
        files = self._folder.settings_file(broker), self._folder.log_file(broker)
        self._running[broker] = BrokerProcess(*files)

    def kill(self, broker: int) -> None:
        if process := self._running.pop(broker, None):
            process.kill_all_shards()

    async def stop(self, broker: int) -> None:
        running = self._running.pop(broker)
        running.process.terminate()
        if await asyncio.to_thread(running.process.wait):
            raise ScaleError(f"broker {broker} did not stop cleanly: {running.why_it_ended()}")

    def port(self, broker: int) -> int:
        return self._settings[broker].port

    def freeze(self, broker: int) -> None:
        os.kill(self.process(broker).pid, signal.SIGSTOP)

    def process(self, broker: int) -> psutil.Process:
        return psutil.Process(self._running[broker].process.pid)

    def data_folder(self, broker: int) -> Path:
        return self._folder.path / self._settings[broker].data_dir

    async def connect(self, broker: int) -> Client:
        return await Client.connect(self._settings[broker].port)

    async def until(
        self, attempt: Callable[[], Awaitable[T | None]], what: str, pause: float = 0.2
    ) -> T:
        """The first true value of `attempt`."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            for broker, process in self._running.items():
                if not process.running:
                    raise ScaleError(f"broker {broker} ended: {process.why_it_ended()}")
            with suppress(*GONE):
                if value := await attempt():
                    return value
            await asyncio.sleep(pause)
        raise ScaleError(f"waited {PATIENCE_SECONDS} s for {what}")

    async def until_ready(self, pause: float = 0.2) -> None:
        def are_ready() -> bool:
            return all(http_get(s.metrics_port, "/readyz")[0] == 200 for s in self._settings)

        await self.until(lambda: asyncio.to_thread(are_ready), "every broker to be ready", pause)


@contextmanager
def started_brokers(
    count: int,
    parent: Path | None,
    advertised_host: str = LOOPBACK,
    config: Mapping[str, ConfigValue] | None = None,
) -> Iterator[Brokers]:
    shape = Shape(brokers=count, config=dict(config or {}))
    with (
        tempfile.TemporaryDirectory(prefix="streamcluster-scale-", dir=parent) as path,
        reserved_ports(shape.port_count) as first_port,
    ):
        folder = ClusterFolder(Path(path))
        folder.create(shape, first_port)
        for settings in folder.load():
            text = dump_settings(replace(settings, advertised_host=advertised_host))
            folder.settings_file(settings.broker_id).write_text(text)
        brokers = Brokers(folder)
        try:
            for broker in brokers.ids:
                brokers.start(broker)
            yield brokers
        finally:
            for broker in brokers.ids:
                brokers.kill(broker)
