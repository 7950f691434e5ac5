"""Flushes logs in rounds, one round at a time.

Whoever asks during a round joins the next, which is the group commit. Only here is appended data
flushed, so the one report that the kernel gives of a failed writeback cannot go astray.
"""

from collections.abc import Callable
from functools import partial
from itertools import islice
from math import inf
from typing import NamedTuple, Protocol

from streamcluster_broker.runtime import Lane, Runtime
from streamcluster_broker.storage.chores import Done
from streamcluster_broker.storage.descriptors import OUT_OF_DESCRIPTORS, SharedFile
from streamcluster_broker.storage.files import FileSystem, opened

# So that a caller who waits is never behind thousands of logs.
_LOGS_PER_ROUND = 128


class Unflushed(NamedTuple):
    end_offset: int
    files: list[SharedFile]
    folders: list[str]


class Flushable(Protocol):
    flushed_offset: int
    failure: Exception | None

    def take_unflushed(self) -> Unflushed: ...

    def put_back_unflushed(self, unflushed: Unflushed) -> None: ...

    def fail(self, error: Exception) -> None: ...


class _Flush:
    """One log's part of a round."""

    def __init__(self, log: Flushable, waiters: list[Done]) -> None:
        self.log = log
        self.waiters = waiters
        self.unflushed = log.take_unflushed()
        self.error: Exception | None = None
        self.pinned = [file for file in self.unflushed.files if file.fd >= 0]
        # The job opens these itself, one by one, so that a round needs no more descriptors.
        self.closed_paths = [file.path for file in self.unflushed.files if file.fd < 0]
        for file in self.pinned:
            file.pins += 1

    def to_each_file(self, files: FileSystem, action: Callable[[int], None]) -> None:
        if self.error is not None:
            return
        try:
            for file in self.pinned:
                action(file.fd)
            for path in self.closed_paths:
                with opened(files, path) as fd:
                    action(fd)
        except OSError as error:
            self.error = error


class Flusher:
    def __init__(self, files: FileSystem, runtime: Runtime, interval: float) -> None:
        self._files = files
        self._runtime = runtime
        self._interval = interval
        self._dirty: dict[Flushable, None] = {}
        self._due: dict[Flushable, None] = {}
        self._awaited: dict[Flushable, list[Done]] = {}
        self._timer_set = False
        self._running = False

    def note_dirty(self, log: Flushable, within_ms: float = inf) -> None:
        if within_ms < self._interval * 1000 and log not in self._dirty:
            self._runtime.call_later(within_ms / 1000, partial(self._hasten, log))
        self._dirty[log] = None
        if not self._timer_set:
            self._timer_set = True
            self._runtime.call_later(self._interval, self._on_timer)

    def sync(self, log: Flushable, done: Done) -> None:
        self._awaited.setdefault(log, []).append(done)
        self._wake()

    def _hasten(self, log: Flushable) -> None:
        if log in self._dirty:
            self._due[log] = None
            self._wake()

    def _on_timer(self) -> None:
        self._timer_set = False
        self._due.update(self._dirty)
        self._wake()

    def _wake(self) -> None:
        if not self._running and (self._awaited or self._due):
            self._running = True
            self._runtime.call_soon(self._begin_round)

    def _begin_round(self) -> None:
        logs = dict.fromkeys(islice(self._awaited, _LOGS_PER_ROUND))
        logs.update(dict.fromkeys(islice(self._due, _LOGS_PER_ROUND)))
        flushes = []
        for log in logs:
            self._dirty.pop(log, None)
            self._due.pop(log, None)
            flushes.append(_Flush(log, self._awaited.pop(log, [])))
        job = partial(_flush, self._files, flushes)
        self._runtime.offload(Lane.FLUSH, job, partial(self._end_round, flushes))

    def _end_round(self, flushes: list[_Flush], fault: Exception | None) -> None:
        self._running = False
        for flush in flushes:
            for file in flush.pinned:
                file.unpin()
            log, error = flush.log, flush.error or fault
            if error is None and log.failure is None:
                log.flushed_offset = max(log.flushed_offset, flush.unflushed.end_offset)
            elif isinstance(error, OSError) and error.errno in OUT_OF_DESCRIPTORS:
                # An open failed, not a flush, so it is sound to try again.
                log.put_back_unflushed(flush.unflushed)
                self.note_dirty(log)
            elif error is not None:
                log.fail(error)
            for done in flush.waiters:
                self._runtime.call_soon(partial(done, log.failure or error))
        self._wake()


def _flush(files: FileSystem, flushes: list[_Flush]) -> None:
    # With all data on its way first, one commit of the file system's journal serves every file.
    steps: list[Callable[[int], None]] = [files.sync]
    if len(flushes) > 1:
        steps = [lambda fd: files.start_writeback(fd, 0, 0), files.await_writeback, files.sync]
    for step in steps:
        for flush in flushes:
            flush.to_each_file(files, step)
    synced: set[str] = set()
    for flush in flushes:
        try:
            for folder in flush.unflushed.folders:
                if folder not in synced:
                    files.sync_folder(folder)
                    synced.add(folder)
        except OSError as error:
            flush.error = flush.error or error
