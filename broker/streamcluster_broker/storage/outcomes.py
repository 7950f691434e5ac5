"""The index of a log's finished transactions, in the order of their markers.

The newest entries are in the checkpoint and the rest in files, which the checkpoint lists. Commits
are entered too, so that a truncation knows what it reopens without reading the log. Whatever takes
a `FileSystem` blocks.
"""

import logging
import struct
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct

from streamcluster_broker.storage.files import (
    UNREADABLE,
    FileSystem,
    opened,
    remove_if_present,
    write_all,
)
from streamcluster_broker.storage.layout import is_outcomes_name, outcomes_name

logger = logging.getLogger(__name__)

_BODY = struct.Struct(">qqqqh?x")
_ENTRY = struct.Struct(_BODY.format + "4x")  # then a CRC
ENTRY_BYTES = _ENTRY.size
# Committed entries stay in memory until there are twice this many, so the tail needs no file.
KEPT = 128
# A file is full at this many entries and an eighth of all, so their number grows as a logarithm.
FILE_ENTRIES = 4096
_READ_ENTRIES = 1024


class OutcomesDamagedError(OSError):
    """A file of the index is missing or unreadable. The log itself can give it back."""


class OpenTransaction(NamedTuple):
    first_offset: int
    producer_id: int
    producer_epoch: int


class Outcome(NamedTuple):
    marker: int
    # The first offset of the oldest transaction that was open just before the marker. No later
    # entry has a lower one, so it tells a search when to stop.
    floor: int
    first_offset: int
    producer_id: int
    producer_epoch: int
    aborted: bool

    def pack(self) -> bytes:
        body = _BODY.pack(*self)
        return body + crc32(body).to_bytes(4, "big")


class OutcomeFile(NamedTuple):
    first_marker: int
    last_marker: int
    floor: int
    # No abort in the file has a later marker.
    last_abort: int
    entries: int


class Outcomes(Struct, frozen=True):
    files: tuple[OutcomeFile, ...] = ()
    recent: bytes = b""
    # Entries with a marker below this are void, though a file may still hold them.
    forgotten: int = 0


def entry(data: bytes | bytearray, number: int) -> Outcome:
    return Outcome._make(_ENTRY.unpack_from(data, number * ENTRY_BYTES))


