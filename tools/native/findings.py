"""The rounds' figures, and how the native path's medians stand against its targets."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

from tools.compare.bench import with_spread

NATIVE = "`native`"
COLUMNAR = "`columnar`, Kafka port"
PERF_TOOLS = "Kafka's perf tools, Kafka port"
COPY = "plain copy"


@dataclass
class Comparison:
    """One figure of one workload, for each contender."""

    title: str
    targets: dict[str, float] = field(default_factory=dict)
    """The native path's ratio to a contender. Meeting any one is enough."""
    lower_is_better: bool = False
    rounds: dict[str, list[float]] = field(default_factory=dict)

    def ratio(self, other: str) -> float:
        return statistics.median(self.rounds[NATIVE]) / statistics.median(self.rounds[other])

    def meets(self, other: str) -> bool:
        ratio, target = self.ratio(other), self.targets[other]
        return ratio <= target if self.lower_is_better else ratio >= target

    @property
    def holds(self) -> bool:
        return not self.targets or any(map(self.meets, self.targets))

    def rows(self) -> Iterator[str]:
        for name, values in self.rounds.items():
            title, ratio, target = self.title, "", ""
            if name != NATIVE:
                title, ratio = "", f"{self.ratio(name):.2f}"
            elif self.targets:
                target = "**met**" if self.holds else "**missed**"
            if name in self.targets:
                bound = f"at {'most' if self.lower_is_better else 'least'} {self.targets[name]:g}"
                target = f"{bound}: {'yes' if self.meets(name) else 'no'}"
            yield f"| {title} | {name} | {with_spread(values)} | {ratio} | {target} |"


HEADING = (
    "| Figure | Client | Median (lowest to highest) | `native` ÷ this | Target |\n"
    "|---|---|---:|---:|---|"
)
