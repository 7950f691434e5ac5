"""How far a log's compaction has come, and what that means for a copy of it."""

from msgspec import Struct, structs

_MAX_PASSES = 64


class Purge(Struct, frozen=True, array_like=True):
    """Which tombstones and markers are gone, here or in the log that this one was copied from.

    A copy that stops short of `offset` may hold the records that they ended. It can be continued
    only from a log that lacks the very same ones, and equal tokens say that.
    """

    # All that are gone lay below this.
    offset: int = 0
    token: int = 0

    def strands(self, copy: "Purge", copy_end: int) -> bool:
        return copy_end < self.offset and copy != self


class Cleaning(Struct, frozen=True):
    # Below this no record is aborted, and none is superseded by another below it.
    offset: int = 0
    # Where the last pass would have ended, had all the keys fitted in memory.
    goal: int = 0
    # (offset, time) of the passes that left tombstones or markers for a later one to remove.
    passes: tuple[tuple[int, int], ...] = ()
    purged: Purge = Purge()

    def with_purge(self, purged: Purge) -> "Cleaning":
        return structs.replace(self, purged=purged)

    def purged_to(self, offset: int, token: int) -> "Cleaning":
        return self.with_purge(Purge(max(self.purged.offset, offset), token))

    def horizon(self, before_ms: int) -> int:
        """Tombstones below this offset had done their work by the given time."""
        return max((offset for offset, ms in self.passes if ms <= before_ms), default=0)

    def is_all_due(self, before_ms: int) -> bool:
        return bool(self.passes) and self.passes[-1][1] <= before_ms

    def after_pass(self, offset: int, goal: int, horizon: int, left_ms: int | None) -> "Cleaning":
        """`left_ms` is the time, if the pass left anything new that must be removed later."""
        passes = [entry for entry in self.passes if entry[0] > horizon]
        if left_ms is not None:
            passes.append((offset, left_ms))
        if len(passes) > _MAX_PASSES:
            # Forgetting a pass keeps its tombstones until the next: pick the shortest wait.
            waits = [(passes[at + 1][1] - passes[at - 1][1], at) for at in range(1, _MAX_PASSES)]
            del passes[min(waits)[1]]
        return Cleaning(max(offset, self.offset), goal, tuple(passes), self.purged)

    def truncated(self, end: int) -> "Cleaning":
        passes = tuple((min(offset, end), ms) for offset, ms in self.passes)
        # Left any higher, it would strand followers that hold all that is committed.
        purged = Purge(min(self.purged.offset, end), self.purged.token)
        return Cleaning(min(self.offset, end), min(self.goal, end), passes, purged)
