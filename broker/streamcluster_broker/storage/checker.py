"""Reads segments for jobs, checking every batch. All here blocks, and works on copies."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial
from typing import NamedTuple

from streamcluster_broker.storage.epochs import EpochHistory
from streamcluster_broker.storage.files import FileSystem, opened
from streamcluster_broker.storage.index import load_index
from streamcluster_broker.storage.layout import data_path
from streamcluster_broker.storage.ranges import UNBOUNDED
from streamcluster_broker.storage.scan import BadBlockError, Batches, checked_batches
from streamcluster_broker.storage.segment import Segment


class Checker(NamedTuple):
    files: FileSystem
    folder: str
    epochs: EpochHistory
    start_offset: int
    # Whether to read past the page cache.
    direct: bool = False
    # The one segment's that will be read, if it is open already.
    fd: int | None = None

    def open(self, segment: Segment) -> AbstractContextManager[int]:
        if self.fd is None:
            return opened(self.files, data_path(self.folder, segment))
        return nullcontext(self.fd)

    def load_index(self, segment: Segment) -> bool:
        return load_index(self.files, self.folder, segment)

    def batches(self, segment: Segment, start: int, end: int) -> Batches:
        """Between two marks' positions. BadBlockError at damage that is not before the log."""
        while start < end:
            try:
                yield from self._walk(segment, start, end)
                return
            except BadBlockError as damage:
                if damage.offsets[1] > self.start_offset:
                    raise
                start = damage.positions[1]

    def damage(self, segment: Segment, start: int, end: int) -> Iterator[BadBlockError]:
        """All the damage between two marks' positions."""
        while start < end:
            try:
                for _ in self._walk(segment, start, end):
                    pass
                return
            except BadBlockError as damage:
                start = damage.positions[1]
                yield damage.with_traceback(None)

    def _walk(self, segment: Segment, start: int, end: int) -> Batches:
        files, path = self.files, data_path(self.folder, segment)
        number = segment.last_mark(UNBOUNDED, start)
        try:
            with ExitStack() as stack:
                if self.direct:
                    read = partial(files.read_direct, path)
                else:
                    fd = stack.enter_context(self.open(segment))
                    files.expect_sequential(fd)
                    read = partial(files.pread, fd)
                yield from checked_batches(read, segment, self.epochs, number, end)
        except FileNotFoundError:
            raise missing(segment) from None


def missing(segment: Segment) -> BadBlockError:
    offsets = segment.base_offset, segment.end_offset
    return BadBlockError(
        f"{segment.stem}.log is missing", segment.serial, offsets, (0, segment.size)
    )


def blocks_around(segment: Segment, offset: int, max_bytes: int) -> tuple[int, int]:
    """The positions of the marks that enclose whatever a read could return."""
    number = max(segment.last_mark(offset, segment.size), 0)
    reach = segment.mark(number + 1)[1] + max(max_bytes, 0)
    return segment.mark(number)[1], segment.mark(segment.last_mark(UNBOUNDED, reach - 1) + 1)[1]
