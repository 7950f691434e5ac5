"""Knows where a replica's log would start after a crash, and moves that up on request."""

from collections.abc import Callable
from functools import partial

from streamcluster_broker.runtime import Runtime
from streamcluster_broker.storage.log import Log

RETRY_SECONDS = 1.0


class SavedStart:
    def __init__(self, runtime: Runtime, log: Log, on_saved: Callable[[], None]) -> None:
        self._runtime = runtime
        self._log = log
        self._on_saved = on_saved
        self._is_saving = False
        self.offset = log.start_offset

    def log_was_cut(self) -> None:
        self.offset = min(self.offset, self._log.start_offset)

    def catch_up(self) -> None:
        """Have the log's start, as it is now, written to the disk."""
        if not self._is_saving and self.offset < self._log.start_offset:
            self._is_saving = True
            self._log.chores.add(self._save)

    def _save(self, finish: Callable[[], None]) -> None:
        log = self._log
        if log.refusal():
            finish()
        else:
            log.write_checkpoint(partial(self._written, log.start_offset, finish))

    def _written(self, offset: int, finish: Callable[[], None], error: Exception | None) -> None:
        self._is_saving = False
        if error or self._log.checkpoint_failed:
            self._runtime.call_later(RETRY_SECONDS, self.catch_up)
        else:
            self.offset = offset
            self._on_saved()
            self.catch_up()
        finish()
