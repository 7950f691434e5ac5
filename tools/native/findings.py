"""The rounds' figures, and how the native path's medians stand against its targets."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

from tools.compare.bench import with_spread

NATIVE = "`native`"
UNIX = "`native`, Unix socket"
COLUMNAR = "`columnar`, Kafka port"
PERF_TOOLS = "Kafka's perf tools, in a warm JVM"
NEW_PERF_TOOLS = "Kafka's perf tools, each in a new JVM"
COPY = "plain copy"


@dataclass
class Comparison:
    """One figure of one workload, for each contender."""

    title: str
    targets: dict[str, float] = field(default_factory=dict)
    """The native path's ratio to a contender. Any one is enough, over either socket."""
    lower_is_better: bool = False
    rounds: dict[str, list[float]] = field(default_factory=dict)

    def ratio(self, other: str, ours: str = NATIVE) -> float:
        return statistics.median(self.rounds[ours]) / statistics.median(self.rounds[other])

    def meets(self, other: str, ours: str = NATIVE) -> bool:
        ratio, target = self.ratio(other, ours), self.targets[other]
        return ratio <= target if self.lower_is_better else ratio >= target

    def holds_for(self, ours: str) -> bool:
        return ours in self.rounds and any(self.meets(other, ours) for other in self.targets)

    @property
    def holds(self) -> bool:
        return not self.targets or self.holds_for(NATIVE) or self.holds_for(UNIX)

    def rows(self) -> Iterator[str]:
        for name, values in self.rounds.items():
            title, ratio, target = self.title, "", ""
            if name != NATIVE:
                title, ratio = "", f"{self.ratio(name):.2f}"
            if self.targets and name in (NATIVE, UNIX):
                target = "**met**" if self.holds_for(name) else "**missed**"
            if name in self.targets:
                bound = f"at {'most' if self.lower_is_better else 'least'} {self.targets[name]:g}"
                target = f"{bound}: {'yes' if self.meets(name) else 'no'}"
                if UNIX in self.rounds:
                    target += f"; Unix socket: {self.ratio(name, UNIX):.2f}"
            yield f"| {title} | {name} | {with_spread(values)} | {ratio} | {target} |"


HEADING = (
    "| Figure | Client | Median (lowest to highest) | `native` ÷ this | Target |\n"
    "|---|---|---:|---:|---|"
)
