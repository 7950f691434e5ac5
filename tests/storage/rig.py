"""A log manager on a fake clock, with helpers that wait for its callbacks."""

from pathlib import Path

from streamcluster_broker.storage.config import LogConfig
from streamcluster_broker.storage.descriptors import FileSlice
from streamcluster_broker.storage.log import Log
from streamcluster_broker.storage.manager import LogManager
from streamcluster_wire.batch import BatchInfo, check_crc, read_header, stamp
from streamcluster_wire.records import build_batch, read_records
from tests.harness.fake_runtime import FakeRuntime

TOPIC = bytes(range(16))
NOW_MS = FakeRuntime().wall_ms()
EVERYTHING = 1 << 62


def batch(count=1, size=100, ms=NOW_MS, key=b"key", **options) -> bytearray:
    return build_batch([(key, b"v" * size)] * count, ms, **options)


def stamped(data: bytearray, offset: int, epoch: int = 0) -> bytes:
    stamp(memoryview(data), offset, epoch)
    return bytes(data)


def append(log: Log, data: bytearray, epoch: int = 0) -> bytes:
    """Returns the batch as stored."""
    log.append(memoryview(data), read_header(data), epoch)
    return bytes(data)


def headers(data: bytes) -> list[BatchInfo]:
    found, position = [], 0
    while position < len(data):
        found.append(check_crc(data, position))
        position += found[-1].size
    return found


def files_of(log: Log, suffix: str = ".log") -> list[Path]:
    return sorted(Path(log.folder).glob(f"*{suffix}"))


def fill(log: Log, count: int = 100) -> list[bytes]:
    return [append(log, batch(size=5000), epoch=n // 30) for n in range(count)]


def flip(path: Path, position: int, bit: int = 0) -> None:
    data = bytearray(path.read_bytes())
    data[position] ^= 1 << bit
    with path.open("r+b") as file:
        file.write(data)


def flip_last_byte(path: Path) -> None:
    flip(path, -1)


def halve(path: Path) -> None:
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


class Rig:
    def __init__(self, path: Path, disk, **options) -> None:
        self.path = path
        self.disk = disk
        self.options = {"max_open_files": 8, **options}
        self.runtime = FakeRuntime()
        self.start()

    def start(self) -> None:
        """A new process: whatever the last one had queued is gone."""
        self.runtime = FakeRuntime(wall_ms=self.runtime.wall_ms())
        self.failures = []
        self.manager = LogManager(
            self.disk,
            self.runtime,
            str(self.path),
            on_failure=lambda log, error: self.failures.append((log, error)),
            **self.options,
        )

    def outcome(self, method, *arguments):
        results = []
        method(*arguments, results.append)
        assert not results, "called back before it returned"
        self.runtime.run_ready()
        [result] = results
        return result

    def call(self, method, *arguments):
        result = self.outcome(method, *arguments)
        if isinstance(result, Exception):
            raise result
        return result

    def open(self, partition: int = 0, **config) -> Log:
        return self.call(self.manager.open, TOPIC, partition, LogConfig(**config))

    def stop(self) -> None:
        self.call(self.manager.close)
        self.start()

    def kill(self) -> None:
        self.disk.kill_process()
        self.start()

    def cut_power(self, seed: int = 0) -> None:
        self.disk.cut_power(seed)
        self.start()

    def read(self, log: Log, offset: int, limit=EVERYTHING, max_bytes=1 << 20) -> tuple[bytes, int]:
        found = log.read(offset, limit, max_bytes)
        if found is None:
            self.call(log.warm, offset, max_bytes)
            found = log.read(offset, limit, max_bytes)
        data, after = found
        if isinstance(data, FileSlice):
            piece, data = data, data.read()
            piece.release()
        return data, after

    def read_all(self, log: Log) -> bytes:
        pieces, offset = [], log.start_offset
        while offset < log.end_offset:
            data, offset = self.read(log, offset)
            assert data
            pieces.append(data)
        return b"".join(pieces)

    def records(self, log: Log) -> list[tuple[int, bytes | None, bytes | None]]:
        return [(each.offset, each.key, each.value) for each in read_records(self.read_all(log))]
