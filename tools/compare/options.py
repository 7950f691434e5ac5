"""The comparison's command line."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.cache import CACHE
from tools.compare.command import positive
from tools.compare.sides import OURS, TITLES

FULL_ROUNDS, FULL_SECONDS = 3, 30
_FULL = {"sides": list(TITLES), "rounds": FULL_ROUNDS, "seconds": FULL_SECONDS, "warm_passes": 8}
_QUICK = {"sides": [OURS], "rounds": 1, "seconds": 5, "warm_passes": 0}


@dataclass
class Options:
    workloads: list[str]
    sides: list[str]
    quick: bool
    rounds: int
    seconds: float
    rate: int | None
    paced_rate: int | None
    warm_passes: int
    disk_gb: float
    dir: Path
    out: Path
    write_docs: bool
    docs: Path

    @property
    def is_full_length(self) -> bool:
        return self.rounds >= FULL_ROUNDS and self.seconds >= FULL_SECONDS


def parse(workloads: Sequence[str], arguments: Sequence[str] | None = None) -> Options:
    parser = argparse.ArgumentParser(
        prog="python -m tools.compare",
        description="Measures StreamCluster beside Apache Kafka, on a quiet machine. "
        "Exits with 1 if a target is missed or a workload fails.",
    )
    add = parser.add_argument
    add("--workloads", nargs="+", choices=workloads, default=workloads)
    add("--sides", nargs="+", choices=list(TITLES))
    add("--quick", action="store_true", help="to profile: our side, 5 s, no warm-up or search")
    add("--rounds", type=positive(int), help=f"for each side ({FULL_ROUNDS})")
    add("--seconds", type=positive(float), help=f"in each round ({FULL_SECONDS})")
    add("--rate", type=positive(int), help="of omb-keyed, in place of the search")
    add("--paced-rate", type=positive(int), help="of latency and flush, in place of half Kafka's")
    add("--warm-passes", type=int, help=f"the most for a cold JVM ({_FULL['warm_passes']})")
    add("--disk-gb", type=positive(float), default=50, help="the most that a pass writes (50)")
    add("--dir", type=Path, default=CACHE, help="a folder on the disk to measure (.cache)")
    add("--out", type=Path, default=CACHE / "compare.json", help="the Markdown goes beside it")
    add(
        "--write-docs",
        action=argparse.BooleanOptionalAction,
        help="rewrite the measured rows in --docs (by default after full-length rounds of both "
        "sides, warmed, at no fixed rate)",
    )
    add("--docs", type=Path, default=CACHE.parent / "docs/performance.md", help="the page")
    given = vars(parser.parse_args(arguments))
    for name, default in (_QUICK if given["quick"] else _FULL).items():
        given[name] = default if given[name] is None else given[name]
    options = Options(**given)
    options.workloads = [name for name in workloads if name in options.workloads]
    options.sides = [name for name in TITLES if name in options.sides]
    has_both = len(options.sides) == len(TITLES)
    if options.warm_passes < 0:
        parser.error("--warm-passes must be 0 or more")
    if options.out.suffix == ".md":
        parser.error("--out names the JSON report; the Markdown one is written beside it")
    if options.write_docs and not has_both:
        parser.error("--write-docs needs both sides")
    if given["write_docs"] is None:
        departs = options.quick or options.rate or options.paced_rate or not options.warm_passes
        options.write_docs = has_both and options.is_full_length and not departs
    return options
