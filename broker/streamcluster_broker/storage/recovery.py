"""Opens a log's folder: trusts what the checkpoint describes, and checks what came after."""

import logging
from typing import NamedTuple

from streamcluster_broker.storage.checkpoint import Checkpoint, load_checkpoint
from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import FileSystem, LogDamagedError, cut_file, opened
from streamcluster_broker.storage.layout import CHECKPOINT, data_path, parse_segment_name
from streamcluster_broker.storage.producers import ProducerTable
from streamcluster_broker.storage.scan import replay
from streamcluster_broker.storage.segment import Segment, from_summary

logger = logging.getLogger(__name__)


class Contents(NamedTuple):
    """A log as it is on disk. `segments` stands in for the checkpoint's own list."""

    state: Checkpoint
    segments: list[Segment]
    checkpointed: bool
    is_new: bool = False
    lost_tail: bool = False


def recover(files: FileSystem, folder: str, now_ms: int) -> Contents:
    """Blocks. Afterwards all the log's data is durable, and no stray segment is left."""
    files.make_folder(folder)
    names = files.list_folder(folder)
    found = {name: parts for name in names if (parts := parse_segment_name(name))}
    saved = load_checkpoint(files, folder)
    state = saved or Checkpoint()
    segments = [from_summary(summary) for summary in state.segments]
    for segment in segments:
        _check_size(files, folder, segment, sealed=segment is not segments[-1])

    # Of two files with one base offset the later is a compacted copy, or follows a truncation.
    newer = {
        base: serial
        for base, serial, kind in sorted(found.values())
        if kind == "log" and serial >= state.next_serial
    }
    state.next_serial = max([state.next_serial, *(serial + 1 for _, serial, _ in found.values())])
    if not segments and not newer:
        segments.append(create_segment(files, folder, 0, state))
        if not names:
            return Contents(state, segments, checkpointed=True, is_new=True)
    elif not segments:
        segments.append(Segment(min(newer), newer.pop(min(newer))))
    grew = _replay_tail(files, folder, state, segments, newer, now_ms)

    kept = {(segment.base_offset, segment.serial) for segment in segments}
    strays = [name for name, parts in found.items() if parts[:2] not in kept or parts[2] == "tmp"]
    if saved is None and CHECKPOINT in names:
        logger.warning("%s: the checkpoint was damaged, so the whole log was checked", folder)
        strays.append(CHECKPOINT)
    if strays:
        files.sync_folder(folder)  # a killed process may have left its checkpoint's name unflushed
    for name in strays:
        files.remove(f"{folder}/{name}")
    if strays or grew:
        files.sync_folder(folder)
    if saved is None and grew:
        files.sync_folder(folder.rpartition("/")[0])
    state.start_offset = max(state.start_offset, segments[0].base_offset)
    return Contents(state, segments, checkpointed=not grew)


def create_segment(files: FileSystem, folder: str, offset: int, state: Checkpoint) -> Segment:
    segment = Segment(offset, state.next_serial)
    state.next_serial += 1
    files.close(files.open(data_path(folder, segment), create=True))
    return segment


def _check_size(files: FileSystem, folder: str, segment: Segment, sealed: bool) -> None:
    path = data_path(folder, segment)
    try:
        size = files.size(path)
    except FileNotFoundError:
        raise LogDamagedError(f"{path} is missing") from None
    if size < segment.size:
        raise LogDamagedError(f"{path} has {size} bytes, but {segment.size} were flushed")
    if sealed and size > segment.size:
        files.sync_folder(folder)  # finishes a truncation, whose checkpoint must not be undone
        cut_file(files, path, segment.size)


def _replay_tail(
    files: FileSystem,
    folder: str,
    state: Checkpoint,
    segments: list[Segment],
    newer: dict[int, int],
    now_ms: int,
) -> bool:
    """Follow the segments for as long as each begins where the last ends. True if any was new."""
    epochs = EpochHistory(state.epochs)
    producers = ProducerTable()
    producers.restore(state.producers)
    producers.clock_ms = now_ms
    grew = False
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
                    replay(files, fd, size, segment, epochs, producers)
            except LogDamagedError as error:
                logger.warning("%s: cut at offset %d: %s", path, segment.end_offset, error)
            cut_file(files, path, segment.size)
        if not segment.size or segment.end_offset not in newer:
            break
        grew = True
        segments.append(Segment(segment.end_offset, newer.pop(segment.end_offset)))
    if any(base > segment.end_offset for base in newer):
        logger.warning("%s: dropped segments after a gap at offset %d", folder, segment.end_offset)
    state.producers = producers.snapshot()
    return grew
