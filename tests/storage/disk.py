"""The real disk, with a record of what a power cut would leave of it and faults to order."""

import errno
import os
import random
import shutil
from collections import Counter
from pathlib import Path

from streamcluster_broker.storage.files import Bytes, OsFileSystem


class Crash(BaseException):
    """The process died. No handler may catch this."""


class _Content:
    def __init__(self, data: bytes = b"") -> None:
        self.written = bytearray(data)
        self.durable = data

    def after_power_cut(self, chance: random.Random) -> bytes:
        if not self.written.startswith(self.durable):
            return chance.choice([self.durable, bytes(self.written)])
        kept = len(self.durable)
        data = self.written[
            : chance.choice([len(self.written), chance.randint(kept, len(self.written))])
        ]
        if chance.random() < 0.3:  # pages reach the disk in any order
            start = chance.randint(kept, len(data))
            data[start : start + 512] = bytes(len(data[start : start + 512]))
        return bytes(data)


class FaultyDisk(OsFileSystem):
    """Flushes are only noted, which keeps tests quick. Names in a folder turn durable in order."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: Counter[str] = Counter()
        self.bytes_read = 0
        self.most_open = 0
        self.cold = self.knows_cache = self.reads_fetch = False
        # The ranges of every file that are not in memory, if the system would name them.
        self.evicted: list[tuple[int, int]] | None = None
        self.free_bytes: int | None = None
        # What `space` reports, less what is written from then on.
        self.reported_free = self.reported_total = 1 << 40
        self.polls = 0
        self.direct_bytes = 0
        self.bad_sector: int | None = None
        self.sync_error: OSError | None = None
        self.changes_until_crash: int | None = None
        self.open_files: dict[int, _Content] = {}
        # For each folder, its entries after each change since it was last flushed.
        self._listings: dict[Path, list[dict[str, _Content]]] = {}
        self._new_folders: list[Path] = []

    def _change(self, call: str) -> None:
        if self.changes_until_crash == 0:
            raise Crash
        if self.changes_until_crash is not None:
            self.changes_until_crash -= 1
        self.calls[call] += 1

    def _history(self, folder: Path) -> list[dict[str, _Content]]:
        if folder not in self._listings:
            files = [path for path in folder.iterdir() if path.is_file()]
            self._listings[folder] = [{path.name: _Content(path.read_bytes()) for path in files}]
        return self._listings[folder]

    def _next_listing(self, folder: Path) -> dict[str, _Content]:
        history = self._history(folder)
        history.append(dict(history[-1]))
        return history[-1]

    def open(self, path: str, create: bool = False) -> int:
        folder, name = Path(path).parent, Path(path).name
        if create and name not in self._history(folder)[-1]:
            self._change("create")
            self._next_listing(folder)[name] = _Content()
        fd = super().open(path, create)
        self.open_files[fd] = self._history(folder)[-1][name]
        self.most_open = max(self.most_open, len(self.open_files))
        return fd

    def close(self, fd: int) -> None:
        del self.open_files[fd]
        super().close(fd)

    def pwrite(self, fd: int, data: Bytes, position: int) -> int:
        self._change("pwrite")
        written = self.open_files[fd].written
        if self.free_bytes is not None:
            data = data[: max(len(written) - position, 0) + self.free_bytes]
            if not data:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            self.free_bytes -= max(position + len(data) - len(written), 0)
        self.reported_free -= max(position + len(data) - len(written), 0)
        written.extend(bytes(max(position - len(written), 0)))
        written[position : position + len(data)] = data
        return os.pwrite(fd, data, position)

    def pread(self, fd: int, length: int, position: int) -> bytes:
        assert fd in self.open_files
        self.calls["pread"] += 1
        if self.bad_sector is not None and position <= self.bad_sector < position + length:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        data = os.pread(fd, length, position)
        self.bytes_read += len(data)
        return data

    def pread_cached(self, fd: int, length: int, position: int) -> bytes | None:
        if self.holes(fd, position, position + length):
            return None
        data = b"" if self.cold else self.pread(fd, length, position)
        return data if len(data) == length and not self.cold else None

    def is_cached(self, fd: int, start: int, end: int) -> bool | None:
        if self.cold:
            return False if self.knows_cache else None
        return not self.holes(fd, start, end) and self.pread_cached(fd, 1, end - 1) is not None

    def holes(self, fd: int, start: int, end: int) -> list[tuple[int, int]] | None:
        if self.evicted is None:
            return None
        cut = [(max(low, start), min(high, end)) for low, high in self.evicted]
        return [(low, high) for low, high in cut if low < high]

    def fetched_bytes(self) -> int:
        return self.bytes_read if self.reads_fetch else 0

    def read_direct(self, path: str, length: int, position: int) -> bytes:
        data = super().read_direct(path, length, position)
        self.direct_bytes += len(data)
        return data

    def space(self, path: str) -> tuple[int, int]:
        self.polls += 1
        return self.reported_free, self.reported_total

    def start_writeback(self, fd: int, position: int, length: int) -> None:
        assert fd in self.open_files
        self.calls["writeback"] += 1

    def await_writeback(self, fd: int) -> None:
        assert fd in self.open_files

    def sync(self, fd: int) -> None:
        self._change("sync")
        error, self.sync_error = self.sync_error, None  # the kernel too reports it only once
        if error is not None:
            raise error
        self.open_files[fd].durable = bytes(self.open_files[fd].written)

    def truncate(self, fd: int, size: int) -> None:
        self._change("truncate")
        del self.open_files[fd].written[size:]
        super().truncate(fd, size)

    def rename(self, source: str, target: str) -> None:
        self._change("rename")
        if Path(source).is_file():
            listing = self._next_listing(Path(source).parent)
            listing[Path(target).name] = listing.pop(Path(source).name)
        else:
            self._listings.pop(Path(source), None)
        super().rename(source, target)

    def remove(self, path: str) -> None:
        self._change("remove")
        if Path(path).exists():
            content = self._next_listing(Path(path).parent).pop(Path(path).name)
            if self.free_bytes is not None:
                self.free_bytes += len(content.written)
        super().remove(path)

    def make_folder(self, path: str) -> None:
        if not Path(path).exists():
            self._new_folders.append(Path(path))
        super().make_folder(path)

    def remove_folder(self, path: str) -> None:
        self._listings.pop(Path(path), None)
        super().remove_folder(path)

    def sync_folder(self, path: str) -> None:
        self._change("sync_folder")
        del self._history(Path(path))[:-1]
        self._new_folders = [each for each in self._new_folders if each.parent != Path(path)]

    def kill_process(self) -> None:
        self.changes_until_crash = None
        for fd in list(self.open_files):
            self.close(fd)

    def cut_power(self, seed: int) -> None:
        self.kill_process()
        chance = random.Random(seed)
        for folder, history in self._listings.items():
            for path in [path for path in folder.iterdir() if path.is_file()]:
                path.unlink()
            for name, content in chance.choice([history[0], chance.choice(history)]).items():
                (folder / name).write_bytes(content.after_power_cut(chance))
        for folder in self._new_folders:
            if chance.random() < 0.5:
                shutil.rmtree(folder)
        self.forget()

    def forget(self) -> None:
        """Take the files as they now are for durable, as after a test has edited them."""
        self._listings.clear()
        self._new_folders.clear()
