"""How the comparison with Apache Kafka rewrites its tables in the docs."""

import pytest

from tools.compare import names, options
from tools.compare.errors import CompareError
from tools.compare.page import rewritten, tables_in
from tools.compare.report import Report, Sample
from tools.compare.sides import KAFKA, OURS
from tools.compare.targets import MEMORY

EMPTY = """Before.
<!-- compare: targets -->
<!-- compare: end of targets -->
| Between | them |
<!-- compare: detail -->
<!-- compare: end of detail -->
After.
"""


def after_run(
    page: str, phase: str, ours: float, our_mib: float = 40, their_mib: float = 1000
) -> str:
    figures = {names.RATE: (ours, 100), names.MEMORY: (our_mib, their_mib)}
    samples = [
        Sample(phase, figure, side, value * share)
        for figure, values in figures.items()
        for side, value in zip((OURS, KAFKA), values, strict=True)
        for share in (0.5, 1, 2)
    ]
    return rewritten(page, Report([OURS, KAFKA], 3, 30, {}, samples=samples).tables(), "Caption.")


def test_only_what_stands_between_the_markers_changes():
    page = after_run(EMPTY, names.FLUSH, 300)
    assert page.startswith("Before.\n<!--") and page.endswith("-->\nAfter.\n")
    assert "-->\n| Between | them |\n<!--" in page
    assert f"| {names.FLUSH}: records/s | 300 | 100 | 3.00 | ≥ 2 | ≥ 5 | met |" in page
    assert after_run(page, names.FLUSH, 300) == page


def test_a_run_of_some_rows_keeps_the_others_in_their_order():
    page = after_run(after_run(EMPTY, names.FLUSH, 300), names.COLUMNAR, 700)
    again = after_run(page, names.COLUMNAR, 110)
    assert "700" in page and "700" not in again
    assert list(tables_in(again).detail) == [names.COLUMNAR, names.FLUSH]
    assert again == after_run(after_run(EMPTY, names.COLUMNAR, 110), names.FLUSH, 300)


def test_the_memory_row_spans_the_kept_loads():
    page = after_run(EMPTY, names.FLUSH, 300, our_mib=250, their_mib=600)
    page = after_run(page, names.COLUMNAR, 300)
    assert tables_in(page).targets[MEMORY.measure][:3] == ["500", "2,000", "0.25"]
    page = after_run(page, names.FLUSH, 300)
    assert tables_in(page).targets[MEMORY.measure][:3] == ["80", "2,000", "0.040"]


@pytest.mark.parametrize("page", ["", EMPTY + EMPTY, "\n".join(reversed(EMPTY.splitlines()))])
def test_a_page_without_sound_markers_is_refused(page):
    with pytest.raises(CompareError, match="once each"):
        after_run(page, names.FLUSH, 300)


def test_the_real_page_can_be_rewritten():
    page = options.parse([], []).docs.read_text()
    assert names.FLUSH in tables_in(after_run(page, names.FLUSH, 300)).detail
