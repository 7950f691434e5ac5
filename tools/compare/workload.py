"""What a workload offers to the rounds, and what one pass of it yields."""

from dataclasses import dataclass, field
from typing import Protocol

from tools.compare.sides import Side
from tools.compare.window import Cost

RATE_MISSED = "the rate was not held"


@dataclass(frozen=True)
class Measurement:
    phase: str
    records: int
    records_per_second: float
    cost: Cost
    extra: dict[str, float] = field(default_factory=dict)
    """Further figures, by their label in the table."""
    fault: str | None = None
    """How the load fell short, if it did."""

    @property
    def void(self) -> str | None:
        return self.cost.void or self.fault

    @property
    def records_per_cpu_second(self) -> float:
        return self.records / max(self.cost.broker_cpu_seconds, 0.01)

    @property
    def records_per_process_cpu_second(self) -> float:
        return self.records / max(self.cost.broker_process_cpu_seconds, 0.01)

    @property
    def compiler_share(self) -> float:
        """Of the brokers' process CPU."""
        compiler = self.cost.compiler_cpu_seconds
        return compiler / max(compiler + self.cost.broker_process_cpu_seconds, 0.01)


class Workload(Protocol):
    def run(self, side: Side, resting: list[Side], seconds: float) -> list[Measurement]:
        """One pass on a fresh topic: a measurement for each phase."""
