"""A disk in memory that knows which of its bytes and names a power cut would take."""

import errno
import itertools
import os
import random


class File:
    __slots__ = ("data", "durable")

    def __init__(self) -> None:
        self.data = bytearray()
        self.durable = b""

    def lose_power(self, chance: random.Random, worst: bool) -> None:
        kept = len(self.durable)
        if worst or chance.random() < 0.5 or not self.data.startswith(self.durable):
            self.data = bytearray(self.durable)
        else:
            del self.data[chance.randint(kept, len(self.data)) :]
            if chance.random() < 0.3:  # pages reach the disk in any order
                hole = slice(start := chance.randint(kept, len(self.data)), start + 40)
                self.data[hole] = bytes(len(self.data[hole]))
        self.durable = bytes(self.data)


class Folder:
    def __init__(self) -> None:
        self.entries: dict[str, File | Folder] = {}
        self.durable: dict[str, File | Folder] = {}

    def lose_power(self, chance: random.Random, worst: bool) -> None:
        if not worst and chance.random() < 0.5:
            self.durable = self.entries
        self.entries = dict(self.durable)
        for entry in self.entries.values():
            entry.lose_power(chance, worst)


def _error(code: int) -> OSError:
    return OSError(code, os.strerror(code))


class Disk:
    """Implements `FileSystem`, and `BrokerDisk` for the folder's small files."""

    def __init__(self, chance: random.Random) -> None:
        self._chance = chance
        self._root = Folder()
        self._open: dict[int, File] = {}
        self._descriptors = itertools.count(3)
        self._metadata: bytes | None = None
        self.disk_id = chance.randbytes(4).hex()
        self.clean_incarnation: int | None = None
        # Folders that were tampered with, and have not yet been seen whole again.
        self.damaged: set[str] = set()
        self.is_full = False
        self.is_cold = False
        self.fails_next_flush = False
        self.make_folder("logs")
        self.sync_folder("")

    def lose_power(self, worst: bool) -> None:
        self._root.lose_power(self._chance, worst)

    def damage(self, path: str, position: int, *, cut: bool) -> None:
        """Cut the file at this position, or flip a bit there."""
        file = self.find(path)
        if cut:
            del file.data[position:]
        else:
            file.data[position] ^= 1 << self._chance.randrange(8)
        file.durable = bytes(file.data[: len(file.durable)])
        self.damaged.add(path.rpartition("/")[0])

    def find(self, path: str):
        entry = self._root
        try:
            for name in filter(None, path.split("/")):
                entry = entry.entries[name]
        except KeyError:
            raise _error(errno.ENOENT) from None
        return entry

    def _place(self, path: str) -> tuple[dict, str]:
        folder, _, name = path.rpartition("/")
        return self.find(folder).entries, name

    def mark_clean(self, incarnation: int) -> None:
        self.clean_incarnation = incarnation

    def load_metadata(self) -> bytes | None:
        return self._metadata

    def save_metadata(self, value: bytes) -> None:
        self._metadata = value

    def open(self, path: str, create: bool = False) -> int:
        if create:
            entries, name = self._place(path)
            entries.setdefault(name, File())
        self._open[fd := next(self._descriptors)] = self.find(path)
        return fd

    def close(self, fd: int) -> None:
        del self._open[fd]

    def pwrite(self, fd: int, data, position: int) -> int:
        content = self._open[fd].data
        if self.is_full and position + len(data) > len(content):
            raise _error(errno.ENOSPC)
        content.extend(bytes(max(position - len(content), 0)))
        content[position : position + len(data)] = data
        return len(data)

    def pread(self, fd: int, length: int, position: int) -> bytes:
        return bytes(self._open[fd].data[position : position + length])

    def pread_cached(self, fd: int, length: int, position: int) -> bytes | None:
        return None if self.is_cold else self.pread(fd, length, position)

    def is_cached(self, fd: int, start: int, end: int) -> bool | None:
        return None if self.is_cold else bool(self.pread(fd, 1, end - 1))

    def holes(self, fd: int, start: int, end: int) -> list[tuple[int, int]] | None:
        return None

    def fetched_bytes(self) -> int:
        return 0

    def read_direct(self, path: str, length: int, position: int) -> bytes:
        return bytes(self.find(path).data[position : position + length])

    def expect_sequential(self, fd: int) -> None:
        assert fd in self._open

    def start_writeback(self, fd: int, position: int, length: int) -> None:
        assert fd in self._open

    def drop_cache(self, fd: int, position: int) -> None:
        assert fd in self._open

    def await_writeback(self, fd: int) -> None:
        assert fd in self._open

    def sync(self, fd: int) -> None:
        file = self._open[fd]
        if self.fails_next_flush:
            self.fails_next_flush = False
            raise _error(errno.EIO)
        file.durable = bytes(file.data)

    def truncate(self, fd: int, size: int) -> None:
        del self._open[fd].data[size:]

    def size(self, path: str) -> int:
        return len(self.find(path).data)

    def space(self, _path: str) -> tuple[int, int]:
        total = 1 << 40
        return 0 if self.is_full else total, total

    def rename(self, source: str, target: str) -> None:
        entry = self.find(source)
        self.remove(source)
        entries, name = self._place(target)
        entries[name] = entry

    def remove(self, path: str) -> None:
        entries, name = self._place(path)
        if entries.pop(name, None) is None:
            raise _error(errno.ENOENT)

    remove_folder = remove

    def make_folder(self, path: str) -> None:
        entries, name = self._place(path)
        if self.is_full and name not in entries:
            raise _error(errno.ENOSPC)
        entries.setdefault(name, Folder())

    def list_folder(self, path: str) -> list[str]:
        return sorted(self.find(path).entries)

    def sync_folder(self, path: str) -> None:
        folder = self.find(path)
        folder.durable = dict(folder.entries)
