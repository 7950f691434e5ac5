"""What a soak saw, and whether that passes."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

MIB = 1 << 20
# From the second quarter of the spared broker's life to the last; the first is its warm-up.
MOST_MEMORY_GROWTH = 0.1
MOST_DESCRIPTOR_GROWTH = 0.25
FEWEST_SAMPLES = 20


class Usage(NamedTuple):
    """Of all of one broker's processes."""

    # Not backed by files, since the kernel takes and returns those pages as it likes.
    memory_bytes: int
    descriptors: int


@dataclass
class Report:
    # These two list all that was asked for, so that a zero shows.
    faults: Counter[str]
    acknowledged: dict[str, int]
    elections: int = 0
    # Of the spared broker, each second of one unbroken life.
    usage: list[Usage] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    commits: int = 0
    aborts: int = 0

    def failures(self) -> list[str]:
        counts = {
            **{f"records were acknowledged on {t}": n for t, n in self.acknowledged.items()},
            "transaction was committed": self.commits,
            "transaction was aborted": self.aborts,
            "leader was elected": self.elections,
            **{f"fault of the kind {kind} happened": n for kind, n in self.faults.items()},
        }
        found = [*self.problems, *(f"no {what}" for what, count in counts.items() if not count)]
        if len(self.usage) < FEWEST_SAMPLES:
            return [*found, "the spared broker ran too briefly for its memory to be judged"]
        _, early, _, late = self._quarters()
        if late.memory_bytes > early.memory_bytes * (1 + MOST_MEMORY_GROWTH):
            found.append("the spared broker's memory is not level")
        if late.descriptors > early.descriptors * (1 + MOST_DESCRIPTOR_GROWTH):
            found.append("the spared broker's open files are not level")
        return found

    def describe(self) -> str:
        lines = [f"records acknowledged on {t}: {n:,}" for t, n in self.acknowledged.items()]
        lines += [f"transactions: {self.commits:,} committed, {self.aborts:,} aborted"]
        lines += [f"elections: {self.elections}", f"faults: {self.faults.total()}"]
        lines += [f"  {kind}: {count}" for kind, count in self.faults.items()]
        if len(self.usage) >= FEWEST_SAMPLES:
            quarters = self._quarters()
            lines += [
                f"the spared broker, by quarter of {len(self.usage)} samples with no restart:",
                "  MiB: " + ", ".join(f"{usage.memory_bytes / MIB:.1f}" for usage in quarters),
                "  open files, other than segments: "
                + ", ".join(str(usage.descriptors) for usage in quarters),
            ]
        return "\n".join([*lines, *(f"FAILED: {why}" for why in self.failures())])

    def _quarters(self) -> list[Usage]:
        count = len(self.usage)
        parts = (self.usage[count * i // 4 : count * (i + 1) // 4] for i in range(4))
        return [Usage(*(int(median(column)) for column in zip(*p, strict=True))) for p in parts]
