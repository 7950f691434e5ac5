"""The reading half of a log: what may be served as it is, what must be checked, what is damaged.

Bytes count as checked if this process wrote or checked them, and they have stayed in the page
cache since.
"""

import logging
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from operator import attrgetter

from streamcluster_broker.runtime import Lane
from streamcluster_broker.storage.checker import Checker
from streamcluster_broker.storage.checkpoint import Contents
from streamcluster_broker.storage.chores import Chores, Done
from streamcluster_broker.storage.config import LogConfig
from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import LogDamagedError
from streamcluster_broker.storage.ranges import UNBOUNDED, Ranges
from streamcluster_broker.storage.reader import ColdError, SegmentReader, Warmed
from streamcluster_broker.storage.scan import BadBlockError
from streamcluster_broker.storage.segment import Segment
from streamcluster_broker.storage.surveys import Survey, survey, warm_segment
from streamcluster_broker.storage.tail import Read
from streamcluster_broker.storage.writer import LogWriter, Services

logger = logging.getLogger(__name__)

# How long a warmed read is remembered, and how long an unused index stays in memory.
_WARM_SECONDS = 5.0
_INDEX_SECONDS = 10.0
# As far as read-ahead can leap over what is cached, if the disk's read_ahead_kb is at most 4,096.
_READ_AHEAD_REACH = 16 << 20

BASE_OFFSET = attrgetter("base_offset")

Job = Callable[[Segment], Survey]
Surveyed = tuple[Segment, Survey] | Exception


