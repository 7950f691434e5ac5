"""`streamcluster bench run`, as the comparisons call it."""

import json
import statistics
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from streamcluster_bench.result import Result
from streamcluster_cli.local.process import COMMAND
from tools.compare.errors import CompareError


def command(preset: str, fields: Mapping[str, object], out: Path) -> list[str]:
    settings = [f"--set={name}={json.dumps(value)}" for name, value in fields.items()]
    return [*COMMAND, "bench", "run", preset, f"--out={out}", *settings]


def result_in(out: Path, what: str, printed: str) -> Result:
    if not out.exists():
        cause = "".join(printed.strip().splitlines()[-1:]).removeprefix("error: ")
        raise CompareError(f"{what} could not run: {cause}")
    return Result.model_validate_json(out.read_text())


def run(preset: str, fields: Mapping[str, object], out: Path, *options: str) -> Result:
    """Whatever the verdict. It is also written to `out`. A --set in `options` wins."""
    out.unlink(missing_ok=True)
    done = subprocess.run([*command(preset, fields, out), *options], capture_output=True, text=True)
    return result_in(out, f"{preset} with {fields['driver']}", done.stderr)


def with_spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"
