"""One value in a file of two slots, written in turn.

The file is written out in full when it is made, so saving needs no free space, and a torn write
spoils only the older slot.
"""

import struct
from zlib import crc32

from streamcluster_broker.storage.files import FileSystem, opened, write_all

_CRC = struct.Struct(">I")
_HEADER = struct.Struct(">QI")  # sequence number, length
_VALUE_AT = _CRC.size + _HEADER.size
_PAGE = 4096


class Slots:
    def __init__(self, files: FileSystem, path: str, capacity: int) -> None:
        self._files = files
        self._path = path
        self._capacity = capacity
        self._slot_bytes = -(-(_VALUE_AT + capacity) // _PAGE) * _PAGE
        self._sequence = 0

    def open(self) -> None:
        with opened(self._files, self._path, create=True) as fd:
            size = self._files.size(self._path)
            write_all(self._files, fd, bytes(max(2 * self._slot_bytes - size, 0)), size)
            # Also settles what a killed process wrote, before anyone acts on it.
            self._files.sync(fd)
        if not size:
            self._files.sync_folder(self._path.rpartition("/")[0])
        self._sequence = self._newest()[0]

    def load(self) -> bytes | None:
        return self._newest()[1]

    def save(self, value: bytes) -> None:
        if len(value) > self._capacity:
            raise ValueError(f"{len(value)} bytes do not fit a slot of {self._capacity}")
        sequence = self._sequence + 1
        body = _HEADER.pack(sequence, len(value)) + value
        position = sequence % 2 * self._slot_bytes
        with opened(self._files, self._path) as fd:
            write_all(self._files, fd, _CRC.pack(crc32(body)) + body, position)
            self._files.sync(fd)
        self._sequence = sequence

    def _newest(self) -> tuple[int, bytes | None]:
        newest: tuple[int, bytes | None] = (0, None)
        with opened(self._files, self._path) as fd:
            for position in (0, self._slot_bytes):
                head = self._files.pread(fd, _VALUE_AT, position)
                sequence, length = _HEADER.unpack_from(head, _CRC.size)
                value = self._files.pread(fd, min(length, self._capacity), position + _VALUE_AT)
                sound = crc32(value, crc32(head[_CRC.size :])) == _CRC.unpack_from(head)[0]
                if sound and sequence > newest[0]:
                    newest = (sequence, value)
        return newest
