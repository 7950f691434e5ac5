"""Warms each side until it is level, then alternates measured rounds."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

from tools.compare.sides import Side
from tools.compare.workload import Measurement, Workload

_LEVEL = 1.05
# While the JVM compiles this much, its rate can stay level for minutes and still rise later.
_COMPILER_SHARE = 0.15
_ATTEMPTS_PER_ROUND = 2


@dataclass(frozen=True)
class Entry:
    side: str
    round: int
    measurement: Measurement


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def is_level(passes: list[list[Measurement]]) -> bool:
    """Whether the last pass was no better than the earlier ones in any phase, in rate or CPU."""
    *earlier, last = passes
    return bool(earlier) and all(
        now.compiler_share <= _COMPILER_SHARE
        and now.records_per_second <= _LEVEL * max(each.records_per_second for each in before)
        and now.records_per_process_cpu_second
        <= _LEVEL * max(each.records_per_process_cpu_second for each in before)
        for now, *before in zip(last, *earlier, strict=True)
    )


class Rounds:
    def __init__(self, workload: Workload, sides: list[Side]) -> None:
        self._workload = workload
        self._sides = sides

    def warm(self, side: Side, most_passes: int, seconds: float) -> list[list[Measurement]]:
        """A JVM runs until it is level. A side that compiles nothing needs one pass."""
        passes: list[list[Measurement]] = []
        while len(passes) < most_passes:
            passes.append(self.run(side, "warm-up", seconds))
            if not side.is_jvm or is_level(passes):
                break
        return passes

    def measure(self, rounds: int, seconds: float) -> Iterator[Entry]:
        """Void attempts are yielded too, so that the report can own up to them."""
        for number in range(1, rounds + 1):
            for side in self._sides:
                for _ in range(_ATTEMPTS_PER_ROUND):
                    done = self.run(side, f"round {number}", seconds)
                    yield from (Entry(side.name, number, each) for each in done)
                    if not any(each.void for each in done):
                        break

    def run(self, side: Side, label: str, seconds: float) -> list[Measurement]:
        resting = [each for each in self._sides if each is not side]
        began = time.monotonic()
        done = self._workload.run(side, resting, seconds)
        took = time.monotonic() - began
        for each in done:
            say(
                f"{label:<8} {side.name:<13} {each.phase}: {each.records_per_second:,.0f}/s, "
                f"{each.records_per_cpu_second:,.0f} per broker CPU-second "
                f"({each.records_per_process_cpu_second:,.0f} by process, "
                f"compiler {each.compiler_share:.0%}); the pass took {took:.0f} s"
                + (f"; void: {each.void}" if each.void else "")
            )
        return done
