"""Writes and compiles the Python source of a generated function."""

import linecache
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Source:
    """Nothing from a peer is ever written here: only names and numbers from declarations."""

    def __init__(self, title: str, helpers: dict[str, object]) -> None:
        self.title = title
        self._globals = dict(helpers)
        self._lines: list[str] = []
        self._depth = 0
        self._names = 0

    def line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text + "\n")

    @contextmanager
    def block(self, opening: str) -> Iterator[None]:
        self.line(opening + ":")
        self._depth += 1
        yield
        self._depth -= 1

    def name(self, hint: str) -> str:
        """A name that is not yet in use."""
        self._names += 1
        return f"{hint}_{self._names}"

    def constant(self, value: object, hint: str) -> str:
        name = self.name(hint)
        self._globals[name] = value
        return name

    def compile(self, function: str) -> Any:
        filename = f"<{self.title}>"
        # Tracebacks and `inspect.getsource` can then show the generated lines.
        linecache.cache[filename] = (0, None, self._lines, filename)
        exec(compile("".join(self._lines), filename, "exec"), self._globals)
        return self._globals[function]
