"""Markdown tables, printed a row at a time."""

import statistics
from collections.abc import Sequence


def heading(caption: str, *columns: str) -> None:
    print(f"\n{caption}\n")
    row(*columns)
    print("|---" + "|---:" * (len(columns) - 1) + "|")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def spread(values: Sequence[float], digits: int = 0) -> str:
    """The median, with the lowest and the highest."""
    median, low, high = (f"{f(values):,.{digits}f}" for f in (statistics.median, min, max))
    return f"{median} ({low} to {high})" if len(values) > 1 else median
