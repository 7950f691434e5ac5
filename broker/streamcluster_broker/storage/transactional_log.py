"""What a reader of committed records asks of a log: how far it may read, and what to skip."""

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage.checked_log import CheckedLog
from streamcluster_broker.storage.checkpoint import Contents
from streamcluster_broker.storage.chores import Chores, Done
from streamcluster_broker.storage.config import LogConfig
from streamcluster_broker.storage.files import FileSystem
from streamcluster_broker.storage.outcomes import (
    ENTRY_BYTES,
    OutcomeFile,
    OutcomesDamagedError,
    file_first,
    read_filed,
)
from streamcluster_broker.storage.reindex import replay_transactions
from streamcluster_broker.storage.scan import BadBlockError
from streamcluster_broker.storage.transactions import Span
from streamcluster_broker.storage.writer import Services

logger = logging.getLogger(__name__)

# A look at the files reads on for this many entries, to serve the reader's next fetches too.
READ_AHEAD = 2048
MAX_WINDOWS = 32
_WINDOW_SECONDS = 5.0

Files = tuple[OutcomeFile, ...]


class _Window(NamedTuple):
    """All the filed aborts that overlap a range of offsets."""

    start: int
    end: int
    spans: list[Span]


def _read_window(files: FileSystem, folder: str, listed: Files, start: int, end: int) -> _Window:
    spans = []
    for number, each in enumerate(read_filed(files, folder, listed, start)):
        if number < READ_AHEAD:
            end = max(end, each.marker + 1)
        elif each.floor >= end:
            break
        if each.aborted and each.first_offset < end:
            spans.append((each.producer_id, each.first_offset, each.marker))
    return _Window(start, end, spans)


class TransactionalLog(CheckedLog):
    def __init__(
        self, services: Services, folder: str, chores: Chores, config: LogConfig, found: Contents
    ) -> None:
        super().__init__(services, folder, chores, config, found)
        # Rises whenever offsets may come to mean other records.
        self.generation = 0
        # Each with when it was read, and the last marker that was in a file by then.
        self._windows: list[tuple[float, int, _Window]] = []
        self._reindexing = False

    def aborted_between(self, start: int, end: int) -> list[tuple[int, int]] | None:
        """The producer id and first offset of each of `aborted_spans`."""
        spans = self.aborted_spans(start, end)
        return None if spans is None else [span[:2] for span in spans]

    def aborted_spans(self, start: int, end: int) -> list[Span] | None:
        """The aborted transactions that overlap stable offsets, in the order of their markers.

        None if the disk would have to be waited for: `warm_aborted`, then ask again.
        """
        table = self.transactions
        start = max(start, table.forgotten)
        recent = table.recent_aborts(start, end)
        if not table.files or not (needed := table.files_with_aborts(start, end)):
            return recent
        last_abort = needed[-1].last_abort
        for _, filed_to, window in self._windows:
            if window.start <= start and end <= window.end and last_abort <= filed_to:
                filed = [span for span in window.spans if span[2] >= start and span[1] < end]
                return filed + recent
        return None

    def warm_aborted(self, start: int, end: int, done: Done) -> None:
        """Bring into memory what `aborted_spans` lacked."""
        runtime, table = self.services.runtime, self.transactions
        if self.closed or self._reindexing:
            error = self.refusal() or OSError(f"{self.folder} is indexing its transactions again")
            runtime.call_soon(partial(done, error))
            return
        listed, start = table.files, max(start, table.forgotten)

        def read(window: _Window | Exception) -> None:
            if self.truncations or self.transactions is not table or table.files != listed:
                self._after_truncations(partial(self.warm_aborted, start, end, done))
            elif isinstance(window, Exception):
                if isinstance(window, OutcomesDamagedError):
                    self._request_reindex(window)
                done(window)
            else:
                del self._windows[: -MAX_WINDOWS + 1]
                filed_to = listed[-1].last_marker if listed else -1
                self._windows.append((runtime.now(), filed_to, window))
                done(None)

        job = partial(_read_window, self.services.files, self.folder, listed, start, end)
        runtime.offload(Lane.READ, job, read)

    def forget_aborted(self, offset: int) -> None:
        """Compaction has left no record of any transaction that was aborted below `offset`."""
        self.transactions.forget_before(offset)
        self._changed = True

    def _request_reindex(self, error: Exception) -> None:
        # Damage could hide a marker. Mending cuts it off, and the index with it.
        if not self._reindexing and self.damaged_at is None:
            logger.error("%s", error)
            self._reindexing = True
            self.chores.add(self._reindex)

    def _reindex(self, finish: Callable[[], None]) -> None:
        table, checker = self.transactions, self.checker()
        segments = [segment.copy() for segment in self.segments]
        filed_to = table.files[-1].last_marker if table.files else -1

        def goes_on(offset: int) -> bool:
            if self.closed or self.truncations:
                raise InterruptedError
            return offset <= filed_to

        def give_up(damage: BadBlockError) -> None:
            raise damage

        def job() -> Files:
            made = replay_transactions(checker, segments, give_up, goes_on).outcomes()
            count = len(made.recent) // ENTRY_BYTES
            return file_first(checker.files, self.folder, made, count).files

        def rebuilt(files: Files | Exception) -> None:
            self._reindexing = False
            if isinstance(files, BadBlockError):
                self.note_damage(files)
            elif not isinstance(files, Exception):
                table.note_filed(files)
                self._windows = []
                table.has_stray_files = self._changed = True
                self.request_checkpoint()
            elif not isinstance(files, InterruptedError):
                logger.warning("%s: cannot index the transactions: %s", self.folder, files)
            finish()

        self.services.runtime.offload(Lane.CLEAN, job, rebuilt)

    def _adopt_rewritten(self, found: Contents) -> None:
        super()._adopt_rewritten(found)
        self._windows = []

    def shed_memory(self, now: float) -> None:
        super().shed_memory(now)
        if self._windows:
            self._windows = [each for each in self._windows if now - each[0] < _WINDOW_SECONDS]