class CheckedLog(LogWriter):
    def __init__(
        self, services: Services, folder: str, chores: Chores, config: LogConfig, found: Contents
    ) -> None:
        super().__init__(services, folder, chores, config, found)
        # What opening found: no folder or an empty one; flushed data gone from the log's end.
        self.is_new = found.is_new
        self.lost_tail = found.state.lost_tail
        # The first offset known to be unreadable, and who hears when that is set or lowered.
        self.damaged_at = self._first_damage()
        self.on_damage: Callable[[], None] | None = None
        self._warmed: dict[int, Warmed] = {}
        # The positions that need a check, by the segment's serial number.
        self._unchecked: dict[int, Ranges] = {}
        self._distrust_all()
        if self.lost_tail:
            self.request_checkpoint()

    def checker(self, direct: bool = False, fd: int | None = None) -> Checker:
        epochs = EpochHistory(list(self.epochs.starts))
        return Checker(self.services.files, self.folder, epochs, self.start_offset, direct, fd)

    def _segment_at(self, offset: int) -> Segment:
        if offset >= self.segments[-1].base_offset:
            return self.segments[-1]
        return self.segments[max(bisect_right(self.segments, offset, key=BASE_OFFSET) - 1, 0)]

    def _read_older(self, offset: int, limit_offset: int, max_bytes: int) -> Read | None:
        if self.closed:
            raise OSError(f"{self.folder} is closed")
        segment = self._segment_at(offset)
        first = max(offset, segment.base_offset)
        if first >= min(limit_offset, segment.end_offset):
            return b"", offset
        if self.damaged_at is not None:
            limit_offset = min(limit_offset, self.damage.first_from(first))
            if limit_offset == first:
                raise self._damaged(first)
        if segment in self._indexed:
            self._indexed[segment] = self.services.runtime.now()
        number = segment.last_mark(first, segment.size)
        if number < 0:
            return None
        start, end = segment.mark(number)[1], segment.size
        if unchecked := self._unchecked.get(segment.serial):
            end = min(end, unchecked.first_from(start))
        if (warmed := self._warmed.get(offset)) and warmed.segment is segment:
            end = max(end, warmed.checked_end)
        else:
            warmed = None
        if end == start:
            return None
        reader = SegmentReader(self.services.files, segment, self.file_of(segment), end, warmed)
        try:
            return reader.read(number, first, limit_offset, max_bytes)
        except ColdError:
            is_sure = self._distrust_holes(segment, start, max_bytes)
            self._distrust_blocks(segment, start, start + max_bytes if is_sure else segment.size)
            self._forget_warmed()
            return None
        except (LogDamagedError, FileNotFoundError) as error:
            self.verify(first, max_bytes)
            raise LogDamagedError(f"{self.folder} is damaged near offset {first}") from error

    def _distrust_holes(self, segment: Segment, start: int, max_bytes: int) -> bool:
        """Before a read from the disk: what its read-ahead brings would pass for having stayed.

        False if the system does not say what is absent.
        """
        trusted = Ranges([(start, min(start + max_bytes + _READ_AHEAD_REACH, segment.size))])
        for low, high in self._unchecked.get(segment.serial, Ranges()).pairs():
            trusted.remove(low, high)
        for low, high in trusted.pairs():
            try:
                holes = self.services.files.holes(self.file_of(segment).open(), low, high)
            except OSError:
                return False
            if holes is None:
                return False
            for hole in holes:
                self._distrust_blocks(segment, *hole)
            if holes:
                self._forget_warmed()
        return True

    def _forget_warmed(self) -> None:
        self._warmed = {key: each for key, each in self._warmed.items() if each.is_blind}

    def _damaged(self, offset: int) -> LogDamagedError:
        return LogDamagedError(f"{self.folder} is damaged at offset {offset}")

    def warm(self, offset: int, max_bytes: int, done: Done) -> None:
        """Bring into memory, and check, what `read` lacked."""
        has_looked_ahead = False

        def warmed(result: Surveyed) -> None:
            if isinstance(result, Exception):
                done(result)
                return
            segment, found = result
            first = max(offset, segment.base_offset)
            sound_offset, sound_end = UNBOUNDED, found.end
            if found.damage:
                sound_offset, sound_end = found.damage[0].offsets[0], found.damage[0].positions[0]
            if found.was_cold and not has_looked_ahead:
                self._distrust(segment.serial, found.end, segment.size)
                self._forget_warmed()
            elif found.fetched_bytes:
                # Short of memory, a read evicts what follows it, and its read-ahead refills that.
                self._distrust_blocks(segment, found.end, found.end + 2 * found.fetched_bytes)
                self._forget_warmed()
            if first >= min(sound_offset, self.damage.first_from(first)):
                done(self._damaged(first))
                return
            if unchecked := self._unchecked.get(segment.serial):
                unchecked.remove(found.start, sound_end)
            now = self.services.runtime.now()
            self._warmed[offset] = Warmed(now, segment, sound_end, found.is_blind)
            done(None)

        def job(segment: Segment, fd: int | None) -> Job:
            nonlocal has_looked_ahead
            number = segment.last_mark(max(offset, segment.base_offset), segment.size)
            has_looked_ahead = number >= 0 and self._distrust_holes(
                segment, segment.mark(number)[1], max_bytes
            )
            unchecked = Ranges(self._unchecked.get(segment.serial, Ranges()).pairs())
            return partial(warm_segment, offset, max_bytes, unchecked, self.checker(fd=fd))

        # Read-ahead gathers pace on one descriptor, and then uses pages that are cheaper to send.
        self._survey(offset, Lane.READ, job, warmed, shares_file=True)

    def verify(self, offset: int, max_bytes: int) -> None:
        """Check a range now, whatever is known of it. Damage shows in `damaged_at`."""

        def checked(result: Surveyed) -> None:
            if isinstance(result, Exception) or result[0] is self._active:
                return
            segment, found = result
            # The offset may lie anywhere in its block, so that block does not count.
            block_end = segment.mark(max(segment.last_mark(offset, segment.size), 0) + 1)[1]
            if (rest := max_bytes - max(found.end - block_end, 1)) > 0:
                self.verify(segment.end_offset, rest)

        if offset < self.end_offset:
            self._survey(
                offset,
                Lane.READ,
                lambda *_: partial(survey, offset, max_bytes, self.checker()),
                checked,
            )

    def check_disk(self, offset: int, max_bytes: int, done: Callable[[int], None]) -> None:
        """Check a range as the disk holds it. `done` gets the offset to go on from."""

        def checked(result: Surveyed) -> None:
            if isinstance(result, Exception):
                if not self.closed:
                    logger.warning("%s: cannot check offset %d: %s", self.folder, offset, result)
                done(self._segment_at(offset).end_offset)
            else:
                segment, found = result
                number = segment.last_mark(UNBOUNDED, found.end)
                at_mark = segment.mark(number)[1] == found.end
                done(segment.mark(number)[0] if at_mark else segment.end_offset)

        def job(*_: object) -> Job:
            return partial(survey, offset, max_bytes, self.checker(direct=True))

        self._survey(offset, Lane.CLEAN, job, checked)

    def _survey(
        self,
        offset: int,
        lane: Lane,
        make_job: Callable[[Segment, int | None], Job],
        done: Callable[[Surveyed], None],
        shares_file: bool = False,
    ) -> None:
        """Run a job on the segment that holds `offset`, and again if that changed meanwhile."""
        runtime = self.services.runtime
        if self.closed:
            runtime.call_soon(partial(done, OSError(f"{self.folder} is closed")))
            return
        segment = self._segment_at(offset)
        copy = segment.copy()
        again = partial(self._survey, offset, lane, make_job, done, shares_file)
        file = self.file_of(segment) if shares_file else None
        fd = self.services.cache.lend(file) if file else None

        def surveyed(found: Survey | Exception) -> None:
            if file and fd is not None:
                self.services.cache.take_back(file)
            if self.closed or self.truncations or self._segment_at(offset) is not segment:
                self._after_truncations(again)
            elif isinstance(found, Exception):
                done(found)
            elif not segment.load(copy.marks):
                again()
            else:
                self._indexed[segment] = runtime.now()
                if not found.index_was_sound:
                    self.chores.add(partial(self._rewrite_index, segment))
                for damage in found.damage:
                    self.note_damage(damage)
                done((segment, found))

        runtime.offload(lane, partial(make_job(segment, fd), copy), surveyed)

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

    def note_damage(self, damage: BadBlockError) -> None:
        """Take in what a job found, unless the log has changed so that it no longer applies."""
        if self.refusal() or self.truncations:
            return
        if self._segment_at(damage.offsets[0]).serial != damage.serial:
            return
        self._distrust(damage.serial, *damage.positions)
        known = self.damage.pairs()
        self.damage.add(max(damage.offsets[0], self.start_offset), damage.offsets[1])
        if self.damage.pairs() == known:
            return
        self._warmed = {}
        if damage.serial == self._active.serial:
            self._activate(self._active, self._file)  # the tail forgets the latest batches
            self._try_to_roll()
        if self._update_damaged_at():
            logger.error("%s: %s", self.folder, damage)
        self._changed = True
        self.request_checkpoint()

    def _first_damage(self) -> int | None:
        self.damage.remove(0, self.start_offset)
        return self.damage.first_from(0) if self.damage else None

    def _update_damaged_at(self) -> bool:
        """True if it was set or lowered."""
        before, self.damaged_at = self.damaged_at, self._first_damage()
        if self.damaged_at is None or (before is not None and before <= self.damaged_at):
            return False
        self.services.runtime.call_soon(self._announce_damage)
        return True

    def _announce_damage(self) -> None:
        if self.on_damage is not None and self.damaged_at is not None and not self.closed:
            self.on_damage()

    def _distrust(self, serial: int, start: int, end: int) -> None:
        self._unchecked.setdefault(serial, Ranges()).add(start, end)

    def _distrust_blocks(self, segment: Segment, start: int, end: int) -> None:
        """Checked bytes end only where a batch does. The marks from `start` on are in memory."""
        first = segment.last_mark(UNBOUNDED, start)
        last = max(segment.last_mark(UNBOUNDED, end - 1), first)
        self._distrust(segment.serial, segment.mark(first)[1], segment.mark(last + 1)[1])

    def _distrust_all(self) -> None:
        for segment in self.segments:
            if segment.size:
                self._distrust(segment.serial, 0, segment.size)

    def _adopt_rewritten(self, found: Contents) -> None:
        self._adopt(found)
        self._warmed = {}
        serials = {segment.serial for segment in self.segments}
        self._unchecked = {key: each for key, each in self._unchecked.items() if key in serials}
        self._update_damaged_at()
        if self.damage:
            self._distrust_all()

    def replace_segments(self, first: int, count: int, replacement: list[Segment]) -> None:
        for segment in self.segments[first : first + count]:
            self._unchecked.pop(segment.serial, None)
        super().replace_segments(first, count, replacement)

    def shed_memory(self, now: float) -> None:
        """Forget what has not been of use lately."""
        self._recent.age()
        if self._warmed:
            self._warmed = {
                key: each for key, each in self._warmed.items() if now - each.at < _WARM_SECONDS
            }
        if self._indexed:
            for segment in [key for key, at in self._indexed.items() if now - at >= _INDEX_SECONDS]:
                del self._indexed[segment]
                segment.unload()
