"""Appends to a new file with O_DIRECT, by plain calls or through io_uring."""

import mmap
import os
import threading

from tools.studies.uring import Ring

_BLOCK = 4096
_BUFFER_BYTES = 2 << 20
_DEPTH = 8


class DirectAppender:
    """Only whole blocks can go directly. The rest waits for the next append, or for `settle`."""

    def __init__(self, fd: int, queued: bool) -> None:
        self._buffered = fd
        self._direct = os.open(f"/proc/self/fd/{fd}", os.O_WRONLY | os.O_DIRECT)
        self._ring = Ring(_DEPTH) if queued else None
        count = _DEPTH if queued else 1
        self._free = [mmap.mmap(-1, _BUFFER_BYTES, mmap.MAP_PRIVATE) for _ in range(count)]
        self._position = 0
        self._rest = b""
        # The engine flushes on another thread.
        self._lock = threading.Lock()

    def append(self, data: bytes | memoryview, position: int) -> int:
        """Like `os.pwrite`, it may take only a part."""
        with self._lock:
            if position != self._position + len(self._rest):
                raise OSError(f"a direct write at byte {position} is not an append")
            if self._ring and not self._free:
                self._free.append(self._ring.wait())
            buffer, kept = self._free[-1], len(self._rest)
            taken = min(len(data), _BUFFER_BYTES - kept)
            buffer[:kept] = self._rest
            buffer[kept : kept + taken] = memoryview(data)[:taken]
            whole = (kept + taken) // _BLOCK * _BLOCK
            if whole and self._ring:
                self._ring.write(self._direct, self._free.pop(), whole, self._position)
            elif whole:
                _write_all(self._direct, memoryview(buffer)[:whole], self._position)
            self._rest = buffer[whole : kept + taken]
            self._position += whole
            return taken

    def settle(self) -> None:
        """After this, a flush of the file covers all that was appended."""
        with self._lock:
            while self._ring and self._ring.busy:
                self._free.append(self._ring.wait())
            _write_all(self._buffered, self._rest, self._position)

    def close(self) -> None:
        self.settle()
        os.close(self._direct)
        if self._ring:
            self._ring.close()


def _write_all(fd: int, data: bytes | memoryview, position: int) -> None:
    if os.pwrite(fd, data, position) != len(data):
        raise OSError(f"a short write at byte {position}")
