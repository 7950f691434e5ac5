"""Runs StreamCluster beside Apache Kafka, and prints a Markdown table. Needs a quiet machine."""

import argparse
import contextlib
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from confluent_kafka import KafkaException

from streamcluster_bench.errors import BenchmarkError
from streamcluster_bench.probes.machine import describe
from tools import kafka
from tools.cache import CACHE
from tools.compare import machine
from tools.compare.errors import CompareError
from tools.compare.keyed import DEFAULT_RATE, Keyed
from tools.compare.perf_test import PerfTest
from tools.compare.report import Report
from tools.compare.rounds import Rounds, say
from tools.compare.sides import STARTERS, TITLES, Side
from tools.compare.topics import wait_until_serving
from tools.compare.window import background_cores
from tools.compare.workload import Workload

_WORKLOADS = ["perf-test", "omb-keyed"]
_FULL_ROUNDS, _FULL_SECONDS = 3, 30
_QUIET_CORES = 0.05
_IDLE_SECONDS = 5


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.compare", description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="+", choices=_WORKLOADS, default=_WORKLOADS)
    add("--sides", nargs="+", choices=list(STARTERS), default=list(STARTERS))
    add("--rounds", type=int, default=_FULL_ROUNDS, help="for each side (%(default)s)")
    add("--seconds", type=float, default=_FULL_SECONDS, help="in each round (%(default)s)")
    add("--rate", type=int, help=f"of omb-keyed ({DEFAULT_RATE}, halved until both sides hold it)")
    add("--warm-passes", type=int, default=12, help="the most for each side (%(default)s)")
    add("--disk-gb", type=float, default=28, help="the most that perf-test writes (%(default)s)")
    add("--dir", type=Path, default=CACHE, help="a folder on the disk to measure (.cache)")
    add("--out", type=Path, default=CACHE / "compare.json", help="(.cache/compare.json)")
    arguments = parser.parse_args()
    for name in ["rounds", "seconds", "rate", "disk_gb"]:
        if (value := getattr(arguments, name)) is not None and not value > 0:
            parser.error(f"--{name.replace('_', '-')} must be more than 0")
    return arguments


def _check_noise(sides: list[Side], seconds: float, when: str, report: Report) -> None:
    if (cores := background_cores(sides, seconds)) > _QUIET_CORES:
        report.notes.append(
            f"The machine was not quiet {when}: other work kept {cores:.2f} cores busy, "
            "and is counted as broker CPU."
        )
        say(report.notes[-1])


def _run_workload(
    workload: Workload, name: str, sides: list[Side], arguments: argparse.Namespace, report: Report
) -> None:
    rounds = Rounds(workload, sides, arguments.seconds)
    for side in rounds.warm(arguments.warm_passes):
        report.notes.append(f"{TITLES[side]} was not seen to level off in the warm-up of {name}.")
    for entry in rounds.measure(arguments.rounds):
        report.entries.append(entry)
        arguments.out.write_text(report.json())


def _compare(arguments: argparse.Namespace, scratch: Path, running: contextlib.ExitStack) -> Report:
    broker_cpus, generator_cpus = machine.split_cpus()
    facts = describe(scratch, {"kafka": kafka.VERSION}).model_dump(by_alias=True, exclude_none=True)
    facts |= {"brokerCpus": sorted(broker_cpus), "generatorCpus": sorted(generator_cpus)}
    report = Report(
        list(dict.fromkeys(arguments.sides)), arguments.rounds, arguments.seconds, facts
    )
    if arguments.rounds < _FULL_ROUNDS or arguments.seconds < _FULL_SECONDS:
        report.notes.append(f"Under {_FULL_ROUNDS} rounds of {_FULL_SECONDS} s: not for quoting.")

    sides = []
    with machine.on_cpus(broker_cpus):
        for name in report.sides:
            sides.append(running.enter_context(STARTERS[name](scratch / name)))
            wait_until_serving(sides[-1])
            say(f"{TITLES[name]} serves at {sides[-1].bootstrap}; process ids {sides[-1].pids}")
    running.enter_context(machine.on_cpus(generator_cpus))
    machine.flush()
    _check_noise(sides, _IDLE_SECONDS, "at the start", report)
    report.idle_bytes = {side.name: side.largest_broker_bytes() for side in sides}

    disk_bytes = int(min(arguments.disk_gb * 1e9, shutil.disk_usage(scratch).free * 0.8))
    machine.touch_memory(disk_bytes)
    # First, because its many small requests warm the JVM far sooner than large ones.
    if "omb-keyed" in arguments.workloads:
        with Keyed(arguments.rate, scratch / "generator.log") as keyed:
            _run_workload(keyed, "omb-keyed", sides, arguments, report)
    if "perf-test" in arguments.workloads:
        perf_test = PerfTest(disk_bytes)
        _run_workload(perf_test, "perf-test", sides, arguments, report)
        if perf_test.was_cut_short:
            report.notes.append(f"A perf-test pass ended early, at {disk_bytes / 1e9:.3g} GB.")
    machine.flush()
    _check_noise(sides, _IDLE_SECONDS, "at the end", report)
    return report


def main() -> int:
    arguments = _arguments()
    if sys.platform != "linux":
        raise CompareError("the comparison reads Linux's CPU accounting, so it needs Linux")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kafka.classpath()
    for folder in (arguments.dir, arguments.out.parent):
        folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as running:
        scratch = running.enter_context(tempfile.TemporaryDirectory("", "compare-", arguments.dir))
        report = _compare(arguments, Path(scratch).resolve(), running)
    arguments.out.write_text(report.json())
    print(report.markdown())
    say(f"Every round is in {arguments.out}")
    return 0 if report.is_complete else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchmarkError, CompareError, kafka.KafkaError, KafkaException, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
