"""What the targets do to a fuzzer's bytes before they use them."""

from array import array

from crc32c import crc32c

from streamcluster_wire.batch import HEADER_SIZE


def exact(data: bytes) -> memoryview:
    """A writable copy with nothing after it. `bytes` ends in a zero that would hide an overrun."""
    view = memoryview(array("B", [0]) * len(data))
    view[:] = data
    return view


def mend_checksum(data: bytearray, start: int) -> int:
    """No fuzzer guesses a CRC. Returns where the batch at `start` ends, or else the data."""
    end = start + 12 + int.from_bytes(data[start + 8 : start + 12])
    if not start + HEADER_SIZE <= end <= len(data):
        return len(data)
    data[start + 17 : start + 21] = crc32c(data[start + 21 : end]).to_bytes(4)
    return end
