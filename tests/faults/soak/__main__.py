"""Inflicts one real fault after another under acks=all load, and judges the history.

After each fault every replica is whole again before the next begins, so only one ever lacks data.
Restarts would hide a leak, so the faults that restart all brokers come first, and from then on one
broker suffers only those that leave its processes running.
"""

import argparse
import math
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from tests.faults import sandbox
from tests.faults.disk import MIB
from tests.faults.rig import BROKERS, Rig, others
from tests.faults.soak.mischief import KINDS, Mischief
from tests.faults.soak.verdict import Report
from tests.faults.soak.watcher import Watcher
from tests.harness.load import Load
from tests.harness.replicas import (
    start_load,
    start_native_load,
    start_transactions,
    wait_for_equal_logs,
)

# Small segments, so that logs roll during the run.
TOPICS = {
    "default": {"segment.bytes": MIB},
    "flushed": {"segment.bytes": MIB, "flush.messages": 1},
}
NATIVE_TOPIC = "native"
TRANSACTIONAL_TOPIC = "transactional"
MINUTES_FOR_EACH_KILL_ALL = 4


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tests.faults.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32), help="of the faults")
    parser.add_argument("--rate", type=int, default=300, help="records a second on each topic")
    parser.add_argument("--shards", type=int, default=2)
    parser.add_argument("--faults", nargs="+", choices=KINDS, default=list(KINDS), metavar="KIND")
    return parser.parse_args()


def shuffled_rounds(kinds: list[str], chance: random.Random) -> Iterator[str]:
    """Every kind comes once before any comes again."""
    while kinds:
        yield from chance.sample(kinds, len(kinds))


def inflict_faults(
    rig: Rig, loads: list[Load], watcher: Watcher, report: Report, options: argparse.Namespace
) -> None:
    chance, seconds = random.Random(options.seed), options.minutes * 60
    # The store is away for a minute once in a run of the full length.
    mischief = Mischief(rig, loads, chance, min(60, seconds / 15))
    spared, began = chance.choice(BROKERS), time.monotonic()

    def inflict(kind: str, victims: list[int]) -> None:
        victim = chance.choice(victims)
        print(f"{time.monotonic() - began:6.1f} s  {kind}, broker {victim}", flush=True)
        assert rig.running() == list(BROKERS), "a broker ended by itself"
        KINDS[kind].inflict(mischief, victim)
        report.faults[kind] += 1
        ended = set(BROKERS) - set(rig.running())
        assert ended <= KINDS[kind].ends(victim), f"brokers {ended} are down after {kind}"
        rig.wait_whole()
        for load in loads:
            load.wait_for_progress(options.rate // 2)

    for load in loads:
        load.wait_for_progress(options.rate)
    if "kill-all" in options.faults:
        for _ in range(math.ceil(options.minutes / MINUTES_FOR_EACH_KILL_ALL)):
            inflict("kill-all", [spared])
    print(f"broker {spared} is not restarted from here on", flush=True)
    watcher.spare(spared)
    for kind in shuffled_rounds([kind for kind in options.faults if kind != "kill-all"], chance):
        if time.monotonic() > began + seconds:
            break
        inflict(kind, others(spared) if KINDS[kind].ends(spared) else list(BROKERS))


def soak(folder: Path, report: Report, options: argparse.Namespace) -> None:
    disk_bytes = 256 * MIB + int(options.minutes * 60 * options.rate * (len(TOPICS) + 2) * 500)
    with Rig(folder, options.shards, disk_bytes=disk_bytes) as rig, ExitStack() as held:
        rig.start_all()
        pace = {"rate": options.rate, "tick_seconds": 0.04}
        loads = [held.enter_context(start_load(rig, c, t, **pace)) for t, c in TOPICS.items()]
        native = start_native_load(rig, TOPICS["default"], NATIVE_TOPIC, **pace)
        loads.append(held.enter_context(native))
        transactions = start_transactions(rig, TOPICS["default"], TRANSACTIONAL_TOPIC, **pace)
        loads.append(held.enter_context(transactions))
        try:
            with Watcher(rig, report) as watcher:
                inflict_faults(rig, loads, watcher, report, options)
            for load in loads:
                found = [*load.finish(), *load.errors]
                report.problems += [f"{load.topic}: {problem}" for problem in found[:20]]
                wait_for_equal_logs(rig, load.topic)
        finally:
            report.acknowledged = {load.topic: len(load.history.acknowledged) for load in loads}
            report.commits = transactions.history.count(committed=True)
            report.aborts = transactions.history.count(committed=False)


def main() -> int:
    options = parse_options()
    try:
        sandbox.enter()
    except sandbox.UnsuitableMachineError as error:
        sys.exit(f"soak: {error}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="streamcluster-soak-"))
    report = Report(Counter(dict.fromkeys(options.faults, 0)), dict.fromkeys(TOPICS, 0))
    print(f"seed {options.seed}, {options.minutes:g} minutes, logs in {folder}", flush=True)
    try:
        soak(folder, report, options)
    except KeyboardInterrupt:
        shutil.rmtree(folder)
        return 130
    except Exception as error:
        traceback.print_exc()
        report.problems.append(f"the run broke off: {error!r}")
    print(report.describe())
    if report.failures():
        print(f"the brokers' logs are kept in {folder}")
        return 1
    shutil.rmtree(folder)
    print("passed: no anomaly")
    return 0


if __name__ == "__main__":
    sys.exit(main())
