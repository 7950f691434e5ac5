"""The two Markdown tables: the targets, and the detail behind them."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tools.compare import names
from tools.compare.sides import KAFKA, OURS, TITLES
from tools.compare.targets import MISSED, TARGETS, Target

BySide = Mapping[str, Sequence[float]]
Cells = list[str]

NO_FIGURE = "-"
_PHASES = list(dict.fromkeys([*(target.phase for target in TARGETS), *names.FIRST_READ.values()]))
_COST = [names.RATE, names.PER_CPU, names.COMPILER, names.MEMORY]
_PACED = [names.RATE, names.P50, names.P99, names.P999, names.MEMORY]
# The JSON report has every figure.
_SHOWN = {
    **dict.fromkeys([*names.PRODUCE.values(), *names.CONSUME.values()], _COST),
    **dict.fromkeys(names.FIRST_READ.values(), (names.RATE, names.PER_CPU)),
    names.KEYED: [*_COST, names.BATCH, names.P50, names.P99],
    names.FLUSH: [names.RATE, names.PER_CPU, names.MEMORY],
    names.COLUMNAR: [names.RATE, names.PER_CPU, names.STORED, names.DISK, names.MEMORY],
    names.LATENCY: _PACED,
    names.FLUSH_LATENCY: _PACED,
    names.START: [names.FIRST_WRITE],
    **dict.fromkeys([names.KILLED, names.FROZEN], (names.GAP, names.CALM_GAP)),
    **dict.fromkeys(names.WITH_OUR_TIMEOUTS.values(), (names.GAP,)),
}


def ratio_of(by_side: BySide) -> float | None:
    ours, theirs = by_side.get(OURS), by_side.get(KAFKA)
    if not ours or not theirs or not statistics.median(theirs):
        return None
    return statistics.median(ours) / statistics.median(theirs)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _median(values: Sequence[float]) -> str:
    return _number(statistics.median(values)) if values else NO_FIGURE


def _with_spread(values: Sequence[float]) -> str:
    spread = f" ({_number(min(values))} to {_number(max(values))})" if values[1:] else ""
    return _median(values) + spread


def highest_in(cell: str) -> float:
    return float(cell.split()[-1].rstrip(")").replace(",", ""))


def _ratio_cell(ratio: float | None) -> str:
    return NO_FIGURE if ratio is None else f"{ratio:.{3 if ratio < 0.1 else 2}f}"


def target_cells(target: Target, by_side: BySide, remark: str = "") -> Cells:
    ratio = ratio_of(by_side)
    verdict = target.verdict(ratio)
    verdict = f"**{verdict}**" if verdict == MISSED else verdict
    return [
        *(_median(by_side.get(side, [])) for side in TITLES),
        _ratio_cell(ratio),
        target.bound_in_words(target.must),
        target.aim_in_words or target.bound_in_words(target.aim),
        f"{verdict} ({remark})".strip() if remark else verdict,
    ]


def detail_cells(rows: Mapping[tuple[str, str], BySide]) -> dict[str, list[Cells]]:
    return {
        phase: [
            [
                figure,
                *(_with_spread(by_side.get(side, [])) for side in TITLES),
                _ratio_cell(ratio_of(by_side)),
            ]
            for figure in _SHOWN[phase]
            if (by_side := rows.get((phase, figure)))
        ]
        for phase in dict.fromkeys(phase for phase, _ in rows)
    }


def _table(headings: Cells, alignments: Cells, rows: Iterable[Cells]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, alignments, *rows])


def _rows_in(table: str) -> list[Cells]:
    lines = [line.strip() for line in table.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line[1:-1].split("|")] for line in lines[2:]]


@dataclass
class Tables:
    targets: dict[str, Cells]
    """By measure."""
    detail: dict[str, list[Cells]]
    """By phase."""

    @classmethod
    def parse(cls, targets: str, detail: str) -> "Tables":
        tables = cls({measure: cells for measure, *cells in _rows_in(targets)}, {})
        phase = ""
        for first, *cells in _rows_in(detail):
            phase = first or phase
            tables.detail.setdefault(phase, []).append(cells)
        return tables

    def targets_text(self) -> str:
        headings = ["Measure", *TITLES.values(), "Ratio", "Must reach", "Aim", "Result"]
        measures = [target.measure for target in TARGETS if target.measure in self.targets]
        rows = ([measure, *self.targets[measure]] for measure in measures)
        return _table(headings, ["---", *["---:"] * 3, *["---"] * 3], rows)

    def detail_text(self) -> str:
        rows = (
            ["" if index else phase, *cells]
            for phase in _PHASES
            for index, cells in enumerate(self.detail.get(phase, []))
        )
        headings = ["Workload", "Figure", *TITLES.values(), "Ratio"]
        return _table(headings, ["---", "---", *["---:"] * 3], rows)
