"""What we must reach beside Apache Kafka, and whether we do."""

from dataclasses import dataclass

from tools.compare import names

MET, MISSED, AIM_MET = "met", "missed", "met, aim too"


@dataclass(frozen=True)
class Target:
    """Its bounds are on our figure divided by Kafka's. One without any is only shown."""

    phase: str
    figure: str
    must: float | None = None
    aim: float | None = None
    lower_is_better: bool = False
    aim_in_words: str = ""

    @property
    def measure(self) -> str:
        return f"{self.phase}: {self.figure}"

    def verdict(self, ratio: float | None) -> str:
        """What could not be measured is missed."""
        if self.must is None:
            return ""
        if ratio is None or not self._reaches(ratio, self.must):
            return MISSED
        return AIM_MET if self.aim is not None and self._reaches(ratio, self.aim) else MET

    def bound_in_words(self, bound: float | None) -> str:
        return "" if bound is None else f"{'≤' if self.lower_is_better else '≥'} {bound:g}"

    def _reaches(self, ratio: float, bound: float) -> bool:
        return ratio <= bound if self.lower_is_better else ratio >= bound


MEMORY = Target("Under any load", names.MEMORY, 0.2, 0.1, lower_is_better=True)
TARGETS = [
    *(
        Target(phases[acks], names.PER_CPU, 1.5, 2)
        for acks in names.PRODUCE
        for phases in (names.PRODUCE, names.CONSUME)
    ),
    Target(names.KEYED, names.PER_CPU, 1.2, 2),
    Target(names.COLUMNAR, names.RATE, 1.2, aim_in_words="the disk's or loopback's limit"),
    Target(names.LATENCY, names.P99, 0.7, 0.33, lower_is_better=True),
    Target(names.LATENCY, names.P999, 0.7, 0.33, lower_is_better=True),
    Target(names.FLUSH, names.RATE, 2, 5),
    Target(names.FLUSH_LATENCY, names.P99, 0.5, 0.2, lower_is_better=True),
    MEMORY,
    Target(names.START, names.FIRST_WRITE, 0.25, 0.1, lower_is_better=True),
    Target(names.KILLED, names.GAP, 0.33, 0.1, lower_is_better=True),
    Target(names.FROZEN, names.GAP, 0.33, 0.1, lower_is_better=True),
    *(Target(phase, names.GAP) for phase in names.WITH_OUR_TIMEOUTS.values()),
]
