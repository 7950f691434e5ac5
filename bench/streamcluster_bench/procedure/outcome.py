"""What a step asks for, and what came of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from streamcluster_bench.measure.series import Series
from streamcluster_bench.measure.tally import Fates, RoundTally
from streamcluster_bench.procedure.load import Cost
from streamcluster_bench.result import Backlog, FaultReport


@dataclass(frozen=True)
class Ask:
    """Where a count is set, it replaces the time."""

    label: str
    rate: int | None
    warmup: float
    duration: float
    warmup_records: int | None = None
    records: int | None = None
    rounds: int = 1
    is_trial: bool = False


class TimedRound(NamedTuple):
    tally: RoundTally
    produce_seconds: float
    consume_seconds: float


@dataclass
class Outcome:
    rounds: list[TimedRound] = field(default_factory=list)
    fates: Fates = field(default_factory=Fates)
    series: Series = field(default_factory=Series)
    costs: list[Cost] = field(default_factory=list)
    """Of producing, or of both where the consumers read at the same time."""
    consume_costs: list[Cost] = field(default_factory=list)
    caught_up: bool = False
    read_to_end: bool = True
    was_capped: bool = False
    unsent: int = 0
    backlog: Backlog | None = None
    fault: FaultReport | None = None

    def count(self, fates: Fates, *, read_to_end: bool) -> None:
        self.fates = Fates.merged([self.fates, fates])
        self.read_to_end &= read_to_end
