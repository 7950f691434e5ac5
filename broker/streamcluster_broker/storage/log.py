"""One partition's log.

`Tail` has the hot paths, `LogWriter` flushes, `CheckedLog` reads, and `TransactionalLog` says what
is committed.
"""

import logging
from bisect import bisect_right
from collections.abc import Callable
from functools import partial

from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage import truncation
from streamcluster_broker.storage.checked_log import BASE_OFFSET
from streamcluster_broker.storage.checkpoint import Checkpoint, Contents, Scrubbing
from streamcluster_broker.storage.chores import Chores, Done
from streamcluster_broker.storage.cleaning import Cleaning, Purge
from streamcluster_broker.storage.config import LogConfig
from streamcluster_broker.storage.files import FileSystem
from streamcluster_broker.storage.retention import retained_from
from streamcluster_broker.storage.scan import BadBlockError
from streamcluster_broker.storage.segment import Segment
from streamcluster_broker.storage.timestamps import Found, TimeSearch
from streamcluster_broker.storage.transactional_log import TransactionalLog
from streamcluster_broker.storage.writer import Services

logger = logging.getLogger(__name__)

Rewrite = Callable[[FileSystem, str, Checkpoint, list[Segment]], Contents]
FoundCallback = Callable[[Found | Exception | None], None]


