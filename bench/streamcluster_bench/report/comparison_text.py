"""A comparison as tables, and those as Markdown, as CSV and on the terminal."""

import csv
import io
import re
from typing import Literal

from rich.text import Text

from streamcluster_bench.report.comparison import Comparison, Entry, Row
from streamcluster_bench.report.grids import Cell, Grid, cells, verdict_cell
from streamcluster_bench.report.table import STYLES, print_grid, text_console
from streamcluster_bench.report.words import ABSENT, counted, figure, plain

_TONES: dict[str, Literal["", "good", "bad"]] = {"": "", "better": "good", "worse": "bad"}
# What starts markup, a table cell, an entity, a mention or a formula, and what makes a bare
# address a link. At the start of a list item, also what opens a block.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~#!$@]|:(?=\S)|(?<=www)\.|^[-+=]|^\d+[.)](?= |$)", re.I)
_FORMULA = ("=", "+", "-", "@")


def outcome(comparison: Comparison) -> Cell:
    if comparison.regressions:
        return Cell(counted(len(comparison.regressions), "regression"), "bad")
    return Cell("not comparable", "bad") if comparison.unmatched else Cell("no regression", "good")


def rule(comparison: Comparison) -> str:
    limits = comparison.tolerances
    return (
        f"A regression is a verdict other than sustained, a rate over {limits.throughput * 100:g}% "
        f"lower, or a p50 or p99 over {limits.latency * 100:g}% and {limits.latency_floor_ms:g} ms "
        "higher, with no overlap between the runs' rounds. Queueing latency is not judged. "
        "Of several rounds, the median and the range are shown."
    )


def figure_grids(comparison: Comparison) -> list[Grid]:
    """The runs' own figures, then a table for each step."""
    (baseline, _), *others = comparison.runs
    headings = ["", f"{baseline} (baseline)"]
    verdicts = [Cell("Verdict"), verdict_cell(comparison.runs[0][1].verdict)]
    for name, result in others:
        headings += [name, "ratio"]
        verdicts += [verdict_cell(result.verdict), Cell("")]
    by_step = {"": [verdicts]}
    for row in comparison.rows:
        by_step.setdefault(row.measure.step, []).append(_cells(row))
    return [Grid(step and f"At {step}", headings, rows) for step, rows in by_step.items()]


def _cells(row: Row) -> list[Cell]:
    baseline, *others = row.entries
    line = [Cell(row.measure.label, aside=row.measure.unit), _value(baseline)]
    for entry in others:
        line += [_value(entry), _ratio(entry)]
    return line


def _value(entry: Entry | None) -> Cell:
    if entry is None:
        return Cell("absent")
    reading = entry.reading
    spread = f"{figure(reading.low)} to {figure(reading.high)}" if reading.rounds > 1 else ""
    asides = [spread, "queueing" if reading.queueing else ""]
    return Cell(figure(reading.value), aside=", ".join(filter(None, asides)))


def _ratio(entry: Entry | None) -> Cell:
    if entry is None:
        return Cell(ABSENT)
    text = ABSENT if entry.ratio is None else f"{entry.ratio:,.2f}\N{MULTIPLICATION SIGN}"
    return Cell(text, _TONES[entry.change], _change(entry))


def _change(entry: Entry) -> str:
    return "regression" if entry.regression else entry.change


def difference_grid(comparison: Comparison) -> Grid | None:
    rows = [
        cells(each.name, *("unset" if value is None else value for value in each.values))
        for each in comparison.differences
    ]
    headings = ["", *(name for name, _ in comparison.runs)]
    return Grid("Unlike settings and environments", headings, rows, figures=False) if rows else None


def _all_grids(comparison: Comparison) -> list[Grid]:
    return [*figure_grids(comparison), *filter(None, [difference_grid(comparison)])]


def print_comparison(comparison: Comparison) -> None:
    console = text_console()
    for grid in _all_grids(comparison):
        print_grid(console, grid)
    console.print(f"\n{rule(comparison)}\n", style="dim", soft_wrap=True)
    for warning in comparison.warnings:
        console.print(Text(f"warning: {plain(warning)}", "yellow"), soft_wrap=True)
    for regression in comparison.regressions:
        console.print(Text(f"regression: {plain(regression)}", "red"), soft_wrap=True)
    verdict = outcome(comparison)
    console.print(Text.assemble("Result: ", (verdict.text, f"bold {STYLES[verdict.tone]}")))


def markdown(comparison: Comparison) -> str:
    blocks = [f"## Benchmark comparison: {outcome(comparison).text}"]
    if comparison.regressions:
        blocks.append(_markdown_list(comparison.regressions))
    if comparison.warnings:
        blocks += ["### Warnings", _markdown_list(comparison.warnings), "### Figures"]
    for grid in _all_grids(comparison):
        if grid.title:
            blocks.append(f"### {_escaped(grid.title)}")
        blocks.append(_markdown_table(grid))
    return "\n\n".join([*blocks, rule(comparison)]) + "\n"


def _escaped(text: str) -> str:
    return _MARKDOWN.sub(lambda found: f"{found[0][:-1]}\\{found[0][-1]}", plain(text).strip())


def _markdown_list(items: list[str]) -> str:
    return "\n".join(f"- {_escaped(item)}" for item in items)


def _markdown_table(grid: Grid) -> str:
    def cell(each: Cell) -> str:
        text = f"**{_escaped(each.text)}**" if each.tone == "bad" else _escaped(each.text)
        return f"{text} ({_escaped(each.aside)})" if each.aside else text

    rulers = ["---", *["--:" if grid.figures else "---"] * (len(grid.headings) - 1)]
    lines = [map(_escaped, grid.headings), rulers, *(map(cell, row) for row in grid.rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def as_csv(comparison: Comparison) -> str:
    """A line for each figure of each run, with bare numbers."""
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(
        ["run", "verdict", "step", "figure", "unit", "value", "min", "max", "ratio", "change"]
    )
    for index, (name, result) in enumerate(comparison.runs):
        for row in comparison.rows:
            if entry := row.entries[index]:
                measure, reading = row.measure, entry.reading
                texts = [name, result.verdict.value, measure.step, measure.label, measure.unit]
                numbers = [reading.value, reading.low, reading.high, entry.ratio]
                writer.writerow(
                    [
                        *map(_no_formula, texts),
                        *(each if each is None else round(each, 4) for each in numbers),
                        "queueing" if reading.queueing else _change(entry),
                    ]
                )
    return out.getvalue()


def _no_formula(text: str) -> str:
    text = plain(text)
    return f"'{text}" if text.lstrip().startswith(_FORMULA) else text
