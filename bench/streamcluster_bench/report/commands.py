"""`streamcluster bench report` and `compare`: files in; a report and an exit code out."""

import re
import sys
from collections import Counter
from pathlib import Path

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.report.comparison import Tolerances, compare
from streamcluster_bench.report.comparison_text import as_csv, markdown, print_comparison
from streamcluster_bench.report.page import render, render_comparison
from streamcluster_bench.report.reading import STANDARD_INPUT, read_result
from streamcluster_bench.report.words import plain

PASSED, REGRESSED, COULD_NOT_RUN = 0, 1, 2
_STANDARD_OUTPUT = "-"
_WRITERS = {"html": render_comparison, "markdown": markdown, "csv": as_csv}
_SUFFIXES = {".html": "html", ".htm": "html", ".md": "markdown", ".csv": "csv"}
_AMOUNT = r"\s*([0-9]{1,9}(?:\.[0-9]+)?|\.[0-9]+)\s*"


def write_report(source: str, out: str | None) -> int:
    result = read_result(source)
    if out is None and source != STANDARD_INPUT:
        path = Path(source)
        out = str(path.with_name(re.sub(r"(\.json)?(\.gz)?$", "", path.name, count=1) + ".html"))
    write_out(render(result), out, [source])
    return PASSED


def write_comparison(
    sources: list[str], form: str | None, out: str | None, tolerances: Tolerances
) -> int:
    form = _format(form, out)
    if len(sources) < 2:
        raise BenchmarkError("give at least two results; the first is the baseline")
    if sources.count(STANDARD_INPUT) > 1:
        raise BenchmarkError("only one result can come from standard input")
    results = [read_result(source) for source in sources]
    comparison = compare(list(zip(_names(sources), results, strict=True)), tolerances)
    if form != "terminal":
        write_out(_WRITERS[form](comparison), out, sources)
    if form == "terminal" or out not in (None, _STANDARD_OUTPUT):
        print_comparison(comparison)
    if comparison.regressions:
        return REGRESSED
    if comparison.unmatched:
        unmatched = ", ".join(comparison.unmatched)
        raise BenchmarkError(f"{unmatched}: no judged figure in common with the baseline")
    return PASSED


def parse_tolerances(throughput: str | None, latency: str | None, floor: str | None) -> Tolerances:
    usual = Tolerances()
    return Tolerances(
        _amount("--tolerance", throughput, {"%": 0.01}, usual.throughput),
        _amount("--latency-tolerance", latency, {"%": 0.01}, usual.latency),
        _amount("--latency-floor", floor, {"ms": 1, "us": 0.001, "s": 1e3}, usual.latency_floor_ms),
    )


def _amount(flag: str, text: str | None, units: dict[str, float], default: float) -> float:
    """The unit is required: a bare 0.1 could be a tenth, or a tenth of a percent."""
    if text is None:
        return default
    match = re.fullmatch(rf"{_AMOUNT}({'|'.join(units)}|)\s*", text)
    if not match or (not match[2] and float(match[1])):
        raise BenchmarkError(f"{flag}: cannot read {text!r}; write it like 5{next(iter(units))}")
    return float(match[1]) * units.get(match[2], 0)


def _format(form: str | None, out: str | None) -> str:
    to_file = out not in (None, _STANDARD_OUTPUT)
    if form is None:
        form = _SUFFIXES.get(Path(out or "").suffix.lower(), "terminal")
    if form != "terminal" and form not in _WRITERS:
        raise BenchmarkError(f"--format: {form!r} is not terminal, html, markdown or csv")
    if form == "terminal" and to_file:
        raise BenchmarkError("--out needs --format html, markdown or csv, or a name that ends so")
    return form


def _names(sources: list[str]) -> list[str]:
    """Files' own names where those differ, else their paths, numbered if one is given twice."""
    names = ["standard input" if each == STANDARD_INPUT else Path(each).name for each in sources]
    if len(set(names)) == len(names):
        return names
    uses = Counter(sources)
    return [each if uses[each] == 1 else f"{each} ({n})" for n, each in enumerate(sources, 1)]


def write_out(text: str, out: str | None, sources: list[str]) -> None:
    if out is None or out == _STANDARD_OUTPUT:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
        return
    path = Path(out)
    try:
        if path.is_file() and any(Path(each).exists() and path.samefile(each) for each in sources):
            raise BenchmarkError(f"{out} is one of the results; give --out another name")
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise BenchmarkError(f"cannot write {out}: {str(error.strerror).lower()}") from None
    print(f"Wrote {plain(out)}", file=sys.stderr)
