# cython: language_level=3, auto_pickle=False
"""A column of byte strings that lie anywhere in one buffer. Runs only compiled."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import cython
import cython.cimports.streamcluster_client.spans as sp
import cython.cimports.streamcluster_wire.batch_format as fmt
import numpy as np
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.string import memcpy

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike, NDArray

_INT64 = np.dtype(np.int64)
_empty = np.empty


@cython.final
@cython.cclass
class Column:
    """Row `i` is `data[starts[i] : starts[i] + sizes[i]]`, or null where `sizes[i]` is -1.

    It is a view, and copies nothing. Rows are checked against the buffer when they are used.
    """

    _data: Any
    _starts: Any
    _sizes: Any

    def __init__(self, data: Any, starts: NDArray[np.int64], sizes: NDArray[np.int64]) -> None:
        self._data, self._starts, self._sizes = data, starts, sizes

    @property
    def data(self) -> Any:
        return self._data

    @property
    def starts(self) -> NDArray[np.int64]:
        starts: NDArray[np.int64] = self._starts
        return starts

    @property
    def sizes(self) -> NDArray[np.int64]:
        sizes: NDArray[np.int64] = self._sizes
        return sizes

    @staticmethod
    def of(rows: Any) -> Column:
        """The rows of a NumPy array, an Arrow array, or a list of bytes and None."""
        if isinstance(rows, Column):
            return rows
        if isinstance(rows, (list, tuple)):
            return _pack(rows)
        if isinstance(rows, np.ndarray):
            return _pack(rows.tolist()) if rows.dtype == object else _of_numpy(rows)
        arrow = sys.modules.get("pyarrow")
        if arrow is not None and isinstance(rows, (arrow.Array, arrow.ChunkedArray)):
            from streamcluster_client.arrow import spans_of

            return Column(*spans_of(rows))
        raise TypeError(
            "a column is made from a NumPy array, an Arrow array or a list of bytes,"
            f" not from {type(rows).__name__}"
        )

    def __len__(self) -> int:
        return len(self._sizes)

    def __getitem__(self, index: Any) -> Any:
        """A row as bytes or None, or a slice as a column."""
        if isinstance(index, slice):
            return Column(self._data, self._starts[index], self._sizes[index])
        row = range(len(self))[index]
        return self[row : row + 1].to_list()[0]

    def __iter__(self) -> Iterator[bytes | None]:
        return iter(self.to_list())

    def __repr__(self) -> str:
        return f"<Column of {len(self)} rows>"

    def take(self, indexes: ArrayLike) -> Column:
        """The rows at these indexes, or where this mask is true, still as a view."""
        chosen = np.asarray(indexes)
        if not chosen.size:
            chosen = chosen.astype(np.int64)
        return Column(self.data, self.starts[chosen], self.sizes[chosen])

    def to_list(self) -> list[bytes | None]:
        spans = cython.declare(sp.Spans)
        at: fmt.Pointer = cython.NULL
        row: cython.Py_ssize_t
        rows: list[bytes | None] = []
        try:
            sp.hold(self, cython.address(spans))
            for row in range(spans.sizes.count):
                size: cython.longlong = sp.locate(cython.address(spans), row, cython.address(at))
                text = cython.cast(cython.p_char, at)
                rows.append(None if size < 0 else PyBytes_FromStringAndSize(text, size))
            return rows
        finally:
            sp.release(cython.address(spans))

    def to_numpy(self, dtype: DTypeLike) -> NDArray[Any]:
        """A new array with one item of `dtype` for each row. `("f4", 3)` gives three."""
        kind = np.dtype(dtype)
        if kind.hasobject or not kind.itemsize:
            raise TypeError(f"{kind} has no fixed width; use to_list or to_arrow")
        if len(misfits := np.flatnonzero(self.sizes != kind.itemsize)):
            size = self.sizes[misfits[0]]
            found = "is null" if size == -1 else f"has {size} bytes"
            raise ValueError(f"row {misfits[0]} {found}, but {kind} takes {kind.itemsize}")
        return np.frombuffer(_gather(self), kind)

    def to_arrow(self) -> Any:
        """A new `pyarrow.LargeBinaryArray`."""
        from streamcluster_client.arrow import binary_array

        return binary_array(_gather(self), self.sizes)


@cython.cfunc
def _of_numpy(array: Any) -> Column:
    if array.ndim == 0 or array.dtype.hasobject:
        raise TypeError(f"an array of shape {array.shape} and type {array.dtype} has no plain rows")
    count = len(array)
    width = array.nbytes // count if count else 0
    data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    starts = np.arange(0, count * width, width, dtype=_INT64) if width else np.zeros(count, _INT64)
    sizes = _empty(count, _INT64)
    sizes.fill(width)
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        sizes[np.ma.getmaskarray(array).reshape(count, -1).any(axis=1)] = -1
    return Column(data, starts, sizes)


@cython.cfunc
def _as_bytes(item: Any) -> bytes:
    try:
        return bytes(memoryview(item))
    except TypeError:
        hint = "; encode it first" if isinstance(item, str) else ""
        raise TypeError(f"a row is bytes or None, not {type(item).__name__}{hint}") from None


@cython.cfunc
def _pack(items: Sequence[Any]) -> Column:
    # A private copy, so that the sizes counted are the sizes written.
    rows = [item if item is None or type(item) is bytes else _as_bytes(item) for item in items]
    row: bytes | None
    total: cython.Py_ssize_t = 0
    for row in rows:
        if row is not None:
            total += len(row)
    data = PyBytes_FromStringAndSize(cython.NULL, total)
    column: Column = Column(data, _empty(len(rows), _INT64), _empty(len(rows), _INT64))
    starts: cython.p_longlong = _first_of(column._starts)
    sizes: cython.p_longlong = _first_of(column._sizes)
    index: cython.Py_ssize_t
    total = 0
    for index, row in enumerate(rows):
        starts[index] = total
        sizes[index] = -1
        if row is not None:
            sizes[index] = len(row)
            memcpy(PyBytes_AS_STRING(data) + total, PyBytes_AS_STRING(row), len(row))
            total += len(row)
    return column


@cython.cfunc
def _first_of(array: Any) -> cython.p_longlong:
    """Valid while the array lives: only for one that nobody else can resize."""
    held = cython.declare(fmt.Held)
    first: fmt.Pointer = fmt.hold(array, cython.address(held), True)
    fmt.release(cython.address(held))
    return cython.cast(cython.p_longlong, first)


@cython.cfunc
def _gather(column: Column) -> Any:
    """The rows end to end, in a new array of bytes."""
    spans = cython.declare(sp.Spans)
    at: fmt.Pointer = cython.NULL
    row: cython.Py_ssize_t
    try:
        sp.hold(column, cython.address(spans))
        total: cython.longlong = sp.measure(cython.address(spans))
        packed = _empty(total, np.uint8)
        target: fmt.Pointer = cython.cast(fmt.Pointer, _first_of(packed))
        for row in range(spans.sizes.count):
            size: cython.longlong = sp.locate(cython.address(spans), row, cython.address(at))
            if size > total:
                raise ValueError("a column changed while it was read")
            if size > 0:
                memcpy(target, at, size)
                target += size
                total -= size
        return packed
    finally:
        sp.release(cython.address(spans))
