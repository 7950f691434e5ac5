"""Rewrites the tables that stand between markers in the performance page."""

from tools.compare import names
from tools.compare.errors import CompareError
from tools.compare.sides import TITLES
from tools.compare.tables import NO_FIGURE, Tables, highest_in, target_cells
from tools.compare.targets import MEMORY


def _split(page: str, block: str) -> tuple[str, str, str]:
    """What stands up to the block's first marker, between the two, and from the second on."""
    begin, end = f"<!-- compare: {block} -->", f"<!-- compare: end of {block} -->"
    if page.count(begin) != 1 or page.count(end) != 1 or page.index(end) < page.index(begin):
        raise CompareError(f"the page must have {begin} and then {end}, once each")
    start, stop = page.index(begin) + len(begin), page.index(end)
    return page[:start], page[start:stop], page[stop:]


def tables_in(page: str) -> Tables:
    return Tables.parse(_split(page, "targets")[1], _split(page, "detail")[1])


def rewritten(page: str, measured: Tables, caption: str) -> str:
    """Rows that were not measured stay as they are."""
    kept = tables_in(page)
    tables = Tables(kept.targets | measured.targets, kept.detail | measured.detail)
    if MEMORY.measure in measured.targets and kept.detail.keys() - measured.detail.keys():
        tables.targets[MEMORY.measure] = target_cells(MEMORY, _largest_brokers(tables))
    blocks = {"targets": tables.targets_text(), "detail": f"{tables.detail_text()}\n\n{caption}"}
    for block, text in blocks.items():
        before, _, after = _split(page, block)
        page = f"{before}\n\n{text}\n\n{after}"
    return page


def _largest_brokers(tables: Tables) -> dict[str, list[float]]:
    """The memory target spans every load, the kept ones too."""
    rows = [
        cells for phase in tables.detail.values() for cells in phase if cells[0] == names.MEMORY
    ]
    return {
        side: sorted(highest_in(cells[column]) for cells in rows if cells[column] != NO_FIGURE)[-1:]
        for column, side in enumerate(TITLES, 1)
    }
