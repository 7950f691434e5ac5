"""Asks Linux which parts of a file are in memory. Unlike a read, that starts no read-ahead."""

import ctypes
import mmap
import struct
import sys

_CACHESTAT = 451  # since Linux 6.5; the number is the same on x86-64 and arm64
_SMALLEST_HOLE = 256 << 10
_pack_range = struct.Struct("QQ").pack
_Counts = ctypes.c_uint64 * 5


class PageCounter:
    def __init__(self) -> None:
        # PyDLL keeps the GIL, which would take far longer to win back than the call takes.
        self._call = ctypes.PyDLL(None).syscall if sys.platform == "linux" else None
        # A layered file system may count no page of any file.
        self._has_seen_a_page = False

    def try_on(self, fd: int) -> None:
        """Learn whether the system counts, from a file that was just written."""
        if not self._has_seen_a_page:
            self._count(fd, 0, 0)  # No length means all of it.

    def holds_all(self, fd: int, start: int, end: int) -> bool | None:
        """None if the system does not say."""
        count = self._count(fd, start, end)
        return None if count is None else count == _pages(start, end)

    def holes(self, fd: int, start: int, end: int) -> list[tuple[int, int]] | None:
        """Ranges that cover all that is not in memory. None if the system does not say."""
        found: list[tuple[int, int]] = []
        parts = [(start, end)] if start < end else []
        while parts:
            low, high = parts.pop()
            count = self._count(fd, low, high)
            if count is None:
                return None
            if count == _pages(low, high):
                continue
            if count and high - low > _SMALLEST_HOLE:
                middle = (low + high) // 2
                parts += (middle, high), (low, middle)
            else:
                found.append((low, high))
        return found

    def _count(self, fd: int, start: int, end: int) -> int | None:
        counts = _Counts()
        if not self._call or self._call(_CACHESTAT, fd, _pack_range(start, end - start), counts, 0):
            return None
        count: int = counts[0]
        if count:
            self._has_seen_a_page = True
        return count if self._has_seen_a_page else None


def _pages(start: int, end: int) -> int:
    return (end - 1) // mmap.PAGESIZE - start // mmap.PAGESIZE + 1
