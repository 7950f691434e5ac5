"""A set of offsets or positions, kept as ranges."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable

UNBOUNDED = 1 << 62


class Ranges:
    """Each range holds its start and not its end."""

    __slots__ = ("_edges",)

    def __init__(self, pairs: Iterable[tuple[int, int]] = ()) -> None:
        self._edges: list[int] = []  # start, end, start, end, ..., all rising
        for start, end in pairs:
            self.add(start, end)

    def __bool__(self) -> bool:
        return bool(self._edges)

    def pairs(self) -> list[tuple[int, int]]:
        return list(zip(self._edges[::2], self._edges[1::2], strict=True))

    def add(self, start: int, end: int) -> None:
        self._set(start, end, inside=True)

    def remove(self, start: int, end: int) -> None:
        self._set(start, end, inside=False)

    def first_from(self, value: int) -> int:
        """The lowest member that is at least `value`, or UNBOUNDED."""
        count = bisect_right(self._edges, value)
        if count % 2:
            return value
        return self._edges[count] if count < len(self._edges) else UNBOUNDED

    def _set(self, start: int, end: int, inside: bool) -> None:
        if start < end:
            low, high = bisect_left(self._edges, start), bisect_right(self._edges, end)
            sides = ((start, low), (end, high))
            self._edges[low:high] = [edge for edge, count in sides if count % 2 != inside]
