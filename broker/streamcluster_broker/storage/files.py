"""Everything that storage asks of a disk, and the real disk behind it."""

import ctypes
import errno
import fcntl
import mmap
import os
import resource
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from streamcluster_broker.storage.page_cache import PageCounter

Bytes = bytes | bytearray | memoryview

_LARGEST_PAGE = 32 << 20
_WAIT_BEFORE, _WRITE = 1, 2  # flags of sync_file_range
_DIRECT_ALIGNMENT = 4096
_SECTOR_BYTES = 512
_PROBE_STEP = 128 * 1024
_ONE_BYTE = (bytearray(1),)

# How a bad sector, and a file system's own checksum, fail a read.
UNREADABLE = (errno.EIO, errno.EBADMSG)


class LogDamagedError(OSError):
    """Data that was flushed is missing or unreadable."""


class FileSystem(Protocol):
    """Calls fail with OSError. Data is durable after `sync`, and a name after `sync_folder`."""

    def open(self, path: str, create: bool = False) -> int: ...

    def close(self, fd: int) -> None: ...

    def pwrite(self, fd: int, data: Bytes, position: int, /) -> int: ...

    def pread(self, fd: int, length: int, position: int, /) -> bytes: ...

    def pread_cached(self, fd: int, length: int, position: int) -> bytes | None:
        """All `length` bytes, or None unless they can be had without waiting for the disk."""

    def is_cached(self, fd: int, start: int, end: int) -> bool | None:
        """Whether these bytes, or a sample of them, are in memory. None if it cannot be told."""

    def holes(self, fd: int, start: int, end: int) -> list[tuple[int, int]] | None:
        """Ranges that cover what is not in memory.

        None if the system does not say. Then the two calls above may start its read-ahead.
        """

    def fetched_bytes(self) -> int:
        """How much the disk has been asked for by this thread's reads, with their read-ahead."""

    def read_direct(self, path: str, length: int, position: int) -> bytes:
        """Read the disk itself, past the page cache, where the file system allows that."""

    def expect_sequential(self, fd: int) -> None:
        """Have the system read further ahead of this descriptor."""

    def drop_cache(self, fd: int, position: int) -> None:
        """Make reads from `position` on come from the disk."""

    def start_writeback(self, fd: int, position: int, length: int) -> None:
        """A length of 0 means to the end of the file."""

    def await_writeback(self, fd: int) -> None: ...

    def sync(self, fd: int) -> None: ...

    def truncate(self, fd: int, size: int) -> None: ...

    def size(self, path: str) -> int: ...

    def space(self, path: str) -> tuple[int, int]:
        """The free and total bytes of the file system that holds `path`."""

    def rename(self, source: str, target: str) -> None: ...

    def remove(self, path: str) -> None: ...

    def make_folder(self, path: str) -> None:
        """Parents too; the folder may exist."""

    def list_folder(self, path: str) -> list[str]: ...

    def sync_folder(self, path: str) -> None: ...

    def remove_folder(self, path: str) -> None: ...

    def lock(self, path: str) -> int:
        """An inheritable descriptor with an exclusive lock; BlockingIOError if it is taken."""


def _find_sync_file_range() -> Callable[[int, int, int, int], int] | None:
    call = getattr(ctypes.CDLL(None, use_errno=True), "sync_file_range", None)
    if call is not None:
        call.argtypes = (ctypes.c_int, ctypes.c_int64, ctypes.c_int64, ctypes.c_uint)
    return call