class Log(TransactionalLog):
    """Opened by `LogManager`. No callback is ever called before the method that took it returns."""

    def __init__(
        self,
        services: Services,
        folder: str,
        chores: Chores,
        config: LogConfig,
        found: Contents,
        on_failure: "Callable[[Log, Exception], None]",
    ) -> None:
        super().__init__(services, folder, chores, config, found)
        self._on_failure = on_failure
        # When a follower was last sent any of the compacted part.
        self.copied_at = float("-inf")

    def fail(self, error: Exception) -> None:
        first = self.failure is None
        super().fail(error)
        if first and not self.closed:
            logger.error("%s has failed: %s", self.folder, error)
            self.services.runtime.call_soon(partial(self._on_failure, self, error))

    def end_of_epoch(self, epoch: int) -> tuple[int, int]:
        """The largest known epoch that is at most `epoch`, and the offset where it ends."""
        return self.epochs.end_of(epoch, self.start_offset, self.end_offset)

    def epoch_at(self, offset: int) -> int:
        return self.epochs.at(offset)

    def find_timestamp(self, ms: int, limit_offset: int, done: FoundCallback) -> None:
        """The first record below `limit_offset` whose timestamp is at least `ms`."""
        self._search(lambda search: search.first_from(ms), limit_offset, done)

    def find_max_timestamp(self, limit_offset: int, done: FoundCallback) -> None:
        self._search(TimeSearch.newest, limit_offset, done)

    def _search(
        self, find: Callable[[TimeSearch], Found | None], limit_offset: int, done: FoundCallback
    ) -> None:
        runtime = self.services.runtime
        if self.closed:
            runtime.call_soon(partial(done, self.refusal()))
            return
        segments, generation = list(self.segments), self.generation

        def searched(found: Found | Exception | None) -> None:
            lost_a_file = (
                isinstance(found, Exception) and self.segments[: len(segments)] != segments
            )
            now_deleted = isinstance(found, tuple) and found[0] < self.start_offset
            if self.truncations or self.generation != generation or lost_a_file or now_deleted:
                self._after_truncations(partial(self._search, find, limit_offset, done))
            else:
                if isinstance(found, BadBlockError):
                    self.note_damage(found)
                done(found)

        copies = [segment.copy() for segment in segments]
        search = TimeSearch(self.checker(), copies, self.start_offset, limit_offset)
        runtime.offload(Lane.READ, partial(find, search), searched)

    def truncate(self, offset: int, done: Done) -> None:
        """Durably drop every batch that reaches `offset`. Neither append nor read meanwhile."""
        self.accept_lost_tail()
        if offset >= self.end_offset and not self.truncations:
            self.services.runtime.call_soon(partial(done, self.refusal()))
        else:
            self._rewrite(partial(truncation.truncate, offset), done)

    def restart_at(self, offset: int, done: Done) -> None:
        """Durably drop everything, history too. The empty log begins at `offset`."""
        self._rewrite(partial(truncation.restart, offset), done)

    def _rewrite(self, rewrite: Rewrite, done: Done) -> None:
        files, runtime = self.services.files, self.services.runtime
        if refusal := self.refusal():
            runtime.call_soon(partial(done, refusal))
            return

        def flushed(finish: Callable[[], None], error: Exception | None) -> None:
            if error is not None:
                rewritten(finish, error)
                return
            # Nothing is unflushed now, so no flush can end after the cut and vouch for too much.
            capture = self._capture()
            self._dropped = capture.dropped
            self._retire_files()

            def job() -> Contents:
                capture.write_indexes(files, self.folder)
                return rewrite(files, self.folder, capture.state, capture.dropped)

            runtime.offload(Lane.FILES, job, partial(rewritten, finish))

        def rewritten(finish: Callable[[], None], found: Contents | Exception) -> None:
            self.truncations -= 1
            self.generation += 1
            if isinstance(found, Exception):
                self.fail(found)
            else:
                self._adopt_rewritten(found)
            runtime.call_soon(partial(done, self.failure))
            finish()

        self.truncations += 1
        self._room = 0
        self.chores.add(lambda finish: self.sync(partial(flushed, finish)))

    def advance_start(self, offset: int) -> None:
        """Raise `start_offset`, but not past the high watermark."""
        if self.truncations:
            self._after_truncations(partial(self.advance_start, offset))
            return
        offset = min(offset, self.high_watermark, self.end_offset)
        if offset > self.start_offset and self.refusal() is None:
            self.start_offset = offset
            self.epochs.forget_before(offset)
            self.transactions.forget_before(offset)
            self._update_damaged_at()
            self._changed = True
            self._drop_segments_below_start()
            self.request_checkpoint()

    def _drop_segments_below_start(self) -> None:
        if self.start_offset == self.end_offset:
            self._try_to_roll()
        count = bisect_right(self.segments, self.start_offset, key=BASE_OFFSET) - 1
        if count > 0:
            self.replace_segments(0, count, [])

    def enforce_retention(self, now_ms: int) -> None:
        if self.truncations or self.failure is not None or self.closed:
            return
        self.producers.expire(now_ms - self._config.producer_expiration_ms)
        if self.size:
            self.roll_if_overdue(now_ms)
            self._drop_segments_below_start()
            self.advance_start(
                retained_from(self.segments, self.size, self.high_watermark, self._config, now_ms)
            )

    def roll_if_overdue(self, now_ms: int) -> None:
        if not self.truncations and self.refusal() is None and self._is_overdue(now_ms):
            self._try_to_roll()

    def note_cleaning(self, cleaning: Cleaning) -> None:
        self.cleaning = cleaning
        self._changed = True

    def note_purge(self, offset: int) -> None:
        """Tombstones or markers below `offset` are going, so shorter copies cannot be continued."""
        token = int.from_bytes(self.services.runtime.random_bytes(7))
        self.note_cleaning(self.cleaning.purged_to(offset, token))

    def continue_from(self, source: Purge) -> None:
        """From here on this log is a copy of one that lacks what `source` says."""
        own = self.cleaning.purged
        if source == own:
            return
        if self.end_offset < source.offset:
            self.note_cleaning(self.cleaning.with_purge(source))
            self.request_checkpoint()
        elif self.end_offset < own.offset:
            # What is yet to come may hold records whose tombstones the first source lacks.
            self.note_purge(own.offset)
            self.request_checkpoint()

    def stop_copying(self) -> None:
        """From here on this log is the source, and lacks nothing that is yet to come."""
        if self.cleaning.purged.offset > self.end_offset:
            self.note_cleaning(self.cleaning.truncated(self.end_offset))

    def note_scrubbing(self, scrubbing: Scrubbing, save: bool) -> None:
        self.scrubbing = scrubbing
        self._changed |= save

    def discard(self, segment: Segment) -> None:
        """Have the next checkpoint remove a segment that never joined the log."""
        self._dropped.append(segment)
        self._changed = True

    def close(self, keep_data: bool, done: Done) -> None:
        """Refuse all further work at once; `done` is called within the log's last chore."""

        def chore(finish: Callable[[], None]) -> None:
            def saved(error: Exception | None) -> None:
                self._retire_files()
                # Without its checkpoint the log could not tell later damage from a torn write.
                if error is None and self.checkpoint_failed:
                    error = OSError(f"{self.folder}: no checkpoint could be written")
                done(error)
                finish()

            self.write_checkpoint(saved)

        self.closed = True
        self._activate(self._active, self._file)  # leaves the hot paths nothing to go on with
        if not keep_data:
            self.fail(OSError("the log was deleted"))
        self.chores.add(chore)
