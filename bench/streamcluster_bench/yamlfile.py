"""Reads the YAML that users write, and says in one line what is wrong with it."""

import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import yaml

from streamcluster_bench.errors import BenchmarkError

_LARGEST_FILE = 4 << 20
_MISPLACED_NO_BREAK_SPACE = re.compile(r" *(-|[^#:]*:)?\xa0")


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def as_text(self, node: yaml.Node) -> object:
        return self.construct_scalar(cast(yaml.ScalarNode, node))


# Numbers stay text until their field reads them, since YAML 1.1 takes 0100 for 64 and 1:30 for 90.
for _kind in ("int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", _Loader.as_text)


def documents(path: Path) -> list[object]:
    """Without the empty ones."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise BenchmarkError(str(error.strerror).lower()) from None
    if len(content) > _LARGEST_FILE:
        raise BenchmarkError("too large to be a workload")
    with _explained():
        return [each for each in yaml.load_all(content, _Loader) if each is not None]


def value(text: str) -> object:
    with _explained():
        return yaml.load(text, _Loader)


@contextmanager
def _explained() -> Iterator[None]:
    """Quotes no line of the file, which may hold a password."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        raise BenchmarkError(_cause(error)) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BenchmarkError(f"not YAML text: {str(error).splitlines()[0]}") from None


def _cause(error: yaml.MarkedYAMLError) -> str:
    mark, problem = error.problem_mark, str(error.problem)
    if not mark:
        return problem
    # The parser stumbles only on a later line, and the character cannot be seen.
    for number, line in enumerate((mark.buffer or "").splitlines()[: mark.line + 1], 1):
        if _MISPLACED_NO_BREAK_SPACE.match(line):
            return f"line {number}: has a no-break space; replace it with a plain one"
    if r"'\t'" in problem:
        problem = "has a tab; YAML needs spaces"
    elif "alias" in problem or " tag " in problem:  # it would quote the value
        problem = "a value that starts with * or ! needs quotes"
    return f"line {mark.line + 1}: {problem}"
