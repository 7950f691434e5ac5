"""One partition's log. `Tail` holds the hot paths and `LogWriter` the flushing."""

import logging
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from operator import attrgetter

from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage import truncation
from streamcluster_broker.storage.checkpoint import Checkpoint, Cleaning
from streamcluster_broker.storage.chores import Chores, Done
from streamcluster_broker.storage.config import LogConfig
from streamcluster_broker.storage.files import FileSystem
from streamcluster_broker.storage.reader import SegmentReader, warm_segment
from streamcluster_broker.storage.recovery import Contents
from streamcluster_broker.storage.retention import retained_from
from streamcluster_broker.storage.segment import Segment
from streamcluster_broker.storage.tail import Read
from streamcluster_broker.storage.timestamps import Found, TimeSearch
from streamcluster_broker.storage.writer import LogWriter, Services

logger = logging.getLogger(__name__)

# How long warmed data counts as cached, and how long an unused index stays in memory.
_WARM_SECONDS = 5.0
_INDEX_SECONDS = 10.0

_BASE_OFFSET = attrgetter("base_offset")

Rewrite = Callable[[FileSystem, str, Checkpoint, list[Segment]], Contents]
FoundCallback = Callable[[Found | Exception | None], None]


class Log(LogWriter):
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
        self._warmed: dict[int, float] = {}
        # Rises whenever offsets may come to mean other records.
        self.generation = 0
        # What opening found: no folder or an empty one; flushed data gone from the log's end.
        self.is_new = found.is_new
        self.lost_tail = found.lost_tail
        # The first offset known to be unreadable, and who hears when that is set or lowered.
        self.damaged_at: int | None = None
        self.on_damage: Callable[[], None] | None = None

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

    def _segment_at(self, offset: int) -> Segment:
        return self.segments[max(bisect_right(self.segments, offset, key=_BASE_OFFSET) - 1, 0)]

    def _read_older(self, offset: int, limit_offset: int, max_bytes: int) -> Read | None:
        if self.closed:
            raise OSError(f"{self.folder} is closed")
        segment = self._segment_at(offset)
        first = max(offset, segment.base_offset)
        if first >= min(limit_offset, segment.end_offset):
            return b"", offset
        if segment in self._indexed:
            self._indexed[segment] = self.services.runtime.now()
        warm = offset in self._warmed
        reader = SegmentReader(self.services.files, segment, self.file_of(segment), warm)
        return reader.read(first, limit_offset, max_bytes)

    def warm(self, offset: int, max_bytes: int, done: Done) -> None:
        """Bring into memory what `read` lacked."""
        runtime = self.services.runtime
        if self.closed:
            runtime.call_soon(partial(done, self.refusal()))
            return
        segment = self._segment_at(offset)
        copy = segment.copy()

        def warmed(sound: bool | Exception) -> None:
            if self.closed or self.truncations or self._segment_at(offset) is not segment:
                self._after_truncations(partial(self.warm, offset, max_bytes, done))
            elif isinstance(sound, Exception):
                done(sound)
            elif not segment.load(copy.marks):
                self.warm(offset, max_bytes, done)
            else:
                self._indexed[segment] = self._warmed[offset] = runtime.now()
                if not sound:
                    self.chores.add(partial(self._rewrite_index, segment))
                done(None)

        first = max(offset, segment.base_offset)
        job = partial(warm_segment, self.services.files, self.folder, copy, first, max_bytes)
        runtime.offload(Lane.READ, job, warmed)

    def verify(self, offset: int, max_bytes: int) -> None:
        """Check a range now, whatever is known of it. Damage shows in `damaged_at`."""
        self.warm(offset, max_bytes, lambda _: None)

    def _rewrite_index(self, segment: Segment, finish: Callable[[], None]) -> None:
        logger.warning("%s: rebuilt the index of segment %s", self.folder, segment.stem)
        if not segment.unloaded_marks:
            segment.saved_marks = segment.saved_crc = 0
            self._changed = True
        finish()

    def _after_truncations(self, action: Callable[[], None]) -> None:
        def chore(finish: Callable[[], None]) -> None:
            self.services.runtime.call_soon(action)
            finish()

        if self.truncations:
            self.chores.add(chore)
        else:
            action()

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
                done(found)

        copies = [segment.copy() for segment in segments]
        search = TimeSearch(
            self.services.files, self.folder, copies, self.start_offset, limit_offset
        )
        runtime.offload(Lane.READ, partial(find, search), searched)

    def truncate(self, offset: int, done: Done) -> None:
        """Durably drop every batch that reaches `offset`. Neither append nor read meanwhile."""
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
            self._warmed = {}
            if isinstance(found, Exception):
                self.fail(found)
            else:
                self._adopt(found)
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
            self._changed = True
            self._drop_segments_below_start()
            self.request_checkpoint()

    def _drop_segments_below_start(self) -> None:
        if self.start_offset == self.end_offset:
            self._try_to_roll()
        count = bisect_right(self.segments, self.start_offset, key=_BASE_OFFSET) - 1
        if count > 0:
            self.replace_segments(0, count, [])

    def _try_to_roll(self) -> None:
        try:
            self._roll()
        except OSError as error:
            logger.warning("%s: cannot begin a new segment: %s", self.folder, error)

    def enforce_retention(self, now_ms: int) -> None:
        if self.truncations or self.failure is not None or self.closed:
            return
        self.producers.expire(now_ms)
        if self.size:
            if self._is_overdue(now_ms):
                self._try_to_roll()
            self._drop_segments_below_start()
            self.advance_start(
                retained_from(self.segments, self.size, self.high_watermark, self._config, now_ms)
            )

    def note_cleaning(self, cleaning: Cleaning) -> None:
        self.cleaning = cleaning
        self._changed = True

    def discard(self, segment: Segment) -> None:
        """Have the next checkpoint remove a segment that never joined the log."""
        self._dropped.append(segment)
        self._changed = True

    def shed_memory(self, now: float) -> None:
        """Forget what has not been of use lately."""
        self._recent.age()
        if self._warmed:
            self._warmed = {key: at for key, at in self._warmed.items() if now - at < _WARM_SECONDS}
        if self._indexed:
            for segment in [key for key, at in self._indexed.items() if now - at >= _INDEX_SECONDS]:
                del self._indexed[segment]
                segment.unload()

    def close(self, keep_data: bool, done: Done) -> None:
        """Refuse all further work at once; `done` is called within the log's last chore."""

        def chore(finish: Callable[[], None]) -> None:
            def saved(error: Exception | None) -> None:
                self._retire_files()
                done(error)
                finish()

            self.write_checkpoint(saved)

        self.closed = True
        self._activate(self._active, self._file)  # leaves the hot paths nothing to go on with
        if not keep_data:
            self.fail(OSError("the log was deleted"))
        self.chores.add(chore)
