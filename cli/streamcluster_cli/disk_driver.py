"""The benchmark's `disk` driver: the broker's storage engine, called directly.

It lives here because the benchmark may not import the broker. Each worker process is one shard.
"""

import asyncio
import errno
import itertools
import time
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path

from streamcluster_bench.drivers.base import ClientError, Done, Driver, Fetched, Source
from streamcluster_bench.plan import Plan
from streamcluster_broker.config.setting import ConfigError
from streamcluster_cli.disk_shard import DiskShard
from streamcluster_client import Column, Partition
from streamcluster_client.building import Builder, Rows
from streamcluster_client.parsing import LARGEST_EXPANDED, Records, parse
from streamcluster_wire.compression import Compression
from streamcluster_wire.errors import BatchError, ErrorCode

_SEQUENCES = 1 << 31
_producer_ids = itertools.count()
# By folder, for as long as a producer or a consumer of this process uses it.
_shards: dict[Path, DiskShard] = {}
_users: Counter[Path] = Counter()


def _name(error: Exception) -> str:
    if isinstance(error, BatchError):
        return ErrorCode(error.code).name
    if isinstance(error, OSError) and error.errno in {errno.ENOSPC, errno.EDQUOT}:
        return "DISK_FULL"
    return f"DISK_ERROR ({getattr(error, 'strerror', None) or error})"


async def _briefly(event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(0.5):
            await event.wait()


class _Client:
    _shard: DiskShard

    def __init__(self, plan: Plan, partitions: list[int]) -> None:
        if plan.folder is None:
            raise ValueError("the disk driver needs a plan with a folder")
        self._plan = plan
        self._folder = Path(plan.folder)
        self._partitions = partitions
        self._is_user = False

    async def start(self) -> None:
        try:
            if self._folder not in _shards:
                _shards[self._folder] = DiskShard(self._folder, self._plan.topic_config)
            self._shard = _shards[self._folder]
            _users[self._folder] += 1
            self._is_user = True
            await self._shard.open(self._partitions)
        except ConfigError as error:
            raise ClientError(f"INVALID_CONFIG ({error})") from error
        except OSError as error:
            raise ClientError(_name(error)) from error

    async def stop(self) -> None:
        if self._is_user:
            self._is_user = False
            _users[self._folder] -= 1
            if not _users[self._folder]:
                del _users[self._folder]
                await _shards.pop(self._folder).close()


class _Producer(_Client):
    def __init__(self, plan: Plan, topic: str) -> None:
        super().__init__(plan, list(range(plan.partitions)))
        self._codec = Compression[plan.compression.upper()]
        self._id = next(_producer_ids)
        self._sequences: Counter[int] = Counter()

    def send(self, partition: int, keys: Column | None, values: Column, done: Done) -> None:
        rows = Rows(values, keys, time.time_ns() // 1_000_000)
        position = 0
        try:
            if (log := self._shard.logs.get(partition)) is None:
                raise BatchError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, "")
            while position < rows.count:
                builder = Builder(self._plan.batch_size, rows.size, self._codec)
                position = builder.add(rows, position, rows.count)
                sequence = self._sequences[partition] % _SEQUENCES
                sender = (self._id, 0, sequence) if self._plan.idempotent else (-1, -1, -1)
                batch = builder.seal(*sender)
                # The log stamps a batch in place.
                writable = memoryview(bytearray(batch)) if isinstance(batch, bytes) else batch
                self._shard.append(log, writable)
                self._sequences[partition] += builder.count
        except (BatchError, OSError) as error:
            asyncio.get_running_loop().call_soon(done, _name(error))
        else:
            self._shard.commit(log, lambda error: done(None if error is None else _name(error)))


class _Consumer(_Client):
    def __init__(self, plan: Plan, source: Source) -> None:
        if source.offsets is None:
            raise ValueError("the disk driver has no groups; give each consumer its partitions")
        super().__init__(plan, list(source.offsets))
        self._topic = source.topic
        self._offsets = dict(source.offsets)
        self._turns = deque(source.offsets)
        self._unread: Records | None = None
        self._is_reading = asyncio.Event()
        self._is_reading.set()

    def assignment(self) -> set[int]:
        return set(self._offsets)

    async def poll(self) -> list[Fetched]:
        await asyncio.sleep(0)  # a cached log never makes it wait, and the engine's chores must run
        if not self._is_reading.is_set():
            await _briefly(self._is_reading)
        elif not self._unread and (number := self._next_behind()) is not None:
            await self._read(number)
        elif not self._unread:
            self._shard.committed.clear()
            await _briefly(self._shard.committed)
        if not (self._unread and self._is_reading.is_set()):
            return []
        count = self._plan.poll_records or len(self._unread)
        records, self._unread = self._unread[:count], self._unread[count:]
        return [Fetched(records.partition, records.offsets, records.values)]

    def _next_behind(self) -> int | None:
        for _ in range(len(self._turns)):
            self._turns.rotate(-1)
            number = self._turns[0]
            log = self._shard.logs[number]
            # What retention has removed is skipped, and so counts as lost.
            self._offsets[number] = max(self._offsets[number], log.start_offset)
            if self._offsets[number] < log.high_watermark:
                return number
        return None

    async def _read(self, number: int) -> None:
        log, offset = self._shard.logs[number], self._offsets[number]
        try:
            if data := await self._shard.read(log, offset, self._plan.partition_fetch_size):
                self._unread, self._offsets[number], _ = parse(
                    Partition(self._topic, number), memoryview(data), offset, LARGEST_EXPANDED
                )
        except (BatchError, OSError) as error:
            raise ClientError(_name(error)) from error

    def pause(self) -> None:
        self._is_reading.clear()

    def resume(self) -> None:
        self._is_reading.set()


class _Disk:
    lingers = False
    producer = _Producer
    consumer = _Consumer

    @property
    def versions(self) -> dict[str, str]:
        return {}

    def unused(self, plan: Plan) -> list[str]:
        return ["acks", "inFlight", "commitInterval", "fetchMinSize", "fetchWait"]


DRIVER: Driver = _Disk()
