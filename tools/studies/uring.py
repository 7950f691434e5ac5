"""Just enough of io_uring to queue writes. Python has no binding for it."""

import ctypes
import errno
import mmap
import os
import struct

_SETUP, _ENTER = 425, 426
_OP_WRITE, _GET_EVENTS = 23, 1
_SQ_RING, _CQ_RING, _SQ_ENTRIES = 0, 0x8000000, 0x10000000
# Of io_uring_params: both ring sizes; the submissions' tail and array; the completions' head
# and entries.
_PARAMETERS = struct.Struct("=II32x4xI16xI12xI16xI16x")
_SUBMISSION = struct.Struct("=B3xiQQI4xQ24x")
_COMPLETION = struct.Struct("=Qi4x")
_WORD = struct.Struct("=I")
_libc = ctypes.CDLL(None, use_errno=True)


def _call(*arguments: int) -> int:
    while (result := int(_libc.syscall(*map(ctypes.c_long, arguments)))) < 0:
        if (code := ctypes.get_errno()) != errno.EINTR:
            raise OSError(code, os.strerror(code))
    return result


class Ring:
    """Raises OSError where io_uring is missing or forbidden. Queue at most `depth` writes."""

    def __init__(self, depth: int) -> None:
        parameters = ctypes.create_string_buffer(_PARAMETERS.size)
        self._fd = _call(_SETUP, depth, ctypes.addressof(parameters))
        found = _PARAMETERS.unpack(parameters.raw)
        self._sq_size, self._cq_size, self._tail, array, self._head, self._completions = found
        self._sq = mmap.mmap(self._fd, array + self._sq_size * _WORD.size, offset=_SQ_RING)
        cq_bytes = self._completions + self._cq_size * _COMPLETION.size
        self._cq = mmap.mmap(self._fd, cq_bytes, offset=_CQ_RING)
        self._entries = mmap.mmap(self._fd, self._sq_size * _SUBMISSION.size, offset=_SQ_ENTRIES)
        for slot in range(self._sq_size):
            _WORD.pack_into(self._sq, array + slot * _WORD.size, slot)
        self._submitted = self._completed = 0
        self._writing: dict[int, tuple[mmap.mmap, int]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._writing)

    def write(self, fd: int, buffer: mmap.mmap, length: int, position: int) -> None:
        """Leave the buffer alone until `wait` returns it."""
        number, address = self._submitted, ctypes.addressof(ctypes.c_char.from_buffer(buffer))
        at = number % self._sq_size * _SUBMISSION.size
        _SUBMISSION.pack_into(self._entries, at, _OP_WRITE, fd, position, address, length, number)
        self._writing[number] = buffer, length
        self._submitted += 1
        _WORD.pack_into(self._sq, self._tail, self._submitted)
        _call(_ENTER, self._fd, 1, 0, 0, 0, 0)

    def wait(self) -> mmap.mmap:
        """The buffer of the next write to end."""
        _call(_ENTER, self._fd, 0, 1, _GET_EVENTS, 0, 0)
        at = self._completions + self._completed % self._cq_size * _COMPLETION.size
        number, result = _COMPLETION.unpack_from(self._cq, at)
        self._completed += 1
        _WORD.pack_into(self._cq, self._head, self._completed)
        buffer, length = self._writing.pop(number)
        if result < 0:
            raise OSError(-result, os.strerror(-result))
        if result != length:
            raise OSError(f"wrote {result} of {length} bytes")
        return buffer

    def close(self) -> None:
        for mapping in (self._sq, self._cq, self._entries):
            mapping.close()
        os.close(self._fd)
