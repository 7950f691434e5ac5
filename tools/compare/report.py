"""The comparison as a Markdown table and as JSON."""

import dataclasses
import json
import statistics
from dataclasses import dataclass, field
from typing import Any

from tools.compare.rounds import Entry
from tools.compare.sides import KAFKA, OURS, TITLES
from tools.compare.workload import Measurement

Rows = dict[tuple[str, str], dict[str, list[float]]]
"""For each workload and figure: each side's value in every round."""


def _figures(done: Measurement) -> dict[str, float]:
    return {
        "records per broker CPU-second": done.records_per_cpu_second,
        "the same, by the brokers' process CPU": done.records_per_process_cpu_second,
        "records/s": done.records_per_second,
        **done.extra,
        "JIT compiler, % of process CPU (not counted)": 100 * done.compiler_share,
        "generator, busy cores": done.cost.generator_cpu_seconds / done.cost.seconds,
        "largest broker, MiB": done.cost.peak_broker_bytes / 2**20,
    }


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _cell(values: list[float]) -> str:
    if not values:
        return "no valid round"
    median = _number(statistics.median(values))
    return f"{median} ({_number(min(values))} to {_number(max(values))})" if values[1:] else median


def _ratio(by_side: dict[str, list[float]]) -> float | None:
    ours, theirs = by_side.get(OURS), by_side.get(KAFKA)
    if not ours or not theirs or not statistics.median(theirs):
        return None
    return statistics.median(ours) / statistics.median(theirs)


@dataclass
class Report:
    sides: list[str]
    rounds: int
    seconds: float
    machine: dict[str, Any]
    idle_bytes: dict[str, int] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def rows(self) -> Rows:
        # A round that was run again counts once, by its last valid attempt.
        valid = {
            (entry.measurement.phase, entry.side, entry.round): entry
            for entry in self.entries
            if not entry.measurement.void
        }
        rows: Rows = {}
        for entry in self.entries:
            is_counted = valid.get((entry.measurement.phase, entry.side, entry.round)) is entry
            for label, value in _figures(entry.measurement).items():
                row = rows.setdefault((entry.measurement.phase, label), {s: [] for s in self.sides})
                if is_counted:
                    row[entry.side].append(value)
        idle = {side: [size / 2**20] for side, size in self.idle_bytes.items()}
        return rows | {("idle", "largest broker, MiB"): idle}

    @property
    def is_complete(self) -> bool:
        measured = [row for (phase, _), row in self.rows().items() if phase != "idle"]
        return all(len(values) == self.rounds for row in measured for values in row.values())

    def all_notes(self) -> list[str]:
        return self.notes + [
            f"Void: {entry.measurement.phase}, round {entry.round}, {TITLES[entry.side]}: {void}."
            for entry in self.entries
            if (void := entry.measurement.void)
        ]

    def markdown(self) -> str:
        has_ratio = len(self.sides) > 1
        headings = ["Workload", "Figure", *map(TITLES.__getitem__, self.sides)]
        headings += ["Ratio"] * has_ratio
        table = [headings, ["---", "---", *["---:"] * (len(headings) - 2)]]
        previous = None
        for (phase, label), row in self.rows().items():
            cells = [
                phase if phase != previous else "",
                label,
                *(_cell(row[s]) for s in self.sides),
            ]
            ratio = _ratio(row)
            table.append(cells + ["-" if ratio is None else f"{ratio:.2f}"] * has_ratio)
            previous = phase
        caption = (
            f"Median (lowest to highest) of {self.rounds} round(s) of {self.seconds:g} s, three "
            f"brokers at RF 3. {self.machine.get('cpuModel', 'Unknown CPU')}; brokers on CPUs "
            f"{self.machine['brokerCpus']}, generator on {self.machine['generatorCpus']}; "
            f"{self.machine.get('fileSystem')} on {self.machine.get('disk')}; "
            f"{self.machine['system']}."
        )
        lines = [f"| {' | '.join(cells)} |" for cells in table]
        return "\n".join([*lines, "", caption, "", *(f"- {note}" for note in self.all_notes())])

    def json(self) -> str:
        figures = [
            {
                "workload": phase,
                "figure": label,
                "rounds": row,
                "median": {side: statistics.median(each) for side, each in row.items() if each},
                "ratio": _ratio(row),
            }
            for (phase, label), row in self.rows().items()
        ]
        whole = {**dataclasses.asdict(self), "notes": self.all_notes(), "figures": figures}
        return json.dumps(whole, indent=2)
