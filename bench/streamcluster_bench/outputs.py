"""Where a run's result goes besides the terminal."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.result import Result

_LONGEST_ERROR = 600  # characters; even escaped, it fits a pod's 4 KiB termination message


def _omb(result: Result) -> str:
    from streamcluster_bench.report.omb import omb_json

    return omb_json(result)


def _page(result: Result) -> str:
    from streamcluster_bench.report.page import render

    return render(result)


@dataclass(frozen=True)
class Outputs:
    out: Path | None = None
    summary: Path | None = None
    omb_out: Path | None = None
    report: Path | None = None

    def check(self, inputs: list[Path]) -> None:
        """Fails before the run instead of after it, and leaves an earlier result as it is."""
        taken = {path.resolve(): "-f" for path in inputs}
        for flag, path, _ in self._files():
            if path.is_fifo() or path.is_char_device():
                continue
            if (other := taken.setdefault(path.resolve(), flag)) != flag:
                raise BenchmarkError(f"{other} and {flag} both name {path}")
            with _writing(path):
                existed = path.exists() or path.is_symlink()
                path.open("a").close()
                if not existed:
                    path.unlink()

    def write(self, result: Result) -> None:
        """One file that cannot be written does not cost the others."""
        failures = []
        for _, path, render in self._files():
            try:
                _write(path, render(result))
            except BenchmarkError as error:
                failures.append(str(error))
        if failures:
            raise BenchmarkError("; ".join(failures))

    def note_failure(self, message: str, inputs: list[Path]) -> None:
        if self.summary and self.summary.resolve() not in {path.resolve() for path in inputs}:
            with contextlib.suppress(BenchmarkError):
                _write(self.summary, json.dumps({"error": message[:_LONGEST_ERROR]}))

    def _files(self) -> list[tuple[str, Path, Callable[[Result], str]]]:
        files: list[tuple[str, Path | None, Callable[[Result], str]]] = [
            ("--summary", self.summary, lambda result: result.summary().to_json()),
            ("--out", self.out, lambda result: result.to_json(indent=2)),
            ("--omb-out", self.omb_out, _omb),
            ("--report", self.report, _page),
        ]
        return [(flag, path, render) for flag, path, render in files if path]


def _write(path: Path, text: str) -> None:
    # In place: a pod's termination log is a mounted file, which cannot be replaced.
    with _writing(path):
        path.write_text(f"{text}\n", encoding="utf-8")


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BenchmarkError(f"cannot write {path}: {str(error.strerror).lower()}") from None
