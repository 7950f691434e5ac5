"""A backlog, and a consumer in a process of its own that reads it again and again."""

import asyncio
import multiprocessing
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_longlong
from pathlib import Path

import numpy as np

from streamcluster_client import Consumer, Producer
from tools.scale.brokers import Brokers
from tools.scale.client import TOPIC
from tools.studies.errors import StudyError
from tools.studies.rig import RECORD_BYTES, address

_RECORDS_PER_SEND = 4096
_PARTITIONS = 4


class Backlog:
    """Made first on its broker, so that the segments which exist afterwards are its own."""

    def __init__(self, brokers: Brokers, size: int) -> None:
        self._bootstrap = address(brokers)
        sends = max(size // (_RECORDS_PER_SEND * RECORD_BYTES), 1)
        self.records = sends * _RECORDS_PER_SEND
        asyncio.run(self._write(brokers, sends))
        self._segments: list[Path] = list(brokers.data_folder(0).rglob("*.log"))

    async def _write(self, brokers: Brokers, sends: int) -> None:
        with await brokers.connect(0) as client:
            await client.create_topic(_PARTITIONS, 1)
        values = np.frombuffer(os.urandom(_RECORDS_PER_SEND * RECORD_BYTES), np.uint8)
        async with Producer(self._bootstrap, batch_size=128 << 10) as producer:
            rows = values.reshape(-1, RECORD_BYTES)
            for delivery in [await producer.send(TOPIC, rows) for _ in range(sends)]:
                await delivery

    def evict(self) -> None:
        for path in self._segments:
            with path.open("rb") as file:
                os.fdatasync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    @contextmanager
    def being_read(self, bytes_per_second: float) -> Iterator[c_longlong]:
        """Gives the count of bytes read so far. Every pass finds the backlog cold."""
        context = multiprocessing.get_context("fork")
        count = context.RawValue(c_longlong)
        reader = context.Process(target=lambda: asyncio.run(self._read(bytes_per_second, count)))
        reader.start()
        try:
            yield count
            if not reader.is_alive():
                raise StudyError("the backlog's consumer failed")
        finally:
            reader.kill()
            reader.join()

    async def _read(self, bytes_per_second: float, count: c_longlong) -> None:
        # A real consumer has its own machine, so this one takes only the CPU that is left over.
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        began = time.monotonic()
        while True:
            end = count.value + self.records * RECORD_BYTES
            async with Consumer(self._bootstrap, [TOPIC]) as consumer:
                while count.value < end:
                    count.value += sum(map(len, await consumer.poll())) * RECORD_BYTES
                    await asyncio.sleep(began + count.value / bytes_per_second - time.monotonic())
            self.evict()
