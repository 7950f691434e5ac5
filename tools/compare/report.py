"""What a comparison has measured so far, as Markdown and as JSON."""

import dataclasses
import json
import statistics
from dataclasses import dataclass, field
from typing import Any

from tools.compare import names
from tools.compare.options import FULL_ROUNDS, FULL_SECONDS
from tools.compare.rounds import Entry
from tools.compare.sides import TITLES
from tools.compare.tables import Tables, detail_cells, ratio_of, target_cells
from tools.compare.targets import MEMORY, MISSED, TARGETS, Target
from tools.compare.workload import Measurement

Rows = dict[tuple[str, str], dict[str, list[float]]]
"""For each workload and figure: each side's value in every round."""


@dataclass(frozen=True)
class Sample:
    """One round's figure, of a workload that counts no CPU."""

    phase: str
    figure: str
    side: str
    value: float


def _figures(done: Measurement) -> dict[str, float]:
    return {
        names.PER_CPU: done.records_per_cpu_second,
        "the same, by the brokers' process CPU": done.records_per_process_cpu_second,
        names.RATE: done.records_per_second,
        **done.extra,
        names.COMPILER: 100 * done.compiler_share,
        "generator, busy cores": done.cost.generator_cpu_seconds / done.cost.seconds,
        names.MEMORY: done.cost.peak_broker_bytes / 2**20,
    }


@dataclass
class Report:
    sides: list[str]
    rounds: int
    seconds: float
    machine: dict[str, Any]
    entries: list[Entry] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    """Why a workload did not finish."""
    took_seconds: dict[str, float] = field(default_factory=dict)

    def rows(self) -> Rows:
        # A round that was run again counts once, by its last valid attempt.
        valid = {
            (entry.measurement.phase, entry.side, entry.round): entry
            for entry in self.entries
            if not entry.measurement.void
        }
        rows: Rows = {}

        def row(phase: str, figure: str) -> dict[str, list[float]]:
            return rows.setdefault((phase, figure), {side: [] for side in self.sides})

        for entry in self.entries:
            is_counted = valid.get((entry.measurement.phase, entry.side, entry.round)) is entry
            for figure, value in _figures(entry.measurement).items():
                row(entry.measurement.phase, figure)[entry.side] += [value] * is_counted
        for sample in self.samples:
            row(sample.phase, sample.figure)[sample.side].append(sample.value)
        return rows

    def targets(self) -> dict[Target, dict[str, list[float]]]:
        """Those that this run has a row for."""
        rows = self.rows()
        if sizes := [row for (_, figure), row in rows.items() if figure == names.MEMORY]:
            rows[MEMORY.phase, MEMORY.figure] = {
                side: sorted(size for row in sizes for size in row[side])[-1:]
                for side in self.sides
            }
        return {t: rows[t.phase, t.figure] for t in TARGETS if (t.phase, t.figure) in rows}

    @property
    def has_passed(self) -> bool:
        """With one side there is nothing to miss but a round."""
        return not self.failures and not any(
            self._lacks_rounds(target, row)
            or (self._has_both and target.verdict(ratio_of(row)) == MISSED)
            for target, row in self.targets().items()
        )

    def tables(self) -> Tables:
        targets = {
            target.measure: target_cells(target, row, self._remark(target, row))
            for target, row in self.targets().items()
        }
        return Tables(targets, detail_cells(self.rows()))

    def caption(self) -> str:
        return (
            f"Median (lowest to highest) of {self.rounds} round{'s' * (self.rounds > 1)} of "
            f"{self.seconds:g} s. {self.machine.get('cpuModel', 'Unknown CPU')}; brokers on CPUs "
            f"{self.machine['brokerCpus']}, generator on {self.machine['generatorCpus']}; "
            f"{self.machine.get('fileSystem')} on {self.machine.get('disk')}."
        )

    def all_notes(self) -> list[str]:
        voids = [
            f"Void: {entry.measurement.phase}, round {entry.round}, {TITLES[entry.side]}: {void}."
            for entry in self.entries
            if (void := entry.measurement.void)
        ]
        return [
            *(f"{name} failed: {why}" for name, why in self.failures.items()),
            *self.notes,
            *voids,
        ]

    def markdown(self) -> str:
        tables = self.tables()
        took = ", ".join(f"{name} {seconds:.0f} s" for name, seconds in self.took_seconds.items())
        minutes = sum(self.took_seconds.values()) / 60
        parts = [tables.targets_text()] * self._has_both
        parts += [tables.detail_text(), self.caption(), f"It took {minutes:.1f} minutes: {took}."]
        parts.append("\n".join(f"- {note}" for note in self.all_notes()))
        return "\n\n".join(parts).rstrip() + "\n"

    def json(self) -> str:
        figures = [
            {
                "workload": phase,
                "figure": label,
                "rounds": row,
                "median": {side: statistics.median(each) for side, each in row.items() if each},
                "ratio": ratio_of(row),
            }
            for (phase, label), row in self.rows().items()
        ]
        targets = [
            {
                "measure": target.measure,
                "ratio": ratio_of(row),
                "must": target.must,
                "aim": target.aim,
                "verdict": target.verdict(ratio_of(row)),
            }
            for target, row in self.targets().items()
            if self._has_both
        ]
        derived = {"notes": self.all_notes(), "targets": targets, "figures": figures}
        return json.dumps(dataclasses.asdict(self) | derived, indent=2)

    @property
    def _has_both(self) -> bool:
        return len(self.sides) == len(TITLES)

    def _lacks_rounds(self, target: Target, row: dict[str, list[float]]) -> bool:
        return target is not MEMORY and any(len(values) < self.rounds for values in row.values())

    def _remark(self, target: Target, row: dict[str, list[float]]) -> str:
        if self._lacks_rounds(target, row):
            return "rounds are missing"
        return "short run" if self.rounds < FULL_ROUNDS or self.seconds < FULL_SECONDS else ""
