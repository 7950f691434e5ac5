"""Runs the ladder preset on each system in turn, and prints one table of end-to-end latencies."""

import argparse
import contextlib
import itertools
import math
from collections.abc import Iterator
from pathlib import Path

from streamcluster_bench.probes.machine import cpuset
from streamcluster_bench.result import Result, Step, Verdict
from tools.cache import CACHE
from tools.compare import bench, command, machine, memory
from tools.compare.rounds import say
from tools.ladder import table
from tools.ladder.systems import SYSTEMS, System

_TOUCHED_BYTES = 3 << 30
_PRIMING = {"rate": 20_000, "linger": "0s", "warmup": "0s", "flush": "never"}
_PRIMING_STEPS = 10
_LONGEST_PRIMING_SECONDS = 60


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make ladder", description=__doc__)
    add = parser.add_argument
    add("--systems", nargs="+", choices=list(SYSTEMS), default=list(SYSTEMS))
    add(
        "--seconds",
        type=command.positive(float),
        default=2,
        help="caps each step's warm-up, and its measuring; inf for none (default: 2)",
    )
    add("--rates", nargs="+", type=command.positive(int), help="in place of the preset's")
    add("--linger", help="for the brokers' client, in place of the preset's 10ms")
    add("--polling", choices=["events", "busy"], default="events", help="of the brokers' client")
    add("--dir", type=Path, default=CACHE, help="where the data's temporary folder goes")
    add("--out", type=Path, default=CACHE / "ladder", help="the folder for each system's result")
    return parser.parse_args()


def _climb(system: System, out: Path, arguments: argparse.Namespace, target: str) -> Result:
    fields: dict[str, object] = {"driver": system.driver}
    if arguments.seconds < math.inf:
        fields["timeCap"] = f"{arguments.seconds:f}s"
    if arguments.rates:
        fields["rates"] = arguments.rates
    if system.side:
        fields["polling"] = arguments.polling
        fields |= {"linger": arguments.linger} if arguments.linger else {}
    machine.flush()
    memory.touch(_TOUCHED_BYTES)
    say(f"Measuring {system.title}")
    return bench.run("ladder", fields, out, target)


@contextlib.contextmanager
def _target(side: str | None, scratch: Path, seconds: float) -> Iterator[str]:
    """The option that tells the benchmark where to go. One system runs at a time."""
    if side is None:
        yield f"--folder={scratch}"
        return
    with command.serving(side, scratch, brokers=1) as serving:
        target = f"--bootstrap={serving.bootstrap}"
        # Many small requests, since the ladder's own are too few to warm a JVM.
        length = f"{min(seconds * _PRIMING_STEPS, _LONGEST_PRIMING_SECONDS):f}s"
        say(f"Warming {side}")
        fields = {**_PRIMING, "driver": "columnar", "duration": length}
        bench.run("ladder", fields, scratch / "priming.json", target)
        yield target


def _notes(results: dict[System, Result], seconds: float) -> Iterator[str]:
    records = next(iter(results.values())).settings["records"]
    cap = f", or for {seconds:g} s if that is less" if seconds < math.inf else ""
    yield f"Each step warms up, and is then measured, for {records:,} messages{cap}."
    for settings in [result.settings for system, result in results.items() if system.side][:1]:
        yield (
            f"The brokers' client is the columnar one, with `polling: {settings['polling']}` and "
            f"a linger of {settings['linger']}, which is part of every latency. Aeron and "
            "Chronicle Queue send each message at once, and their threads never sleep."
        )
    environments = [result.environment for result in results.values()]
    versions = {name: each for found in environments for name, each in found.versions.items()}
    listed = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield f"{len(cpuset())} CPUs ({environments[0].cpu_model}); {listed}."


def main() -> int:
    arguments = _arguments()
    arguments.out.mkdir(parents=True, exist_ok=True)
    chosen = [name for name in SYSTEMS if name in arguments.systems]
    results: dict[System, Result] = {}
    failures: list[str] = []
    with command.scratch_folder(arguments.dir) as scratch:
        for side, names in itertools.groupby(chosen, lambda name: SYSTEMS[name].side):
            with command.noting(failures), _target(side, scratch, arguments.seconds) as target:
                for name in names:
                    with command.noting(failures):
                        system, out = SYSTEMS[name], arguments.out / f"{name}.json"
                        results[system] = _climb(system, out, arguments, target)
    steps: dict[System, list[Step]] = {
        system: table.steps_of(result) for system, result in results.items()
    }
    notes = [*_notes(results, arguments.seconds)] if results else []
    notes += [f"**Not measured:** {failure}" for failure in failures]
    print(*table.markdown(steps), "", *(f"- {note}" for note in notes), sep="\n")
    say(f"Each system's result is in {arguments.out}")
    is_lossy = any(result.verdict is Verdict.RECORDS_LOST for result in results.values())
    return int(is_lossy or bool(failures))


if __name__ == "__main__":
    command.run(main)
