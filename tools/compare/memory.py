"""Spares a load the virtual machine's first touch of each page, which is slow."""

import contextlib
import mmap
import threading
from collections.abc import Iterator

import numpy as np
import psutil

_CHUNK_BYTES = 32 << 20
_LEAD_BYTES = 192 << 20
_LOOK_SECONDS = 0.05


def _touched_chunk() -> mmap.mmap:
    chunk = mmap.mmap(-1, _CHUNK_BYTES, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    with contextlib.suppress(OSError):  # Huge pages only make letting go cheaper.
        chunk.madvise(mmap.MADV_HUGEPAGE)
    np.frombuffer(chunk, np.uint8)[:: mmap.PAGESIZE] = 1
    return chunk


def _hold(size: int, share_of_free: float) -> list[mmap.mmap]:
    most = int(psutil.virtual_memory().free * share_of_free)
    return [_touched_chunk() for _ in range(min(size, most) // _CHUNK_BYTES)]


def touch(size: int) -> None:
    """Touches that much, and frees it at once."""
    for chunk in _hold(size, 0.9):
        chunk.close()


def _let_go(held: list[mmap.mmap], is_over: threading.Event) -> None:
    free = psutil.virtual_memory().free + _LEAD_BYTES
    while held:
        for _ in range(min((free - psutil.virtual_memory().free) // _CHUNK_BYTES, len(held))):
            held.pop().close()
        if is_over.wait(_LOOK_SECONDS):
            return


@contextlib.contextmanager
def touched(size: int) -> Iterator[None]:
    """Touches that much, and frees it only as the load takes memory.

    Freed at once, it would go back to the host within seconds, before a slow starter had used it.
    """
    held = _hold(size, 0.75)
    is_over = threading.Event()
    thread = threading.Thread(target=_let_go, args=(held, is_over))
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()
        held.clear()
