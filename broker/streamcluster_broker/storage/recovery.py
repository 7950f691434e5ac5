"""Opens a log's folder: trusts what the checkpoint describes, and checks what came after."""

import logging
from collections import deque
from contextlib import suppress
from functools import cache, partial

from streamcluster_broker.storage import truncation
from streamcluster_broker.storage.checker import Checker
from streamcluster_broker.storage.checkpoint import (
    Checkpoint,
    Contents,
    Scrubbing,
    create_segment,
    load_checkpoint,
)
from streamcluster_broker.storage.epoch_notes import EpochNotes
from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import (
    UNREADABLE,
    FileSystem,
    LogDamagedError,
    cut_file,
    opened,
)
from streamcluster_broker.storage.layout import CHECKPOINT, data_path, parse_segment_name
from streamcluster_broker.storage.outcomes import stray_names
from streamcluster_broker.storage.producers import ProducerTable
from streamcluster_broker.storage.ranges import UNBOUNDED, Ranges
from streamcluster_broker.storage.scan import replay
from streamcluster_broker.storage.segment import Segment, from_summary
from streamcluster_broker.storage.transactions import TransactionTable
from streamcluster_wire.batch import BatchInfo

logger = logging.getLogger(__name__)

_PAGE = 4096


def recover(files: FileSystem, folder: str, now_ms: int, compacted: bool) -> Contents:
    """Blocks. Afterwards all the log's data is durable, and no stray segment is left."""
    files.make_folder(folder)
    names = files.list_folder(folder)
    found = {name: parts for name in names if (parts := parse_segment_name(name))}
    saved = load_checkpoint(files, folder)
    state = saved or Checkpoint(scrubbing=Scrubbing(now_ms))
    segments = [from_summary(summary) for summary in state.segments]
    whole = [_is_whole(files, folder, each, sealed=each is not segments[-1]) for each in segments]

    # Of two files with one base offset the later is a compacted copy, or follows a truncation.
    newer = {
        base: serial
        for base, serial, kind in sorted(found.values())
        if kind == "log" and serial >= state.next_serial
    }
    state.next_serial = max([state.next_serial, *(serial + 1 for _, serial, _ in found.values())])
    if not all(whole):
        # Where a later segment takes up, the checkpoint's last was not the log's end.
        if not whole[-1] and segments[-1].size and segments[-1].end_offset in newer:
            segments.append(Segment(segments[-1].end_offset, newer.pop(segments[-1].end_offset)))
            whole.append(True)
        if (end_offset := _note_losses(files, folder, state, segments, whole)) is not None:
            state.lost_tail = True
            strays = [Segment(*found[name][:2]) for name in _strays(found, segments)]
            return truncation.truncate(end_offset, files, folder, state, strays)
    if not segments and not newer:
        segments.append(create_segment(files, folder, 0, state))
        if not names:
            return Contents(state, segments, checkpointed=True, is_new=True)
        state.lost_tail = True
    elif not segments:
        segments.append(Segment(min(newer), newer.pop(min(newer))))
    # No note tells of the gaps that compaction makes. It always writes a checkpoint and new files.
    may_have_gaps = compacted or (saved is None and state.next_serial > len(segments) + len(newer))
    grew, was_cut = _replay_tail(files, folder, state, segments, newer, now_ms, may_have_gaps)

    unwanted = _strays(found, segments) + [name for name in found if found[name][2] == "tmp"]
    unwanted += stray_names(names, state.outcomes)
    if saved is None and CHECKPOINT in names:
        logger.warning("%s: the checkpoint was damaged, so the whole log was checked", folder)
        unwanted.append(CHECKPOINT)
        state.lost_tail |= was_cut  # nothing says any more how much had been flushed
    if unwanted:
        files.sync_folder(folder)  # a killed process may have left its checkpoint's name unflushed
    for name in unwanted:
        files.remove(f"{folder}/{name}")
    if unwanted or grew:
        files.sync_folder(folder)
    if saved is None and grew:
        files.sync_folder(folder.rpartition("/")[0])
    state.start_offset = max(state.start_offset, segments[0].base_offset)
    return Contents(state, segments, checkpointed=all(whole) and not (grew or state.lost_tail))


def _strays(found: dict[str, tuple[int, int, str]], segments: list[Segment]) -> list[str]:
    kept = {(segment.base_offset, segment.serial) for segment in segments}
    return [name for name, parts in found.items() if parts[:2] not in kept and parts[2] != "tmp"]


def _size_on_disk(files: FileSystem, path: str) -> int:
    """-1 if the file is missing."""
    try:
        return files.size(path)
    except FileNotFoundError:
        return -1


def _is_whole(files: FileSystem, folder: str, segment: Segment, sealed: bool) -> bool:
    path = data_path(folder, segment)
    size = _size_on_disk(files, path)
    if sealed and size > segment.size:
        files.sync_folder(folder)  # finishes a truncation, whose checkpoint must not be undone
        cut_file(files, path, segment.size)
    return size >= segment.size


