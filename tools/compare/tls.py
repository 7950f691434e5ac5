"""What TLS costs the brokers: `python -m tools.compare.tls`.

Two clusters take turns under the same load. One has TLS for its clients and between its brokers.
"""

import argparse
import contextlib
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from streamcluster_bench.result import Result
from streamcluster_cli.local.process import COMMAND
from tools.compare import machine
from tools.compare.errors import CompareError
from tools.compare.sides import Side, streamcluster

_SPECS: dict[str, dict[str, object]] = {
    "plain": {},
    "tls": {"listeners": [{"name": "tls", "tls": True}]},
}
# Changes to the perf-test preset, and the records in a round.
_SHAPES = {
    "perf-test: 64 KiB batches": ({}, 1_500_000),
    "1 KiB batches": ({"batchSize": "1Ki", "partitionFetchSize": "16Ki"}, 100_000),
}
_ACTIONS = ("produce", "consume")
_RUN_SECONDS = 300

# By shape, action and side.
Figures = dict[tuple[str, str, str], list[float]]


def _run(side: Side, settings: dict[str, str], records: int) -> Result:
    out = side.directory.with_suffix(".json")
    sized = {"records": records, "warmupRecords": max(records // 10, 1), "rounds": 1}
    command = [*COMMAND, "bench", "run", "perf-test", "--driver=columnar", "--wait=60s"]
    command += [f"--bootstrap={side.bootstrap}", f"--out={out}"]
    command += [f"--set={name}={value}" for name, value in (settings | sized).items()]
    command += [f"--credentials={each}" for each in side.directory.glob("credentials/*")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=_RUN_SECONDS)
    if done.returncode:
        raise CompareError(f"a run on {side.directory.name} failed:\n{done.stdout}{done.stderr}")
    return Result.model_validate_json(out.read_text())


def measure(sides: dict[str, Side], rounds: int, scale: float) -> Figures:
    figures: Figures = {}
    for number in range(rounds):
        for shape, (settings, records) in _SHAPES.items():
            # Neither side always runs after the other.
            for name in sorted(sides, reverse=bool(number % 2)):
                print(f"round {number + 1}, {shape}, {name}", file=sys.stderr)
                result = _run(sides[name], settings, max(round(records * scale), 1))
                if not result.security or result.security.tls != (name == "tls"):
                    raise CompareError(f"the run on {name} used {result.security}")
                for action in _ACTIONS:
                    if not (figure := getattr(result, action).records_per_broker_cpu_second):
                        raise CompareError("a round was too short to measure; raise --scale")
                    figures.setdefault((shape, action, name), []).append(figure)
    return figures


def table(figures: Figures) -> str:
    def cell(values: list[float]) -> str:
        return f"{statistics.median(values):,.0f} ({min(values):,.0f} to {max(values):,.0f})"

    lines = [
        "| Records per broker CPU-second: median (range) | Plain | TLS | TLS ÷ plain |",
        "|---|---:|---:|---:|",
    ]
    for shape, action in dict.fromkeys(key[:2] for key in figures):
        plain, tls = (figures[shape, action, name] for name in _SPECS)
        ratio = statistics.median(tls) / statistics.median(plain)
        lines.append(f"| {shape}, {action} | {cell(plain)} | {cell(tls)} | {ratio:.2f} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make compare-tls", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="for each side and shape")
    parser.add_argument("--scale", type=float, default=1, help="multiplies a round's records")
    parser.add_argument("--dir", type=Path, help="where the brokers' temporary folder goes")
    options = parser.parse_args()
    if options.rounds < 1 or not options.scale > 0:
        parser.error("--rounds and --scale must be above 0")
    broker_cpus, generator_cpus = machine.split_cpus()
    with contextlib.ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory(dir=options.dir)))
        with machine.on_cpus(broker_cpus):
            sides = {
                name: held.enter_context(streamcluster(folder / name, spec))
                for name, spec in _SPECS.items()
            }
        with machine.on_cpus(generator_cpus):
            print(table(measure(sides, options.rounds, options.scale)))


if __name__ == "__main__":
    try:
        main()
    except CompareError as error:
        sys.exit(str(error))
