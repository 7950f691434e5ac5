"""Between Arrow arrays and a column's buffers. Imported only when one is met or asked for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

try:
    import pyarrow as pa
except ImportError:
    raise ImportError("Arrow arrays need pyarrow: install streamcluster[arrow]") from None


def spans_of(array: Any) -> tuple[Any, NDArray[np.int64], NDArray[np.int64]]:
    """Data, starts and sizes. One chunk of plain binary, text or fixed width is not copied."""
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if array.type in (pa.binary_view(), pa.string_view()) or pa.types.is_null(array.type):
        array = array.cast(pa.large_binary())
    first, count = array.offset, len(array)
    if not count:
        return b"", np.empty(0, np.int64), np.empty(0, np.int64)
    is_large = array.type in (pa.large_binary(), pa.large_string())
    if is_large or array.type in (pa.binary(), pa.string()):
        _, offsets, data = array.buffers()
        edges = np.frombuffer(offsets, np.int64 if is_large else np.int32, first + count + 1)
        edges = edges[first:].astype(np.int64, copy=False)
        starts, sizes = edges[:-1], np.diff(edges)
    else:
        width = _width(array.type)
        data = array.buffers()[1]
        starts = np.arange(first, first + count, dtype=np.int64) * width
        sizes = np.full(count, width, np.int64)
    if array.null_count:
        sizes[array.is_null().to_numpy(zero_copy_only=False)] = -1
    return b"" if data is None else data, starts, sizes


def _width(kind: Any) -> int:
    try:
        if not kind.num_fields and kind.bit_width % 8 == 0:
            return int(kind.bit_width // 8)
    except ValueError:
        pass
    raise TypeError(f"an Arrow array of {kind} is neither binary, text nor whole bytes wide")


def binary_array(packed: NDArray[np.uint8], sizes: NDArray[np.int64]) -> Any:
    """An array over rows that lie end to end."""
    edges = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(np.maximum(sizes, 0), out=edges[1:])
    valid = np.packbits(sizes >= 0, bitorder="little")
    buffers = [pa.py_buffer(part) for part in (valid, edges, packed)]
    return pa.Array.from_buffers(pa.large_binary(), len(sizes), buffers)