def _note_losses(
    files: FileSystem, folder: str, state: Checkpoint, segments: list[Segment], whole: list[bool]
) -> int | None:
    """Record what short and missing files have lost. If the log's end, return the new one."""
    checker = Checker(files, folder, EpochHistory(state.epochs), state.start_offset)
    lost = Ranges()
    end_offset = segments[-1].end_offset
    for segment, is_whole in zip(segments, whole, strict=True):
        if is_whole:
            continue
        path = data_path(folder, segment)
        size = _size_on_disk(files, path)
        offset = segment.base_offset
        if size > 0:
            copy = segment.copy()
            checker.load_index(copy)
            start = copy.mark(copy.last_mark(UNBOUNDED, size))[1]
            offset = next(checker.damage(copy, start, copy.size)).offsets[0]
        lost.add(offset, segment.end_offset)
        fault = "is missing" if size < 0 else f"has {size} bytes, but {segment.size} were flushed"
        logger.error("%s %s: records from offset %d are lost", path, fault, offset)
    state.damage = Ranges(state.damage + lost.pairs()).pairs()
    if whole[-1]:
        return None
    return next((start for start, end in lost.pairs() if end == end_offset), end_offset)


def _replay_tail(
    files: FileSystem,
    folder: str,
    state: Checkpoint,
    segments: list[Segment],
    newer: dict[int, int],
    now_ms: int,
    may_have_gaps: bool,
) -> tuple[bool, bool]:
    """Follow the segments for as long as each begins where the last ends.

    Returns whether anything was new, and whether anything had to be cut off.
    """
    epochs = EpochHistory(state.epochs)
    producers = ProducerTable()
    transactions = TransactionTable(state.open_transactions, state.outcomes)
    producers.restore(state.producers, transactions)
    producers.clock_ms = now_ms
    grew = was_cut = False
    notes = cache(partial(EpochNotes, files, folder))

    # Where compaction last left a trace, here or in the log that this one copies. The very last
    # may yet turn out to be damage.
    traces: deque[int] = deque(maxlen=2)

    def doubt(info: BatchInfo, previous_end: int) -> bool:
        if info.record_count < info.offset_span:
            traces.append(info.last_offset + 1)
        elif info.base_offset > previous_end:
            traces.append(info.base_offset)
        is_odd = info.base_offset > previous_end and not may_have_gaps
        if is_odd and notes().rule_out_gap(previous_end):
            return True
        return notes().contradict(info.base_offset, info.leader_epoch)

    def read(fd: int, length: int, position: int) -> bytes:
        transactions.spill_if_crowded(files, folder)
        return _read_until_fault(files, fd, length, position)

    while True:
        segment = segments[-1]
        path = data_path(folder, segment)
        size = files.size(path)
        if size > segment.size:
            grew = True
            segment.first_write_ms = segment.first_write_ms if segment.size else now_ms
            segment.last_write_ms = now_ms
            try:
                with opened(files, path) as fd:
                    _forget_cached_tail(files, fd, segment.size)
                    replay(partial(read, fd), size, segment, epochs, producers, doubt)
            except LogDamagedError as error:
                was_cut = True
                logger.warning("%s: cut at offset %d: %s", path, segment.end_offset, error)
            cut_file(files, path, segment.size)
        if not segment.size or segment.end_offset not in newer:
            break
        grew = True
        segments.append(Segment(segment.end_offset, newer.pop(segment.end_offset)))
    if any(base > segment.end_offset for base in newer):
        was_cut = True
        logger.warning("%s: dropped segments after a gap at offset %d", folder, segment.end_offset)
    thinned_to = max((offset for offset in traces if offset <= segment.end_offset), default=0)
    if thinned_to > state.cleaning.purged.offset:
        # No checkpoint says whether tombstones went too, so they may have.
        state.cleaning = state.cleaning.purged_to(thinned_to, token=now_ms)
    state.producers = producers.snapshot()
    state.open_transactions, state.outcomes = transactions.open_now(), transactions.outcomes()
    return grew, was_cut


def _forget_cached_tail(files: FileSystem, fd: int, position: int) -> None:
    """Linux keeps the pages that it failed to write, marked as clean, so ask the disk."""
    with suppress(OSError):  # what this fails to write is found missing next
        files.sync(fd)
    files.drop_cache(fd, position)


def _read_until_fault(files: FileSystem, fd: int, length: int, position: int) -> bytes:
    """Stops short at a bad sector, so that the log is cut there and no sooner."""
    try:
        return files.pread(fd, length, position)
    except OSError as error:
        if error.errno not in UNREADABLE:
            raise
    if length <= _PAGE:
        return b""
    half = length // 2
    first = _read_until_fault(files, fd, half, position)
    if len(first) < half:
        return first
    return first + _read_until_fault(files, fd, length - half, position + half)
