"""Takes the end off a log, or empties it. These jobs block, and work on a copy of its state.

The log goes on in a new segment, so that bytes which a reader still holds are never overwritten.
"""

from streamcluster_broker.storage.checkpoint import Checkpoint, commit
from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import FileSystem, cut_file, opened
from streamcluster_broker.storage.index import IndexUpdate, load_index
from streamcluster_broker.storage.layout import data_path
from streamcluster_broker.storage.producers import ProducerTable
from streamcluster_broker.storage.recovery import Contents, create_segment
from streamcluster_broker.storage.scan import batches
from streamcluster_broker.storage.segment import Segment, from_summary

# How far back to look for a producer that lost more batches than the table can undo.
_REPLAY_BYTES = 64 * 1024 * 1024


def truncate(
    offset: int, files: FileSystem, folder: str, state: Checkpoint, dropped: list[Segment]
) -> Contents:
    segments = [from_summary(summary) for summary in state.segments]
    kept = [segment for segment in segments if segment.base_offset < offset]
    if kept:
        _cut(files, folder, kept[-1], offset)
        offset = kept[-1].end_offset
        if not kept[-1].size:
            kept.pop()
    EpochHistory(state.epochs).truncate(offset)
    _rewind_producers(files, folder, state, kept, offset)
    state.start_offset = min(state.start_offset, offset)
    state.high_watermark = min(state.high_watermark, offset)
    state.cleaning = state.cleaning.truncated(offset)
    contents = _go_on_at(offset, files, folder, state, kept, dropped + segments[len(kept) :])
    if kept:
        cut_file(files, data_path(folder, kept[-1]), kept[-1].size)
    return contents


def restart(
    offset: int, files: FileSystem, folder: str, state: Checkpoint, dropped: list[Segment]
) -> Contents:
    segments = [from_summary(summary) for summary in state.segments]
    empty = Checkpoint(next_serial=state.next_serial, start_offset=offset, high_watermark=offset)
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
    return Contents(state, [from_summary(summary) for summary in state.segments], checkpointed)


def _cut(files: FileSystem, folder: str, segment: Segment, offset: int) -> None:
    """End the segment, in memory only, with its last batch that is wholly below `offset`."""
    if segment.end_offset <= offset:
        return
    load_index(files, folder, segment)
    end = segment.size
    segment.rewind(segment.last_mark(offset, end))
    with opened(files, data_path(folder, segment)) as fd:
        for info, _ in batches(files, fd, segment.size, end):
            if info.last_offset >= offset:
                break
            segment.add(info.last_offset + 1, info.size, info.max_timestamp)
    # The marks that are left are the first ones of the index file as it stands.
    IndexUpdate.of(segment).confirm()


def _rewind_producers(
    files: FileSystem, folder: str, state: Checkpoint, kept: list[Segment], offset: int
) -> None:
    producers = ProducerTable()
    producers.restore(state.producers)
    known_in_part = producers.truncate(offset)
    if known_in_part:
        replayed = ProducerTable()
        skip = sum(segment.size for segment in kept) - _REPLAY_BYTES
        replayed_all = skip <= 0
        for segment in kept:
            if skip < segment.size:
                load_index(files, folder, segment)
                start = segment.mark(segment.last_mark(offset, max(skip, 0)))[1]
                replayed.clock_ms = segment.last_write_ms
                with opened(files, data_path(folder, segment)) as fd:
                    for info, _ in batches(files, fd, start, segment.size):
                        replayed.record(info, info.base_offset)
            skip -= segment.size
        for producer_id in known_in_part:
            producers.complete(producer_id, replayed, replayed_all)
    state.producers = producers.snapshot()
