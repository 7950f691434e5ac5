"""The storage of one shard, set up as a broker does, with no network and no replicas."""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from streamcluster_broker.config.broker import BrokerConfig
from streamcluster_broker.config.topic import topic_config
from streamcluster_broker.config.topic_settings import check_topic_config
from streamcluster_broker.net.loop import LoopRuntime
from streamcluster_broker.process.lifetime import raise_open_file_limit
from streamcluster_broker.storage.chores import Done
from streamcluster_broker.storage.descriptors import FileSlice
from streamcluster_broker.storage.files import OsFileSystem
from streamcluster_broker.storage.log import Log
from streamcluster_broker.storage.manager import LogManager
from streamcluster_wire.batch import stamp_append_time, validate_produced
from streamcluster_wire.errors import BatchError, ErrorCode

T = TypeVar("T")

_TOPIC_ID = bytes(15) + b"\1"
_LEADER_EPOCH = 0


async def _outcome(begin: Callable[[Callable[[T | Exception], None]], None]) -> T:
    """Awaits one of the engine's calls, which report to a callback."""
    outcome: asyncio.Future[T | Exception] = asyncio.get_running_loop().create_future()
    begin(outcome.set_result)
    result = await asyncio.shield(outcome)
    if isinstance(result, Exception):
        raise result
    return result


class DiskShard:
    """Raises `ConfigError` for a topic setting that a broker would refuse."""

    def __init__(self, folder: Path, settings: Mapping[str, str]) -> None:
        broker = BrokerConfig()
        self._config = topic_config(broker, check_topic_config(settings))
        self._max_decompressed = broker.max_decompressed_bytes
        self._runtime = LoopRuntime()
        self._opening = asyncio.Lock()
        self.logs: dict[int, Log] = {}
        self.committed = asyncio.Event()
        own_folder = folder / f"shard-{os.getpid()}"
        own_folder.mkdir(exist_ok=True)  # now, or the first look at the free space would fail
        self._manager = LogManager(
            OsFileSystem(),
            self._runtime,
            own_folder,
            max_open_files=raise_open_file_limit() // 3,
            min_free_bytes=broker.log_dir_min_free_bytes,
            paced_writeback=broker.log_paced_writeback,
            on_failure=lambda log, error: None,  # the log then refuses every append with it
        )

    async def open(self, partitions: Iterable[int]) -> None:
        async with self._opening:
            for number in sorted(set(partitions) - set(self.logs)):
                self.logs[number] = await self._open_log(number)

    async def _open_log(self, number: int) -> Log:
        config = self._config.log
        return await _outcome(lambda done: self._manager.open(_TOPIC_ID, number, config, done))

    async def close(self) -> None:
        # A log that cannot be flushed has told its writers, and nobody will open it again.
        with suppress(OSError):
            await _outcome(self._manager.close)

    def append(self, log: Log, batch: memoryview) -> None:
        """Checks and stores a batch as a leader does. Raises `BatchError` or `OSError`."""
        config = self._config
        if len(batch) > config.max_message_bytes:
            raise BatchError(ErrorCode.MESSAGE_TOO_LARGE, "")
        info = validate_produced(batch, config.log.compact, self._max_decompressed)
        if info.producer_id >= 0 and log.producers.check(info) >= 0:
            return
        if config.log_append_time:
            info = stamp_append_time(batch, self._runtime.wall_ms())
        log.append(batch, info, _LEADER_EPOCH)

    def commit(self, log: Log, done: Done) -> None:
        """Calls back once all that was appended counts: next turn, or after the group commit."""
        end_offset = log.end_offset

        def committed(error: Exception | None = None) -> None:
            if error is None:
                log.high_watermark = max(log.high_watermark, end_offset)
                self.committed.set()
            done(error)

        if self._config.flush_each_write:
            log.sync(committed)
        else:
            self._runtime.call_soon(committed)

    async def read(self, log: Log, offset: int, max_bytes: int) -> bytes:
        """Whole batches, as a fetch would get them, or none if the disk had to be asked first."""
        found = log.read(offset, log.high_watermark, max_bytes)
        if found is None:
            warm: Callable[[Done], None] = partial(log.warm, offset, max_bytes)
            await _outcome(warm)
            return b""
        batches = found[0]
        if not isinstance(batches, FileSlice):
            return batches
        try:
            return batches.read()
        finally:
            batches.release()
