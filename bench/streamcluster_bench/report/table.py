"""The final table, on standard output."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamcluster_bench.report import facts, grids
from streamcluster_bench.report.grids import Cell, Grid
from streamcluster_bench.report.words import plain
from streamcluster_bench.result import Result

STYLES = {"": "", "good": "green", "bad": "red"}
_PERCENTILES = ("p50", "p90", "p99", "p99.9", "max")
_LOG_WIDTH = 200


def text_console() -> Console:
    """A console that reads no markup in what it prints. A log has no edge to fold figures at."""
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = max(console.width, _LOG_WIDTH)
    return console


def print_result(result: Result) -> None:
    console = text_console()
    heading = plain(f"{result.name}: {facts.workload(result)}")
    console.print(f"\n{heading}", style="bold", soft_wrap=True)
    for grid in grids.steps(result):
        print_grid(console, grid)
    if step := facts.shown_step(result):
        console.print(f"\n At {facts.step_name(step)}", style="bold")
    print_grid(console, grids.main(result, _PERCENTILES))
    if checks := grids.thresholds(result):
        print_grid(console, checks)

    console.print()
    for label, text in [*facts.fates(result), *facts.across_rounds(result), *facts.usage(result)]:
        _print_fact(console, label, text, "")
    for label, text in facts.findings(result):
        _print_fact(console, label, text, "bold")
    for label, text in facts.cautions(result):
        _print_fact(console, label, text, "yellow")
    for note in facts.notes(result):
        _print_fact(console, "Note", note, "")

    verdict = grids.verdict_cell(result.verdict)
    styled = (verdict.text, f"bold {STYLES[verdict.tone]}")
    console.print(Text.assemble("\nVerdict: ", styled, ". ", plain(result.reason)), soft_wrap=True)


def _print_fact(console: Console, label: str, text: str, style: str) -> None:
    console.print(Text(f" {label:<11} {plain(text)}", style), soft_wrap=True)


def print_grid(console: Console, grid: Grid) -> None:
    console.print()
    if grid.title:
        console.print(f" {plain(grid.title)}", style="bold", soft_wrap=True)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1))
    for index, heading in enumerate(grid.headings):
        right = grid.figures and any(row[index].text[:1].isdigit() for row in grid.rows)
        table.add_column(
            Text(plain(heading)), justify="right" if right else "left", overflow="fold"
        )
    for row in grid.rows:
        table.add_row(*map(_text, row))
    console.print(table)


def _text(cell: Cell) -> Text:
    aside = f" ({plain(cell.aside)})" if cell.aside else ""
    return Text.assemble((plain(cell.text), STYLES[cell.tone]), (aside, "dim"))
