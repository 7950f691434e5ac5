"""Opens, closes and looks after the logs of one shard."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from streamcluster_broker.runtime import Lane, Runtime
from streamcluster_broker.storage.checkpoint import Contents
from streamcluster_broker.storage.chores import Chores, Done
from streamcluster_broker.storage.cleaner import Cleaner
from streamcluster_broker.storage.config import LogConfig
from streamcluster_broker.storage.descriptors import FileCache
from streamcluster_broker.storage.files import FileSystem, remove_if_present
from streamcluster_broker.storage.flusher import Flusher
from streamcluster_broker.storage.layout import DELETED, folder_name, parse_folder_name
from streamcluster_broker.storage.log import Log
from streamcluster_broker.storage.recovery import recover
from streamcluster_broker.storage.scrubber import Scrubber
from streamcluster_broker.storage.space import SpaceGuard
from streamcluster_broker.storage.writer import Services

logger = logging.getLogger(__name__)

_SWEEP_SECONDS = 5.0
# Routine checkpoints go a few at a time, so that a flush never queues behind thousands.
_CHECKPOINTS_AT_ONCE = 8

Finish = Callable[[], None]


class LogManager:
    def __init__(
        self,
        files: FileSystem,
        runtime: Runtime,
        logs_path: str | Path,
        *,
        max_open_files: int,
        min_free_bytes: int | None = None,
        paced_writeback: bool = True,
        flush_interval: float = 1.0,
        retention_check_interval: float = 15.0,
        cleaner_backoff: float = 15.0,
        cleaner_memory: int = 48 * 1024 * 1024,
        on_failure: Callable[[Log, Exception], None],
    ) -> None:
        self._files = files
        self._runtime = runtime
        self.path = str(logs_path)
        self._on_failure = on_failure
        self._retention_check_interval = retention_check_interval
        # Both by folder. A folder has chores while its log is open or any work on it is pending.
        self._logs: dict[str, Log] = {}
        self._chores: dict[str, Chores] = {}
        cache = FileCache(files, runtime, max_open_files)
        flusher = Flusher(files, runtime, flush_interval)
        space = SpaceGuard(files, runtime, self.path, min_free_bytes, self._logs.values())
        self._services = Services(files, runtime, cache, flusher, space, paced_writeback)
        self.space = space.room
        self.reserve = space.reserve
        self._scrubber = Scrubber(runtime, self._logs.values())
        self._checkpoints_due: list[Log] = []
        self._checkpoints_running = 0
        self._closed = False
        self._sweep_timer = runtime.call_later(_SWEEP_SECONDS, self._sweep)
        self._retention_timer = runtime.call_later(retention_check_interval, self._check_retention)
        self.cleaner = Cleaner(runtime, self._logs.values(), cleaner_backoff, cleaner_memory)

    def reconfigure(self, min_free_bytes: int | None, retention_check_interval: float) -> None:
        self._services.space.set_reserve(min_free_bytes)
        if retention_check_interval != self._retention_check_interval:
            self._retention_check_interval = interval = retention_check_interval
            self._retention_timer.cancel()
            self._retention_timer = self._runtime.call_later(interval, self._check_retention)

    def open(
        self,
        topic_id: bytes,
        partition: int,
        config: LogConfig,
        done: Callable[[Log | Exception], None],
    ) -> None:
        """Create or recover a log, after any release or deletion of it that is under way."""
        folder = f"{self.path}/{folder_name(topic_id, partition)}"

        def chore(finish: Finish) -> None:
            if self._closed:
                recovered(finish, OSError("storage is closed"))
            elif folder in self._logs:
                recovered(finish, OSError(f"{folder} is already open"))
            else:
                job = partial(recover, self._files, folder, self._runtime.wall_ms(), config.compact)
                self._runtime.offload(Lane.FILES, job, partial(recovered, finish))

        def recovered(finish: Finish, found: Contents | Exception) -> None:
            result: Log | Exception
            if isinstance(found, Exception):
                result = found
            elif self._closed:
                result = OSError("storage is closed")
            else:
                chores = self._chores[folder]
                result = Log(self._services, folder, chores, config, found, self._on_failure)
                self._logs[folder] = result
            self._runtime.call_soon(partial(done, result))
            finish()

        self._add_chore(folder, chore)

    def release(self, log: Log, done: Done) -> None:
        """Flush and close a log, keeping its data."""
        errors: list[Exception | None] = [log.failure]
        if self._logs.get(log.folder) is log:
            del self._logs[log.folder]
            log.close(keep_data=True, done=errors.append)

        def report(finish: Finish) -> None:
            self._runtime.call_soon(partial(done, errors[-1]))
            finish()

        self._add_chore(log.folder, report)

    def delete(self, log: Log, done: Finish = lambda: None) -> None:
        if self._logs.get(log.folder) is log:
            del self._logs[log.folder]
            log.close(keep_data=False, done=lambda _: None)
        self._add_chore(log.folder, partial(self._remove, log.folder, lambda: False))
        self._after_chores([log.folder], done)

    def delete_others(
        self, keep: Callable[[bytes, int], bool], done: Finish = lambda: None
    ) -> None:
        """Remove the folders that `keep` disowns, but for those of logs that are open here."""

        def listed(names: list[str] | Exception) -> None:
            if isinstance(names, Exception):
                logger.warning("cannot list %s: %s", self.path, names)
                done()
                return
            doomed = []
            for name in names:
                folder = f"{self.path}/{name}"
                key = parse_folder_name(name.removesuffix(DELETED))
                if key is None or self._closed:
                    continue
                if name.endswith(DELETED):
                    job = partial(_remove_folder, self._files, folder)
                    self._runtime.offload(Lane.FILES, job, partial(_report_removal, folder))
                elif not keep(*key):
                    self._add_chore(folder, partial(self._remove, folder, partial(keep, *key)))
                    doomed.append(folder)
            self._after_chores(doomed, done)

        self._runtime.offload(Lane.FILES, partial(self._files.list_folder, self.path), listed)

    def close(self, done: Done) -> None:
        """Flush and checkpoint every log. `done` gets the first error, if there was one."""
        self._closed = True
        self._sweep_timer.cancel()
        self._retention_timer.cancel()
        self._scrubber.close()
        self._services.space.close()
        self._checkpoints_due.clear()
        self.cleaner.close()
        logs = list(self._logs.values())
        self._logs.clear()
        errors: list[Exception | None] = []
        for log in logs:
            log.close(keep_data=True, done=errors.append)

        def closed() -> None:
            # Through the lane that closes descriptors, so that those are closed too.
            error = next(filter(None, errors), None)
            self._runtime.offload(Lane.FILES, lambda: error, done)

        self._after_chores(list(self._chores), closed)

    def _after_chores(self, folders: list[str], done: Finish) -> None:
        remaining = len(folders) + 1

        def count_down(finish: Finish) -> None:
            nonlocal remaining
            remaining -= 1
            if not remaining:
                done()
            finish()

        for folder in folders:
            self._add_chore(folder, count_down)
        count_down(lambda: None)

    def _add_chore(self, folder: str, chore: Callable[[Finish], None]) -> None:
        chores = self._chores.setdefault(folder, Chores())

        def finished(finish: Finish) -> None:
            if not chores.waiting and folder not in self._logs:
                del self._chores[folder]
            finish()

        chores.add(lambda finish: chore(partial(finished, finish)))

    def _remove(self, folder: str, wanted: Callable[[], bool], finish: Finish) -> None:
        def removed(error: Exception | None) -> None:
            _report_removal(folder, error)
            finish()

        if folder in self._logs or wanted():
            finish()
        else:
            self._runtime.offload(Lane.FILES, partial(_delete_log, self._files, folder), removed)

    def _sweep(self) -> None:
        self._sweep_timer = self._runtime.call_later(_SWEEP_SECONDS, self._sweep)
        now = self._runtime.now()
        for log in self._logs.values():
            log.shed_memory(now)
        if not self._checkpoints_due:
            self._checkpoints_due = [
                log for log in self._logs.values() if log.is_checkpoint_due(now)
            ]
            self._start_checkpoints()

    def _start_checkpoints(self) -> None:
        while self._checkpoints_due and self._checkpoints_running < _CHECKPOINTS_AT_ONCE:
            log = self._checkpoints_due.pop()
            # A busy log stays due, and does not hold a place that others could use.
            if not log.closed and log.chores.idle:
                self._checkpoints_running += 1
                log.chores.add(partial(self._checkpoint, log))

    def _checkpoint(self, log: Log, finish: Finish) -> None:
        def written(_: Exception | None) -> None:
            self._checkpoints_running -= 1
            self._runtime.call_soon(self._start_checkpoints)
            finish()

        log.write_checkpoint(written)

    def _check_retention(self) -> None:
        interval = self._retention_check_interval
        self._retention_timer = self._runtime.call_later(interval, self._check_retention)
        now_ms = self._runtime.wall_ms()
        for log in self._logs.values():
            log.enforce_retention(now_ms)


def _delete_log(files: FileSystem, folder: str) -> None:
    """Renames first, so that a crash cannot leave half a log under its own name."""
    _remove_folder(files, folder + DELETED)
    with suppress(FileNotFoundError):
        files.rename(folder, folder + DELETED)
        files.sync_folder(folder.rpartition("/")[0])
    _remove_folder(files, folder + DELETED)


def _remove_folder(files: FileSystem, folder: str) -> None:
    """Another shard may be removing it too."""
    with suppress(FileNotFoundError):
        for name in files.list_folder(folder):
            remove_if_present(files, f"{folder}/{name}")
        files.remove_folder(folder)


def _report_removal(folder: str, error: Exception | None) -> None:
    if error is not None:
        logger.warning("cannot remove %s: %s", folder, error)