def _read_aligned(path: str, flags: int, length: int, position: int) -> bytes:
    skip = position % _DIRECT_ALIGNMENT
    size = ((skip + length) // _DIRECT_ALIGNMENT + 1) * _DIRECT_ALIGNMENT
    fd = os.open(path, os.O_RDONLY | flags)
    try:
        with mmap.mmap(-1, size, mmap.MAP_PRIVATE) as buffer:
            count = os.preadv(fd, [buffer], position - skip)
            return buffer[skip : min(skip + length, count)]
    finally:
        os.close(fd)


class OsFileSystem:
    def __init__(self) -> None:
        self._sync_file_range = _find_sync_file_range()
        self._fadvise = getattr(os, "posix_fadvise", None)
        self._fdatasync = getattr(os, "fdatasync", None)
        self._nowait: int | None = getattr(os, "RWF_NOWAIT", None)
        self._pages = PageCounter()

    def missing_features(self) -> list[str]:
        features = {
            "sync_file_range": self._sync_file_range,
            "posix_fadvise": self._fadvise,
            "fdatasync": self._fdatasync,
            "RWF_NOWAIT": self._nowait,
        }
        return [name for name, feature in features.items() if feature is None]

    # No wrapper, since these two are called for every batch.
    pwrite = staticmethod(os.pwrite)
    pread = staticmethod(os.pread)

    def open(self, path: str, create: bool = False) -> int:
        return os.open(path, os.O_RDWR | (os.O_CREAT if create else 0), 0o660)

    def close(self, fd: int) -> None:
        os.close(fd)

    def pread_cached(self, fd: int, length: int, position: int) -> bytes | None:
        if self._nowait is None or self._lacks(fd, position, position + length):
            return None
        buffer = bytearray(length)
        try:
            count = os.preadv(fd, [buffer], position, self._nowait)
        except (OSError, NotImplementedError):
            # Not cached, or the file system cannot tell. A real fault shows in the plain read.
            return None
        return bytes(buffer) if count == length else None

    def is_cached(self, fd: int, start: int, end: int) -> bool | None:
        if (nowait := self._nowait) is None:
            return None
        is_whole = self._pages.holds_all(fd, start, end)
        if is_whole is False:
            return False
        # The last byte is read in any case: the file may have been cut within its page.
        sample = () if is_whole else range(start, end, _PROBE_STEP)
        try:
            for position in (*sample, end - 1):
                if not os.preadv(fd, _ONE_BYTE, position, nowait):
                    return False
        except BlockingIOError:
            return False
        except (OSError, NotImplementedError):
            return None
        return True

    def holes(self, fd: int, start: int, end: int) -> list[tuple[int, int]] | None:
        return self._pages.holes(fd, start, end)

    def fetched_bytes(self) -> int:
        who = getattr(resource, "RUSAGE_THREAD", None)
        return 0 if who is None else resource.getrusage(who).ru_inblock * _SECTOR_BYTES

    def _lacks(self, fd: int, start: int, end: int) -> bool:
        return start < end and self._pages.holds_all(fd, start, end) is False

    def read_direct(self, path: str, length: int, position: int) -> bytes:
        try:
            return _read_aligned(path, getattr(os, "O_DIRECT", 0), length, position)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
        return _read_aligned(path, 0, length, position)

    def expect_sequential(self, fd: int) -> None:
        # POSIX_FADV_WILLNEED would fill the cache with single pages, which cost more to send.
        if self._fadvise is not None:
            self._fadvise(fd, 0, 0, os.POSIX_FADV_SEQUENTIAL)

    def drop_cache(self, fd: int, position: int) -> None:
        if self._fadvise is not None:
            # A page is dropped only if all of it is named.
            self._fadvise(fd, position - position % _LARGEST_PAGE, 0, os.POSIX_FADV_DONTNEED)

    def start_writeback(self, fd: int, position: int, length: int) -> None:
        self._sync_range(fd, position, length, _WRITE)

    def await_writeback(self, fd: int) -> None:
        self._sync_range(fd, 0, 0, _WAIT_BEFORE)

    def _sync_range(self, fd: int, position: int, length: int, flags: int) -> None:
        call = self._sync_file_range
        if call is None or call(fd, position, length, flags) == 0:
            return
        code = ctypes.get_errno()
        if code not in (errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM):  # as sandboxes answer
            raise OSError(code, os.strerror(code))
        self._sync_file_range = None

    def sync(self, fd: int) -> None:
        self._pages.try_on(fd)
        if self._fdatasync is not None:
            self._fdatasync(fd)
        elif hasattr(fcntl, "F_FULLFSYNC"):
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)  # macOS's fsync stops at the drive's cache
        else:
            os.fsync(fd)

    def truncate(self, fd: int, size: int) -> None:
        os.ftruncate(fd, size)

    def size(self, path: str) -> int:
        return Path(path).stat().st_size

    def space(self, path: str) -> tuple[int, int]:
        found = os.statvfs(path)
        return found.f_bavail * found.f_frsize, found.f_blocks * found.f_frsize

    def rename(self, source: str, target: str) -> None:
        Path(source).replace(target)

    def remove(self, path: str) -> None:
        Path(path).unlink()

    def make_folder(self, path: str) -> None:
        Path(path).mkdir(parents=True, exist_ok=True)

    def list_folder(self, path: str) -> list[str]:
        return sorted(entry.name for entry in Path(path).iterdir())

    def sync_folder(self, path: str) -> None:
        fd = os.open(path, os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)

    def remove_folder(self, path: str) -> None:
        Path(path).rmdir()

    def lock(self, path: str) -> int:
        fd = self.open(path, create=True)
        try:
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(fd)
            raise
        os.set_inheritable(fd, True)
        return fd


@contextmanager
def opened(files: FileSystem, path: str, create: bool = False) -> Iterator[int]:
    fd = files.open(path, create)
    try:
        yield fd
    finally:
        files.close(fd)


def read_exactly(files: FileSystem, fd: int, length: int, position: int) -> bytes:
    data = files.pread(fd, length, position)
    if len(data) < length:
        raise LogDamagedError(f"a file ends at byte {position + len(data)}, too early")
    return data


def write_all(files: FileSystem, fd: int, data: Bytes, position: int) -> None:
    rest = memoryview(data)
    while rest:
        written = files.pwrite(fd, rest, position)
        rest, position = rest[written:], position + written


def read_file(files: FileSystem, path: str) -> bytes | None:
    """None if there is no such file."""
    with suppress(FileNotFoundError), opened(files, path) as fd:
        return files.pread(fd, files.size(path), 0)
    return None


def read_if_readable(files: FileSystem, path: str) -> bytes:
    """No bytes if the file is missing or the disk cannot read it."""
    try:
        return read_file(files, path) or b""
    except OSError as error:
        if error.errno not in UNREADABLE:
            raise
    return b""


def replace_file(files: FileSystem, path: str, data: Bytes) -> None:
    """After a crash the file is the old one or the new one, whole."""
    draft = f"{path}.tmp"
    with opened(files, draft, create=True) as fd:
        write_all(files, fd, data, 0)
        files.truncate(fd, len(data))
        files.sync(fd)
    files.rename(draft, path)


def cut_file(files: FileSystem, path: str, size: int) -> None:
    with opened(files, path) as fd:
        if files.size(path) > size:
            files.truncate(fd, size)
        files.sync(fd)


def remove_if_present(files: FileSystem, path: str) -> None:
    with suppress(FileNotFoundError):
        files.remove(path)