def entries(data: bytes | bytearray, first: int = 0) -> Iterator[Outcome]:
    return (entry(data, number) for number in range(first, len(data) // ENTRY_BYTES))


def count_before(data: bytes | bytearray, marker: int) -> int:
    numbers = range(len(data) // ENTRY_BYTES)
    return bisect_left(numbers, marker, key=lambda n: _ENTRY.unpack_from(data, n * ENTRY_BYTES)[0])


def last_abort_in(data: bytes | bytearray, default: int) -> int:
    latest_first = (entry(data, number) for number in reversed(range(len(data) // ENTRY_BYTES)))
    return next((each.marker for each in latest_first if each.aborted), default)


class _Reader(NamedTuple):
    files: FileSystem
    path: str
    file: OutcomeFile

    def read(self, first: int, count: int) -> bytes:
        try:
            with opened(self.files, self.path) as fd:
                data = self.files.pread(fd, count * ENTRY_BYTES, first * ENTRY_BYTES)
        except OSError as error:
            if not isinstance(error, FileNotFoundError) and error.errno not in UNREADABLE:
                raise
            raise OutcomesDamagedError(f"{self.path}: {error.strerror}") from None
        if len(data) < count * ENTRY_BYTES or data != b"".join(map(Outcome.pack, entries(data))):
            raise OutcomesDamagedError(f"{self.path} is damaged near entry {first}")
        return data

    def marker(self, number: int) -> int:
        return entry(self.read(number, 1), 0).marker

    def count_before(self, marker: int) -> int:
        file = self.file
        # A rebuilt file may have taken the name, and its checkpoint been lost.
        if self.marker(file.entries - 1) != file.last_marker:
            raise OutcomesDamagedError(f"{self.path} is not the file that the checkpoint lists")
        if marker <= file.first_marker:
            return 0
        return bisect_left(range(file.entries), marker, key=self.marker)


def _reader(files: FileSystem, folder: str, file: OutcomeFile) -> _Reader:
    return _Reader(files, f"{folder}/{outcomes_name(file.first_marker)}", file)


def read_filed(
    files: FileSystem, folder: str, listed: tuple[OutcomeFile, ...], marker: int
) -> Iterator[Outcome]:
    """The entries of these files, from a marker's offset on."""
    for file in listed:
        if file.last_marker >= marker:
            reader = _reader(files, folder, file)
            for first in range(reader.count_before(marker), file.entries, _READ_ENTRIES):
                yield from entries(reader.read(first, min(_READ_ENTRIES, file.entries - first)))


def spill(files: FileSystem, folder: str, outcomes: Outcomes, below: int) -> Outcomes:
    """File the older entries with markers below an offset, if there are enough to be worth it."""
    count = count_before(outcomes.recent, below)
    if count < 2 * KEPT:
        return outcomes
    try:
        return file_first(files, folder, outcomes, count - KEPT)
    except OSError as error:
        logger.warning("%s: cannot write the index of transactions: %s", folder, error)
        return outcomes


def file_first(files: FileSystem, folder: str, outcomes: Outcomes, count: int) -> Outcomes:
    if not count:
        return outcomes
    data, rest = outcomes.recent[: count * ENTRY_BYTES], outcomes.recent[count * ENTRY_BYTES :]
    listed = list(outcomes.files)
    if listed and listed[-1].entries < max(FILE_ENTRIES, sum(f.entries for f in listed) // 8):
        file = listed.pop()
    else:
        first = entry(data, 0)
        file = OutcomeFile(first.marker, first.marker, first.floor, -1, 0)
    with opened(files, f"{folder}/{outcomes_name(file.first_marker)}", create=True) as fd:
        write_all(files, fd, data, file.entries * ENTRY_BYTES)
        files.sync(fd)
    grown = file._replace(
        last_marker=entry(data, count - 1).marker,
        last_abort=last_abort_in(data, file.last_abort),
        entries=file.entries + count,
    )
    return Outcomes((*listed, grown), rest, outcomes.forgotten)


def cut(
    files: FileSystem, folder: str, outcomes: Outcomes, offset: int
) -> tuple[Outcomes, list[OpenTransaction]]:
    """Without the markers from `offset` on; and the transactions that began before and are open."""
    start = max(offset, outcomes.forgotten)
    reopened = []
    recent = entries(outcomes.recent, count_before(outcomes.recent, start))
    for run in (read_filed(files, folder, outcomes.files, start), recent):
        for each in run:
            if each.floor >= offset:
                break
            if each.first_offset < offset:
                reopened.append(
                    OpenTransaction(each.first_offset, each.producer_id, each.producer_epoch)
                )
    listed = [file for file in outcomes.files if file.first_marker < offset]
    if listed and listed[-1].last_marker >= offset:
        file = listed.pop()
        reader = _reader(files, folder, file)
        count = reader.count_before(offset)
        last = reader.marker(count - 1)
        listed.append(
            OutcomeFile(file.first_marker, last, file.floor, min(file.last_abort, last), count)
        )
    kept = outcomes.recent[: count_before(outcomes.recent, offset) * ENTRY_BYTES]
    return Outcomes(tuple(listed), kept, min(outcomes.forgotten, offset)), reopened


def stray_names(names: list[str], outcomes: Outcomes) -> list[str]:
    listed = {outcomes_name(file.first_marker) for file in outcomes.files}
    return [name for name in names if is_outcomes_name(name) and name not in listed]


def remove_strays(files: FileSystem, folder: str, outcomes: Outcomes) -> None:
    """Only once the checkpoint is in place. What is left now goes when the log is next opened."""
    with suppress(OSError):
        for name in stray_names(files.list_folder(folder), outcomes):
            remove_if_present(files, f"{folder}/{name}")
