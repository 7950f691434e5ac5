# cython: language_level=3, binding=False, auto_pickle=False, annotation_typing=False
# cython: nonecheck=True
"""A bounded cache of open segment files, and slices of them. Only the event loop touches it.

A descriptor is closed only while it has no pin, so a job or a slice that holds one never meets a
number that was reused.
"""

import errno
from collections import OrderedDict
from functools import partial

from streamcluster_broker.runtime import Lane, Runtime
from streamcluster_broker.storage.files import FileSystem, read_exactly

OUT_OF_DESCRIPTORS = (errno.EMFILE, errno.ENFILE)


class SharedFile:
    """`fd` is -1 while the file is closed."""

    def __init__(self, cache: "FileCache", path: str) -> None:
        self.path = path
        self.fd = -1
        self.pins = 0
        self.cache = cache
        self._retired = False

    def open(self, create: bool = False) -> int:
        if self.fd < 0:
            self.cache.admit(self, create)
        return self.fd

    def slice(self, position: int, length: int) -> "FileSlice":
        self.open()
        self.pins += 1
        return FileSlice(self, position, length)

    def unpin(self) -> None:
        self.pins -= 1
        if self._retired:
            self.retire()

    def retire(self) -> None:
        """The log is done with the file: close it once nothing else needs it."""
        self._retired = True
        if self.fd >= 0 and not self.pins:
            self.cache.dismiss(self)


class FileSlice:
    """Whole batches in a segment. `fd` stays open until `release`, whatever befalls the segment.

    If the log is truncated meanwhile the file may end early, but it never holds other batches.
    """

    def __init__(self, file: SharedFile, position: int, length: int) -> None:
        self.fd = file.fd
        self.position = position
        self._length = length
        self._file = file

    def __len__(self) -> int:
        return self._length

    def read(self) -> bytes:
        return read_exactly(self._file.cache.files, self.fd, self._length, self.position)

    def release(self) -> None:
        if self.fd >= 0:
            self.fd = -1
            self._file.unpin()


class FileCache:
    """First in, first out: a busy file is reopened now and then, but a hit costs nothing."""

    def __init__(self, files: FileSystem, runtime: Runtime, capacity: int) -> None:
        self.files = files
        self._runtime = runtime
        self._capacity = capacity
        self._open: OrderedDict[SharedFile, None] = OrderedDict()
        self._loans_left = capacity // 8

    def lend(self, file: SharedFile) -> int | None:
        """A descriptor for a job, until `take_back`. None if the job must open its own."""
        if not self._loans_left:
            return None
        try:
            fd = file.open()
        except OSError:
            return None
        file.pins += 1
        self._loans_left -= 1
        return fd

    def take_back(self, file: SharedFile) -> None:
        self._loans_left += 1
        file.unpin()

    def admit(self, file: SharedFile, create: bool) -> None:
        self._shrink_to(self._capacity - 1)
        try:
            file.fd = self.files.open(file.path, create)
        except OSError as error:
            if error.errno not in OUT_OF_DESCRIPTORS:
                raise
            self._shrink_to(len(self._open) // 2)
            file.fd = self.files.open(file.path, create)
        self._open[file] = None

    def dismiss(self, file: SharedFile) -> None:
        # The last close of a deleted file frees its blocks, which waits for the disk.
        self._runtime.offload(Lane.FILES, partial(self.files.close, self._take(file)), _ignore)

    def _shrink_to(self, count: int) -> None:
        for _ in range(len(self._open)):
            if len(self._open) <= count:
                return
            oldest = next(iter(self._open))
            if oldest.pins:
                self._open.move_to_end(oldest)
            else:
                self.files.close(self._take(oldest))

    def _take(self, file: SharedFile) -> int:
        del self._open[file]
        fd, file.fd = file.fd, -1
        return fd


def _ignore(_: object) -> None:
    """The data was flushed or is unwanted, so a failed close loses nothing."""
