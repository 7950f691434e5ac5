"""The highest rate that holds, in a bounded number of trials."""

import math
from collections.abc import Callable

_CLOSE_ENOUGH = 1.1


def highest_rate(holds: Callable[[int], bool], first: int, most_trials: int) -> int | None:
    """Doubles or halves until the answer changes, then narrows. None if no rate was held."""
    held: int | None = None
    missed: int | None = None
    rate = first
    for _ in range(most_trials):
        if holds(rate):
            held = rate
        else:
            missed = rate
        if held is None:
            rate = max(rate // 2, 1)
        elif missed is None:
            rate *= 2
        elif missed <= held * _CLOSE_ENOUGH:
            break
        else:
            rate = round(math.sqrt(held * missed))
    return held
