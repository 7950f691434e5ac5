"""Which transactions are open in a log, and how the latest ones ended."""

from collections.abc import Iterable

from streamcluster_broker.storage.files import FileSystem
from streamcluster_broker.storage.outcomes import (
    ENTRY_BYTES,
    OpenTransaction,
    Outcome,
    OutcomeFile,
    Outcomes,
    count_before,
    entries,
    entry,
    last_abort_in,
    spill,
)
from streamcluster_broker.storage.ranges import UNBOUNDED
from streamcluster_wire.batch import BatchInfo

# With this many new entries in memory, filing them does not wait for a routine checkpoint.
CROWD = 4096

# A producer's id, and the offsets of its transaction's first batch and of its marker.
Span = tuple[int, int, int]


class TransactionTable:
    __slots__ = (
        "_last_abort",
        "_recent",
        "added",
        "files",
        "forgotten",
        "has_stray_files",
        "last_marker",
        "open",
    )  # fmt: skip

    def __init__(self, open_now: Iterable[OpenTransaction], outcomes: Outcomes) -> None:
        # By producer id, oldest first.
        self.open = {each.producer_id: each for each in open_now}
        self.files = outcomes.files
        self.forgotten = outcomes.forgotten
        # Entries since the last attempt to file some.
        self.added = 0
        self.has_stray_files = False
        self._recent = bytearray(outcomes.recent)
        self._last_abort = last_abort_in(self._recent, -1)
        self.last_marker = self._find_last_marker()

    def _find_last_marker(self) -> int:
        if self._recent:
            return entry(self._recent, len(self._recent) // ENTRY_BYTES - 1).marker
        return self.files[-1].last_marker if self.files else -1

    def record(self, info: BatchInfo, offset: int) -> None:
        """Take in a transactional batch. One that compaction has emptied means nothing."""
        producer_id = info.producer_id
        began = self.open.get(producer_id)
        if began is None:
            if info.record_count and not info.is_control:
                self.open[producer_id] = OpenTransaction(offset, producer_id, info.producer_epoch)
        elif info.is_marker:
            self._recent += Outcome(offset, self._first_open(), *began, not info.is_commit).pack()
            del self.open[producer_id]
            self.added += 1
            self.last_marker = offset
            if not info.is_commit:
                self._last_abort = offset

    def _first_open(self) -> int:
        return next(iter(self.open.values())).first_offset

    def stable_offset(self, high_watermark: int) -> int:
        """Every transaction that begins below the result has its marker below the watermark."""
        if high_watermark > self.last_marker:
            return min(self._first_open(), high_watermark) if self.open else high_watermark
        # Only a recovery files markers that are not known to be committed. A file's floor is low
        # enough for all of them.
        for file in self.files:
            if file.last_marker >= high_watermark:
                return min(file.floor, high_watermark)
        recent = self._recent
        return min(entry(recent, count_before(recent, high_watermark)).floor, high_watermark)

    def recent_aborts(self, start: int, end: int) -> list[Span]:
        spans = []
        if start <= self._last_abort:
            for each in entries(self._recent, count_before(self._recent, start)):
                if each.floor >= end:
                    break
                if each.aborted and each.first_offset < end:
                    spans.append((each.producer_id, each.first_offset, each.marker))
        return spans

    def files_with_aborts(self, start: int, end: int) -> tuple[OutcomeFile, ...]:
        return tuple(file for file in self.files if file.last_abort >= start and file.floor < end)

    def forget_before(self, offset: int) -> None:
        if offset > self.forgotten:
            self.forgotten = offset
            self.note_filed(self.files)

    def note_filed(self, files: tuple[OutcomeFile, ...]) -> None:
        """These files now stand for all entries up to their last."""
        self.files = tuple(file for file in files if file.last_marker >= self.forgotten)
        self.has_stray_files |= len(self.files) < len(files)
        first = max(self.forgotten, files[-1].last_marker + 1 if files else 0)
        del self._recent[: count_before(self._recent, first) * ENTRY_BYTES]
        self.last_marker = self._find_last_marker()

    def spill_if_crowded(self, files: FileSystem, folder: str) -> None:
        """Blocks, so it is for a job's own table."""
        if self.added > CROWD:
            self.added = 0
            self.note_filed(spill(files, folder, self.outcomes(), UNBOUNDED).files)

    def open_now(self) -> list[OpenTransaction]:
        return list(self.open.values())

    def outcomes(self) -> Outcomes:
        return Outcomes(self.files, bytes(self._recent), self.forgotten)
