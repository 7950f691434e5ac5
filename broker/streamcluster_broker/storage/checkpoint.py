"""The checkpoint: which segments make up a log, and all that is known at their end.

Replacing this one file commits a truncation, a compaction or a deletion. It is written only after
the data that it describes is flushed, and a segment is removed only after it has left the file.
"""

from typing import NamedTuple
from zlib import crc32

import msgspec
from msgspec import Struct

from streamcluster_broker.storage.cleaning import Cleaning
from streamcluster_broker.storage.files import (
    FileSystem,
    read_if_readable,
    remove_if_present,
    replace_file,
)
from streamcluster_broker.storage.layout import CHECKPOINT, data_path, index_path
from streamcluster_broker.storage.outcomes import OpenTransaction, Outcomes
from streamcluster_broker.storage.producers import Snapshot
from streamcluster_broker.storage.segment import Segment, Summary


class Scrubbing(Struct, frozen=True):
    """When the whole log was last known to be sound, and how far the next pass has come."""

    finished_ms: int = 0
    offset: int = 0


class Checkpoint(Struct, kw_only=True):
    segments: list[Summary] = []
    # Segment files are numbered as they are made; those from this number on are newer than this.
    next_serial: int = 0
    start_offset: int = 0
    high_watermark: int = 0
    epochs: list[tuple[int, int]] = []
    producers: list[Snapshot] = []
    open_transactions: list[OpenTransaction] = []
    outcomes: Outcomes = Outcomes()
    cleaning: Cleaning = Cleaning()
    scrubbing: Scrubbing = Scrubbing()
    # Ranges of offsets that are known to be unreadable.
    damage: list[tuple[int, int]] = []
    # Flushed data was lost from the end, and the log has not been put to use since.
    lost_tail: bool = False


class Contents(NamedTuple):
    """A log as it is on disk. `segments` stands in for the checkpoint's own list."""

    state: Checkpoint
    segments: list[Segment]
    checkpointed: bool
    is_new: bool = False


def _seal(value: Checkpoint) -> bytes:
    body = msgspec.msgpack.encode(value)
    return crc32(body).to_bytes(4, "big") + body


def load_checkpoint(files: FileSystem, folder: str) -> Checkpoint | None:
    """None if it is missing or damaged."""
    data = read_if_readable(files, f"{folder}/{CHECKPOINT}")
    if not data or crc32(data[4:]) != int.from_bytes(data[:4], "big"):
        return None
    try:
        return msgspec.msgpack.decode(data[4:], type=Checkpoint)
    except msgspec.DecodeError:
        return None


def save_checkpoint(files: FileSystem, folder: str, checkpoint: Checkpoint) -> None:
    replace_file(files, f"{folder}/{CHECKPOINT}", _seal(checkpoint))


def commit(files: FileSystem, folder: str, checkpoint: Checkpoint, dropped: list[Segment]) -> bool:
    """Make the checkpoint durable and remove the segments that it dropped.

    That must work on a full disk, so if the checkpoint cannot be written the old one is removed,
    which costs a full scan at worst. Returns whether a checkpoint is in place.
    """
    saved = _try_to_save(files, folder, checkpoint)
    if not saved:
        remove_if_present(files, f"{folder}/{CHECKPOINT}")
    files.sync_folder(folder)
    for segment in dropped:
        remove_segment(files, folder, segment)
    if not saved:
        saved = _try_to_save(files, folder, checkpoint)
        files.sync_folder(folder)
    return saved


def create_segment(files: FileSystem, folder: str, offset: int, state: Checkpoint) -> Segment:
    segment = Segment(offset, state.next_serial)
    state.next_serial += 1
    files.close(files.open(data_path(folder, segment), create=True))
    return segment


def remove_segment(files: FileSystem, folder: str, segment: Segment) -> None:
    remove_if_present(files, data_path(folder, segment))
    remove_if_present(files, index_path(folder, segment))


def _try_to_save(files: FileSystem, folder: str, checkpoint: Checkpoint) -> bool:
    try:
        save_checkpoint(files, folder, checkpoint)
    except OSError:
        return False
    return True
