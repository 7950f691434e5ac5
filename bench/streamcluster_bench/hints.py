"""Suggests the name that a misspelt one was meant to be."""

import difflib
from collections.abc import Iterable


def nearest(name: object, known: Iterable[str], likeness: float = 0.6) -> str | None:
    folded = {each.lower(): each for each in known}
    near = difflib.get_close_matches(str(name).lower(), folded, n=1, cutoff=likeness)
    return folded[near[0]] if near else None


def hint(name: object, known: Iterable[str]) -> str:
    """The end of an error message."""
    near = nearest(name, known)
    return f"; did you mean {near}?" if near else ""
