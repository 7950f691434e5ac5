"""Takes the end off a log, or empties it. These jobs block, and work on a copy of its state.

The log goes on in a new segment, so that bytes which a reader still holds are never overwritten.
"""

from contextlib import suppress

from streamcluster_broker.storage.checker import Checker
from streamcluster_broker.storage.checkpoint import Checkpoint, Contents, commit, create_segment
from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import FileSystem, cut_file
from streamcluster_broker.storage.index import IndexUpdate
from streamcluster_broker.storage.layout import data_path
from streamcluster_broker.storage.outcomes import OutcomesDamagedError, cut, remove_strays
from streamcluster_broker.storage.producers import ProducerTable
from streamcluster_broker.storage.ranges import UNBOUNDED, Ranges
from streamcluster_broker.storage.reindex import replay_transactions
from streamcluster_broker.storage.scan import BadBlockError
from streamcluster_broker.storage.segment import Segment, from_summary

# How far back to look for a producer that lost more batches than the table can undo.
_REPLAY_BYTES = 64 * 1024 * 1024


def truncate(
    offset: int, files: FileSystem, folder: str, state: Checkpoint, dropped: list[Segment]
) -> Contents:
    segments = [from_summary(summary) for summary in state.segments]
    kept = [segment for segment in segments if segment.base_offset < offset]
    checker = Checker(files, folder, EpochHistory(list(state.epochs)), start_offset=0)
    damage = Ranges(state.damage)
    if kept:
        _cut(checker, kept[-1], offset, state.start_offset, damage)
        offset = kept[-1].end_offset
        if not kept[-1].size:
            kept.pop()
    EpochHistory(state.epochs).truncate(offset)
    _rewind_producers(checker, state, kept, offset, damage)
    _rewind_transactions(checker, state, kept, offset, damage)
    state.start_offset = min(state.start_offset, offset)
    damage.remove(0, state.start_offset)
    damage.remove(offset, UNBOUNDED)
    state.damage = damage.pairs()
    state.high_watermark = min(state.high_watermark, offset)
    state.cleaning = state.cleaning.truncated(offset)
    contents = _go_on_at(offset, files, folder, state, kept, dropped + segments[len(kept) :])
    if kept:
        with suppress(FileNotFoundError):
            cut_file(files, data_path(folder, kept[-1]), kept[-1].size)
    return contents


def restart(
    offset: int, files: FileSystem, folder: str, state: Checkpoint, dropped: list[Segment]
) -> Contents:
    segments = [from_summary(summary) for summary in state.segments]
    empty = Checkpoint(next_serial=state.next_serial, start_offset=offset, high_watermark=offset)
    empty.scrubbing = state.scrubbing
    return _go_on_at(offset, files, folder, empty, [], dropped + segments)


def _go_on_at(
    offset: int,
    files: FileSystem,
    folder: str,
    state: Checkpoint,
    kept: list[Segment],
    dropped: list[Segment],
) -> Contents:
    segments = [*kept, create_segment(files, folder, offset, state)]
    files.sync_folder(folder)
    state.segments = [segment.summary(segment.saved_crc) for segment in segments]
    checkpointed = commit(files, folder, state, dropped)
    remove_strays(files, folder, state.outcomes)
    return Contents(state, [from_summary(summary) for summary in state.segments], checkpointed)


def _cut(
    checker: Checker, segment: Segment, offset: int, start_offset: int, damage: Ranges
) -> None:
    """End the segment, in memory only, with its last batch that is wholly below `offset`."""
    if segment.end_offset <= offset:
        return
    checker.load_index(segment)
    whole = segment.copy()
    number = segment.last_mark(offset, segment.size)
    segment.rewind(number)
    try:
        for info, _ in checker.batches(whole, segment.size, whole.mark(number + 1)[1]):
            if info.last_offset >= offset:
                break
            segment.add(info.last_offset + 1, info.size, info.max_timestamp)
    except BadBlockError:
        # Records that were to stay are unreadable. They stay as damage, so that the loss is seen.
        if offset > max(segment.end_offset, start_offset):
            damage.add(segment.end_offset, offset)
            _, block_end, timestamp = whole.mark(number + 1)
            segment.add(offset, block_end - segment.size, timestamp)
    # The marks that are left are the first ones of the index file as it stands.
    IndexUpdate.of(segment).confirm()


def _rewind_transactions(
    checker: Checker, state: Checkpoint, kept: list[Segment], offset: int, damage: Ranges
) -> None:
    """A transaction that keeps some records and loses its marker is open again."""
    try:
        state.outcomes, reopened = cut(checker.files, checker.folder, state.outcomes, offset)
    except OutcomesDamagedError:
        table = replay_transactions(checker, kept, lambda found: damage.add(*found.offsets))
        table.forget_before(min(state.outcomes.forgotten, offset))
        state.open_transactions, state.outcomes = table.open_now(), table.outcomes()
    else:
        still_open = [each for each in state.open_transactions if each.first_offset < offset]
        state.open_transactions = sorted(reopened + still_open)


def _rewind_producers(
    checker: Checker, state: Checkpoint, kept: list[Segment], offset: int, damage: Ranges
) -> None:
    producers = ProducerTable()
    producers.restore(state.producers, None)
    known_in_part = producers.truncate(offset)
    if known_in_part:
        replayed = ProducerTable()
        skip = sum(segment.size for segment in kept) - _REPLAY_BYTES
        replayed_all = skip <= 0
        for segment in kept:
            start = segment.size
            if skip < segment.size:
                checker.load_index(segment)
                start = segment.mark(segment.last_mark(offset, max(skip, 0)))[1]
            while start < segment.size:
                replayed.clock_ms = segment.last_write_ms
                try:
                    for info, _ in checker.batches(segment, start, segment.size):
                        replayed.record(info, info.base_offset)
                    break
                except BadBlockError as found:
                    damage.add(*found.offsets)
                    # What came before the damage may not be a producer's latest.
                    replayed, replayed_all, start = ProducerTable(), False, found.positions[1]
            skip -= segment.size
        for producer_id in known_in_part:
            producers.complete(producer_id, replayed, replayed_all)
    state.producers = producers.snapshot()
