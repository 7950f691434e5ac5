"""The fields that records of the offsets topic are made of."""

import struct
from typing import Any

INT16 = struct.Struct(">h")
INT32 = struct.Struct(">i")
INT64 = struct.Struct(">q")


class UnreadableError(Exception):
    """The bytes are not in a format that this version knows."""


def string(text: str | None) -> bytes:
    if text is None:
        return INT16.pack(-1)
    data = text.encode()
    return INT16.pack(len(data)) + data


def blob(data: bytes) -> bytes:
    return INT32.pack(len(data)) + data


def varint(number: int) -> bytes:
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    out.append(number)
    return bytes(out)


def tagged(tag: int, data: bytes) -> bytes:
    return varint(tag) + varint(len(data)) + data


class Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def take(self, count: int) -> bytes:
        end = self._position + count
        if count < 0 or end > len(self._data):
            raise UnreadableError("a field runs past the end of the record")
        data = self._data[self._position : end]
        self._position = end
        return data

    def fields(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.take(layout.size))

    def number(self, layout: struct.Struct) -> int:
        return int(self.fields(layout)[0])

    def varint(self) -> int:
        number = 0
        for shift in range(0, 35, 7):
            byte = self.take(1)[0]
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number
        raise UnreadableError("a varint is too long")

    def text(self, length: int) -> str:
        try:
            return self.take(length).decode()
        except UnicodeDecodeError:
            raise UnreadableError("a string is not UTF-8") from None

    def string(self) -> str:
        return self.text(self.number(INT16))

    def nullable_string(self) -> str | None:
        length = self.number(INT16)
        return None if length < 0 else self.text(length)

    def blob(self) -> bytes:
        return self.take(self.number(INT32))
