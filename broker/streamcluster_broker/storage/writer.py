"""The writing half of a log: its list of segments, rolling, flushing and checkpoints.

The event loop owns all state here. A job gets copies, paths or pinned descriptors, and whatever
changes the folder (beyond appending and rolling) is a chore, so no two such changes overlap.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from streamcluster_broker.runtime import Lane, Runtime
from streamcluster_broker.storage.checkpoint import Checkpoint, Contents, commit, save_checkpoint
from streamcluster_broker.storage.chores import Chores, Done
from streamcluster_broker.storage.config import LogConfig
from streamcluster_broker.storage.descriptors import FileCache, SharedFile
from streamcluster_broker.storage.epoch_notes import notes_path, write_note
from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import FileSystem
from streamcluster_broker.storage.flusher import Flusher, Unflushed
from streamcluster_broker.storage.index import IndexUpdate
from streamcluster_broker.storage.layout import data_path
from streamcluster_broker.storage.outcomes import remove_strays, spill
from streamcluster_broker.storage.ranges import Ranges
from streamcluster_broker.storage.segment import Segment
from streamcluster_broker.storage.space import SpaceGuard
from streamcluster_broker.storage.tail import Tail
from streamcluster_broker.storage.transactions import CROWD, TransactionTable

logger = logging.getLogger(__name__)

WRITEBACK_BYTES = 8 * 1024 * 1024
# Recovery checks what came after the last checkpoint, so these two bound its work.
CHECKPOINT_BYTES = 128 * 1024 * 1024
CHECKPOINT_SECONDS = 15.0
_NO_NOTE = -2


class Services(NamedTuple):
    """What the logs of one manager share."""

    files: FileSystem
    runtime: Runtime
    cache: FileCache
    flusher: Flusher
    space: SpaceGuard
    paced_writeback: bool


class Capture(NamedTuple):
    """A log at one instant, to be written once its data is flushed."""

    state: Checkpoint
    indexes: list[IndexUpdate]
    dropped: list[Segment]
    has_stray_outcomes: bool

    def write_indexes(self, files: FileSystem, folder: str) -> None:
        for update in self.indexes:
            update.write(files, folder)

    def write(self, files: FileSystem, folder: str, durably: bool) -> bool:
        self.write_indexes(files, folder)
        state = self.state
        state.outcomes = spill(files, folder, state.outcomes, state.high_watermark)
        saved = self._save(files, folder, durably)
        if self.has_stray_outcomes:
            remove_strays(files, folder, state.outcomes)
        return saved

    def _save(self, files: FileSystem, folder: str, durably: bool) -> bool:
        if self.dropped:
            return commit(files, folder, self.state, self.dropped)
        save_checkpoint(files, folder, self.state)
        # Should a crash undo the rename, the older checkpoint is still true.
        if durably or self.state.damage or self.state.lost_tail:
            files.sync_folder(folder)
        return True


class LogWriter(Tail):
    def __init__(
        self, services: Services, folder: str, chores: Chores, config: LogConfig, found: Contents
    ) -> None:
        super().__init__(services.files)
        self.services = services
        self.folder = folder
        self.chores = chores
        self.failure: Exception | None = None
        self.closed = False
        self.is_follower = False
        self._is_urgent = False
        self.high_watermark = found.state.high_watermark
        self.segments: list[Segment] = []
        # How many truncations are waiting or under way.
        self.truncations = 0
        self._config = config
        # Out of the log, but on disk until a checkpoint without them is.
        self._dropped: list[Segment] = []
        self._unflushed_files: list[SharedFile] = []
        # An empty log's folder and first segment may not be durable yet.
        self._unflushed_folders = (
            [] if found.segments[0].size else [folder.rpartition("/")[0], folder]
        )
        self._writeback_running = False
        self._checkpoint_waiting = False
        # Segments with marks in memory, and when those were last of use.
        self._indexed: dict[Segment, float] = {}
        self._adopt(found)

    @property
    def config(self) -> LogConfig:
        return self._config

    @config.setter
    def config(self, config: LogConfig) -> None:
        self._config = config
        self._room = 0

    def _adopt(self, found: Contents) -> None:
        state = found.state
        self._retire_files()
        self.segments = found.segments
        self._dropped = []
        self._indexed = {}
        self._activate(self.segments[-1], self.file_of(self.segments[-1]))
        self.size = sum(segment.size for segment in self.segments)
        self.start_offset = state.start_offset
        self.flushed_offset = self.end_offset
        self.high_watermark = min(max(self.high_watermark, self.start_offset), self.end_offset)
        self.epochs = EpochHistory(state.epochs)
        self.last_epoch = self.epochs.last
        # The next append writes a note, which voids those of batches that are gone.
        self._noted_epoch = _NO_NOTE
        self.transactions = TransactionTable(state.open_transactions, state.outcomes)
        self.producers.restore(state.producers, self.transactions)
        self.cleaning = state.cleaning
        self.scrubbing = state.scrubbing
        self._lost_tail = state.lost_tail
        self.damage = Ranges(state.damage)
        # How much of the active segment the space guard has been told of.
        self._counted_size = self._active.size
        self.checkpoint_failed = False
        self._next_serial = state.next_serial
        self._writeback_position = self._active.size
        self._note_checkpoint(state, self.size)
        self._changed = not found.checkpointed

    def _retire_files(self) -> None:
        _retire([*self._dropped, *self.segments])

    def file_of(self, segment: Segment) -> SharedFile:
        if segment.file is None:
            segment.file = SharedFile(self.services.cache, data_path(self.folder, segment))
        return segment.file

    def new_segment(self, base_offset: int) -> Segment:
        self._next_serial += 1
        return Segment(base_offset, self._next_serial - 1)

    def refusal(self) -> OSError | None:
        """Why the log cannot be used, if it cannot."""
        if self.failure is not None:
            return OSError(f"{self.folder} has failed: {self.failure}")
        return OSError(f"{self.folder} is closed") if self.closed else None

    def fail(self, error: Exception) -> None:
        self.failure = self.failure or error
        self._room = 0

    def _prepare_append(self, size: int) -> None:
        if refusal := self.refusal():
            raise refusal
        if self.truncations:
            raise OSError(f"{self.folder} is being truncated")
        self.withdraw_room()
        allowance = self.services.space.admit(
            size, self._config.compact, self.is_follower, self._is_urgent
        )
        now_ms = self.services.runtime.wall_ms()
        if self._active.size + size > self._config.segment_bytes or self._is_overdue(now_ms):
            self._roll()
        active = self._active
        self._file.open()
        if self._file not in self._unflushed_files[-1:]:
            self._unflushed_files.append(self._file)
            self.services.flusher.note_dirty(self, self._config.flush_ms)
        if not active.size:
            active.first_write_ms = now_ms
        active.last_write_ms = self.producers.clock_ms = now_ms
        self._changed = True
        self.accept_lost_tail()
        self._pace_writeback()
        if self.size - self._checkpoint_size >= CHECKPOINT_BYTES or self.transactions.added > CROWD:
            self.request_checkpoint()
        self.services.space.count(size)
        self._counted_size += size
        self._room = min(self._config.segment_bytes - active.size, WRITEBACK_BYTES // 8, allowance)

    def _note_epoch(self, offset: int, epoch: int, gaps: bool) -> None:
        self._prepare_append(0)
        self._noted_epoch = _NO_NOTE
        write_note(self.services.files, self.folder, offset, epoch, gaps)
        self._unflushed_files.insert(0, SharedFile(self.services.cache, notes_path(self.folder)))
        self._noted_epoch, self._noted_gaps = epoch, gaps

    def accept_lost_tail(self) -> None:
        """Until this, an append or a truncation, each opening of the log reports the loss again."""
        if self._lost_tail:
            self._lost_tail = False
            self._changed = True
            self.request_checkpoint()

    @contextmanager
    def using_reserve(self) -> Iterator[None]:
        """Meanwhile appends may go a little below the disk's watermark."""
        self._is_urgent = True
        try:
            yield
        finally:
            self._is_urgent = False

    def withdraw_room(self) -> None:
        """Tell the space guard what was written, and have the next append ask it again."""
        self.services.space.count(self._active.size - self._counted_size)
        self._counted_size = self._active.size
        self._room = 0

    def _is_overdue(self, now_ms: int) -> bool:
        age = now_ms - self._active.first_write_ms
        return age >= self._config.roll_ms(self.folder, self._active.base_offset)

    def _roll(self) -> None:
        if not self._active.size:
            return
        segment = self.new_segment(self.end_offset)
        file = self.file_of(segment)
        file.open(create=True)
        self.segments.append(segment)
        self._activate(segment, file)
        self._writeback_position = self._counted_size = 0
        self._changed = True
        if self.folder not in self._unflushed_folders:
            self._unflushed_folders.append(self.folder)

    def _try_to_roll(self) -> None:
        try:
            self._roll()
        except OSError as error:
            logger.warning("%s: cannot begin a new segment: %s", self.folder, error)

    def _pace_writeback(self) -> None:
        # Whole pages only: an append to a page under writeback can wait for the disk.
        start, end = self._writeback_position, self._active.size & ~0xFFFF
        services, file = self.services, self._file
        if not services.paced_writeback or self._writeback_running or end - start < WRITEBACK_BYTES:
            return

        def finished(error: Exception | None) -> None:
            self._writeback_running = False
            file.unpin()
            if error is not None:
                self.fail(error)

        self._writeback_running = True
        self._writeback_position = end
        file.pins += 1
        job = partial(services.files.start_writeback, file.fd, start, end - start)
        services.runtime.offload(Lane.FLUSH, job, finished)

    def sync(self, done: Done) -> None:
        """At `done`, all that was appended before this call is durable."""
        self.services.flusher.sync(self, done)

    def take_unflushed(self) -> Unflushed:
        unflushed = Unflushed(self.end_offset, self._unflushed_files, self._unflushed_folders)
        self._unflushed_files, self._unflushed_folders = [], []
        self._writeback_position = self._active.size
        self.withdraw_room()
        return Unflushed(self.flushed_offset, [], []) if self.failure else unflushed

    def put_back_unflushed(self, unflushed: Unflushed) -> None:
        self._unflushed_files = list(dict.fromkeys(unflushed.files + self._unflushed_files))
        self._unflushed_folders = list(dict.fromkeys(unflushed.folders + self._unflushed_folders))

    def replace_segments(self, first: int, count: int, replacement: list[Segment]) -> None:
        """Swap sealed segments in memory. The next checkpoint commits that and frees the files."""
        old = self.segments[first : first + count]
        self.segments[first : first + count] = replacement
        growth = sum(each.size for each in replacement) - sum(each.size for each in old)
        self.size += growth
        self._checkpoint_size += growth
        self._dropped += old
        self._changed = True

    def has_unsaved_changes(self) -> bool:
        return self._changed or self.high_watermark != self._checkpoint_watermark

    def is_checkpoint_due(self, now: float) -> bool:
        return self.has_unsaved_changes() and now - self._checkpoint_time >= CHECKPOINT_SECONDS

    def request_checkpoint(self) -> None:
        def chore(finish: Callable[[], None]) -> None:
            self._checkpoint_waiting = False
            self.write_checkpoint(lambda _: finish())

        if not self._checkpoint_waiting and not self.closed:
            self._checkpoint_waiting = True
            self.chores.add(chore)

    def write_checkpoint(self, done: Done) -> None:
        """Only within a chore. `done` hears of a failed flush; a failed checkpoint only waits."""
        if self.failure is not None or not self.has_unsaved_changes():
            done(self.failure)
            return
        durably = bool(self._dropped) or self.closed or self.start_offset != self._checkpoint_start
        durably |= self.checkpoint_failed  # That one may have held a new start.
        capture = self._capture()

        def flushed(error: Exception | None) -> None:
            if error is not None:
                written(error, error)
                return
            _retire(capture.dropped)
            job = partial(capture.write, self.services.files, self.folder, durably)
            lane = Lane.FILES if durably else Lane.FLUSH
            self.services.runtime.offload(lane, job, partial(written, None))

        def written(flush_error: Exception | None, saved: bool | Exception) -> None:
            if isinstance(saved, Exception):
                if self.failure is None:
                    logger.warning("%s: no checkpoint was written: %s", self.folder, saved)
                self._dropped[:0] = capture.dropped
                self.transactions.has_stray_files |= capture.has_stray_outcomes
            else:
                self.transactions.note_filed(capture.state.outcomes.files)
                for update in capture.indexes:
                    update.confirm()
                    self._indexed[update.segment] = self.services.runtime.now()
            self.checkpoint_failed = saved is not True
            self._changed |= self.checkpoint_failed
            done(flush_error)

        self.sync(flushed)

    def _capture(self) -> Capture:
        updates = [IndexUpdate.of(segment) for segment in self.segments]
        state = Checkpoint(
            segments=[update.segment.summary(update.crc) for update in updates],
            next_serial=self._next_serial,
            start_offset=self.start_offset,
            high_watermark=self.high_watermark,
            epochs=list(self.epochs.starts),
            producers=self.producers.snapshot(),
            open_transactions=self.transactions.open_now(),
            outcomes=self.transactions.outcomes(),
            cleaning=self.cleaning,
            scrubbing=self.scrubbing,
            damage=self.damage.pairs(),
            lost_tail=self._lost_tail,
        )
        dropped, self._dropped = self._dropped, []
        self._note_checkpoint(state, self.size)
        self._changed = False
        self._room = 0
        has_strays, self.transactions.has_stray_files = self.transactions.has_stray_files, False
        self.transactions.added = 0
        return Capture(state, [update for update in updates if update.data], dropped, has_strays)

    def _note_checkpoint(self, state: Checkpoint, size: int) -> None:
        self._checkpoint_time = self.services.runtime.now()
        self._checkpoint_size = size
        self._checkpoint_start = state.start_offset
        self._checkpoint_watermark = state.high_watermark


def _retire(segments: list[Segment]) -> None:
    for segment in segments:
        if segment.file is not None:
            segment.file.retire()
