"""Kafka's four codecs, with a bound on what a batch may expand to.

cramjam is loaded on first use, so a broker whose clients do not compress never pays for it.
"""

import threading
from enum import IntEnum
from typing import Any

from streamcluster_wire.errors import BatchError, ErrorCode

SCRATCH_SIZE = 1 << 20
_SLICE_SIZE = 1 << 20

# Java's snappy framing: this mark and two version numbers, then blocks, each after its size.
_XERIAL_MARK = b"\x82SNAPPY\x00"
_XERIAL_HEADER_SIZE = 16

_LZ4_MARK = b"\x04\x22\x4d\x18"
_LZ4_INDEPENDENT_BLOCKS = 0x20
_LZ4_BLOCK_CHECKSUMS = 0x10
_LZ4_CONTENT_SIZE = 0x08
_LZ4_CONTENT_CHECKSUM = 0x04


class Compression(IntEnum):
    NONE = 0
    GZIP = 1
    SNAPPY = 2
    LZ4 = 3
    ZSTD = 4


_STREAM_CODECS: dict[int, str] = {
    Compression.GZIP: "gzip",
    Compression.LZ4: "lz4",
    Compression.ZSTD: "zstd",
}


class _PerThread(threading.local):
    scratch: memoryview | None = None


_thread = _PerThread()


def compress(codec: int, data: bytes | bytearray | memoryview) -> memoryview:
    import cramjam

    match codec:
        case Compression.NONE:
            return memoryview(data)
        case Compression.GZIP:
            return memoryview(cramjam.gzip.compress(data, level=6))
        case Compression.SNAPPY:
            return memoryview(cramjam.snappy.compress_raw(data))
        case Compression.LZ4:
            frame = _lz4_frame()
            frame.compress(bytes(data))
            return memoryview(frame.finish())
        case Compression.ZSTD:
            return memoryview(cramjam.zstd.compress(data, level=3))
    raise _unknown(codec)


def compress_in_haste(codec: int, data: bytes | bytearray | memoryview, limit: int) -> memoryview:
    """For an event loop. The two slowest codecs give up once they have written `limit` bytes."""
    import cramjam

    if codec not in (Compression.GZIP, Compression.LZ4):
        return compress(codec, data)
    stream = cramjam.gzip.Compressor(level=1) if codec == Compression.GZIP else _lz4_frame()
    view, packed = memoryview(data), bytearray()
    for start in range(0, len(view), _SLICE_SIZE):
        if start:
            packed += memoryview(stream.flush())
        if len(packed) > limit:
            raise BatchError(
                ErrorCode.MESSAGE_TOO_LARGE,
                f"as {Compression(codec).name.lower()}, a batch takes more than {limit} bytes "
                f"after {start} of its {len(view)}",
            )
        stream.compress(bytes(view[start : start + _SLICE_SIZE]))
    packed += memoryview(stream.finish())
    return memoryview(packed)


def _lz4_frame() -> Any:
    import cramjam

    return cramjam.lz4.Compressor(level=0, content_checksum=False, block_linked=False)


def decompress(codec: int, data: memoryview, limit: int) -> memoryview:
    """Expand `data` to at most `limit` bytes. This thread's next call overwrites the result."""
    import cramjam

    try:
        if codec == Compression.SNAPPY:
            return _expand_snappy(data, limit)
        return _expand_stream(codec, data, limit)
    except cramjam.OutputLimitExceededError:
        raise _too_large(limit) from None
    except cramjam.DecompressionError as error:
        raise _unreadable(codec, str(error)) from None


def _expand_stream(codec: int, data: memoryview, limit: int) -> memoryview:
    import cramjam

    if codec not in _STREAM_CODECS:
        raise _unknown(codec)
    module = getattr(cramjam, _STREAM_CODECS[codec])
    if codec == Compression.LZ4 and not _is_one_independent_lz4_frame(data):
        raise _unreadable(codec, "Java clients can read only one frame of independent blocks")
    output = _scratch()[:limit]
    try:
        return output[: module.decompress_into(data, output)]
    except cramjam.DecompressionError:
        # Damaged, or too large for the scratch space. This call tells which.
        return memoryview(module.decompress(data, max_output_size=limit))


def _is_one_independent_lz4_frame(data: memoryview) -> bool:
    if len(data) < 7 or data[:4] != _LZ4_MARK or not data[4] & _LZ4_INDEPENDENT_BLOCKS:
        return False
    flags = data[4]
    position = 15 if flags & _LZ4_CONTENT_SIZE else 7
    for _ in range(_most_blocks(data)):
        size = int.from_bytes(data[position : position + 4], "little")
        position += 4
        if size == 0:
            return len(data) - position == (4 if flags & _LZ4_CONTENT_CHECKSUM else 0)
        # The top bit marks a block that is stored uncompressed.
        position += size % 2**31 + (4 if flags & _LZ4_BLOCK_CHECKSUMS else 0)
    return False


def _most_blocks(data: memoryview) -> int:
    # Real blocks hold many kilobytes, and never shrink below 32 bytes. A flood of smaller
    # ones would turn a loop over blocks into a loop over bytes.
    return 64 + len(data) // 32


def _expand_snappy(data: memoryview, limit: int) -> memoryview:
    from cramjam import snappy

    blocks = _xerial_blocks(data) if data[: len(_XERIAL_MARK)] == _XERIAL_MARK else [data]
    size = sum(map(snappy.decompress_raw_len, blocks))
    if size > limit:
        raise _too_large(limit)
    output = _scratch() if size <= SCRATCH_SIZE else memoryview(bytearray(size))
    filled = 0
    for block in blocks:
        filled += snappy.decompress_raw_into(block, output[filled:])
    return output[:filled]


def _xerial_blocks(data: memoryview) -> list[memoryview]:
    if int.from_bytes(data[8:12], "big", signed=True) < 1:
        raise _unreadable(Compression.SNAPPY, "Java clients would refuse its framing version")
    most = _most_blocks(data)
    blocks: list[memoryview] = []
    position = _XERIAL_HEADER_SIZE
    while position < len(data):
        start = position + 4
        position = start + int.from_bytes(data[position:start], "big")
        if position > len(data):
            raise _unreadable(Compression.SNAPPY, "a block is cut off")
        if len(blocks) == most:
            raise _unreadable(Compression.SNAPPY, "it has too many blocks for its size")
        blocks.append(data[start:position])
    return blocks


def _scratch() -> memoryview:
    if _thread.scratch is None:
        _thread.scratch = memoryview(bytearray(SCRATCH_SIZE))
    return _thread.scratch


def _unknown(codec: int) -> BatchError:
    return BatchError(ErrorCode.UNSUPPORTED_COMPRESSION_TYPE, f"unknown compression type {codec}")


def _too_large(limit: int) -> BatchError:
    return BatchError(ErrorCode.MESSAGE_TOO_LARGE, f"a batch expands to more than {limit} bytes")


def _unreadable(codec: int, reason: str) -> BatchError:
    # The checksum has passed, so sending it again would not help; CORRUPT_MESSAGE invites that.
    name = Compression(codec).name.lower()
    return BatchError(ErrorCode.INVALID_RECORD, f"a {name} batch cannot be expanded: {reason}")
