"""Where each leader epoch begins in a log."""

from bisect import bisect_left, bisect_right
from operator import itemgetter

_EPOCH = itemgetter(0)
_OFFSET = itemgetter(1)


class EpochHistory:
    __slots__ = ("starts",)

    def __init__(self, starts: list[tuple[int, int]]) -> None:
        self.starts = starts  # (epoch, its first offset), both rising

    @property
    def last(self) -> int:
        return self.starts[-1][0] if self.starts else -1

    def note(self, epoch: int, offset: int) -> None:
        if epoch > self.last:
            self.starts.append((epoch, offset))

    def at(self, offset: int) -> int:
        count = bisect_right(self.starts, offset, key=_OFFSET)
        return self.starts[count - 1][0] if count else -1

    def end_of(self, epoch: int, log_start: int, log_end: int) -> tuple[int, int]:
        count = bisect_right(self.starts, epoch, key=_EPOCH)
        if not count:
            return -1, log_start
        end = self.starts[count][1] if count < len(self.starts) else log_end
        return self.starts[count - 1][0], end

    def truncate(self, end_offset: int) -> None:
        del self.starts[bisect_left(self.starts, end_offset, key=_OFFSET) :]

    def forget_before(self, offset: int) -> None:
        """Keeps the epoch that covers `offset`."""
        del self.starts[: max(bisect_right(self.starts, offset, key=_OFFSET) - 1, 0)]
