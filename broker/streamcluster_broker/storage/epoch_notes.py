"""A second record of where each leader epoch begins, written ahead of the batch.

No CRC covers a batch's epoch, and the checkpoint knows only the older ones. Without these notes a
flipped bit in the tail could make a short log look the newest, and win an election. The same goes
for its offset, so a note also says whether gaps follow, as in a copy of a log once compacted.
"""

import struct
from bisect import bisect_right
from contextlib import suppress
from zlib import crc32

from streamcluster_broker.storage.files import FileSystem, opened, read_file

_NOTE = struct.Struct(">qi")  # offset, inverted if gaps follow, and epoch; then their CRC
_NOTE_BYTES = _NOTE.size + 4


def notes_path(folder: str) -> str:
    return f"{folder}/epochs"


def _sealed(offset: int, epoch: int) -> bytes:
    note = _NOTE.pack(offset, epoch)
    return note + crc32(note).to_bytes(4, "big")


def write_note(files: FileSystem, folder: str, offset: int, epoch: int, gaps: bool) -> None:
    """It voids every earlier note from `offset` on. The caller flushes it with the batch."""
    path, note = notes_path(folder), _sealed(~offset if gaps else offset, epoch)
    with opened(files, path, create=True) as fd:
        size = files.size(path)
        if files.pwrite(fd, note, size - size % _NOTE_BYTES) < _NOTE_BYTES:
            raise OSError(f"{path} took only part of a write")


class EpochNotes:
    """Blocks. Notes that are torn or damaged say nothing, and are dropped."""

    def __init__(self, files: FileSystem, folder: str) -> None:
        self._offsets: list[int] = []
        self._claims: list[tuple[int, bool]] = []
        with suppress(FileNotFoundError), opened(files, notes_path(folder)) as fd:
            if not self._load(read_file(files, notes_path(folder)) or b""):
                self._offsets, self._claims = [], []
                files.truncate(fd, 0)
            # Recovery makes the batches durable, so their notes must be too.
            files.sync(fd)

    def _load(self, data: bytes) -> bool:
        if len(data) % _NOTE_BYTES:
            return False
        for position in range(0, len(data), _NOTE_BYTES):
            offset, epoch = _NOTE.unpack_from(data, position)
            if data[position : position + _NOTE_BYTES] != _sealed(offset, epoch):
                return False
            offset, gaps = max(offset, ~offset), offset < 0
            kept = bisect_right(self._offsets, offset - 1)
            self._offsets[kept:], self._claims[kept:] = [offset], [(epoch, gaps)]
        return True

    def contradict(self, offset: int, epoch: int) -> bool:
        count = bisect_right(self._offsets, offset)
        return count > 0 and self._claims[count - 1][0] != epoch

    def rule_out_gap(self, offset: int) -> bool:
        count = bisect_right(self._offsets, offset)
        return count > 0 and not self._claims[count - 1][1]
