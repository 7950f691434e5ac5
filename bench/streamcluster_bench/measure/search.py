"""Which rate to try next, in the search for the highest that holds."""

import math

_MOST_TRIALS = 16
_MOST_HALVINGS = 5
_CLOSE_ENOUGH = 1.1


class RateSearch:
    """Doubles or halves the rate until the outcome changes, then narrows the gap."""

    def __init__(self, first: int) -> None:
        self._first = first
        self._trials = 0
        self.highest_held: int | None = None
        self._lowest_missed: int | None = None

    def note(self, rate: int, *, held: bool) -> None:
        self._trials += 1
        if held:
            self.highest_held = rate
        else:
            self._lowest_missed = rate

    def next_rate(self) -> int | None:
        held, missed = self.highest_held, self._lowest_missed
        if self._trials >= _MOST_TRIALS:
            return None
        if missed is None:
            return 2 * held if held else self._first
        if held is None:
            return missed // 2 if missed > 1 and self._trials <= _MOST_HALVINGS else None
        middle = round(math.sqrt(held * missed))
        return middle if missed > held * _CLOSE_ENOUGH and held < middle < missed else None
