"""Warms each side until it is level, then alternates measured rounds."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass

from tools.compare.sides import Side
from tools.compare.workload import Measurement, Workload

_LEVEL = 1.05
# While the JVM compiles this much, its rate can stay level for minutes and still rise later.
_COMPILER_SHARE = 0.15
_WARM_PASS_SECONDS = 8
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
    def __init__(self, workload: Workload, sides: list[Side], seconds: float) -> None:
        self._workload = workload
        self._sides = sides
        self._seconds = seconds

    def warm(self, most_passes: int) -> list[str]:
        """Returns the sides that were still improving after the most passes allowed."""
        while True:
            passes = {side.name: self._warm(side, most_passes) for side in self._sides}
            last = [each for of_side in passes.values() for done in of_side[-1:] for each in done]
            if not (any(each.fault for each in last) and self._workload.ease()):
                return [name for name, done in passes.items() if not done or not is_level(done)]
            say("A side did not hold the rate, so it is halved for both.")

    def measure(self, rounds: int) -> Iterator[Entry]:
        """Void attempts are yielded too, so that the report can own up to them."""
        for number in range(1, rounds + 1):
            for side in self._sides:
                for _ in range(_ATTEMPTS_PER_ROUND):
                    done = self._pass(side, f"round {number}", self._seconds)
                    yield from (Entry(side.name, number, each) for each in done)
                    if not any(each.void for each in done):
                        break

    def _warm(self, side: Side, most_passes: int) -> list[list[Measurement]]:
        passes: list[list[Measurement]] = []
        while len(passes) < most_passes:
            passes.append(self._pass(side, "warm-up", min(self._seconds, _WARM_PASS_SECONDS)))
            if len(passes) >= side.least_warm_passes and is_level(passes):
                break
        return passes

    def _pass(self, side: Side, label: str, seconds: float) -> list[Measurement]:
        resting = [each for each in self._sides if each is not side]
        done = self._workload.run(side, resting, seconds)
        for each in done:
            say(
                f"{label:<8} {side.name:<13} {each.phase}: {each.records_per_second:,.0f}/s, "
                f"{each.records_per_cpu_second:,.0f} per broker CPU-second "
                f"({each.records_per_process_cpu_second:,.0f} by process, "
                f"compiler {each.compiler_share:.0%})"
                + (f"; void: {each.void}" if each.void else "")
            )
        return done
