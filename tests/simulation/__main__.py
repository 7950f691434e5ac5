"""Runs many seeds, or replays one with the brokers' logs: python -m tests.simulation --help"""

import argparse
import logging
import multiprocessing
import os
import sys
import traceback
from collections import Counter

from tests.simulation.random_run import Nemesis, make_cluster, run_faults


def attempt(seed: int) -> tuple[int, Counter, str | None]:
    cluster = make_cluster(seed)
    try:
        run_faults(cluster)
    except Exception as error:
        return seed, Counter(), "".join(traceback.format_exception_only(error)).strip()[:300]
    return seed, cluster.counts + Counter(steps=cluster.scheduler.steps), None


def missing_from(counts: Counter) -> list[str]:
    """A run in which one of these never happened has shown less than it claims."""
    faults = (f"fault: {kind.replace('_', ' ')}" for kind in Nemesis.WEIGHTS)
    return [name for name in ("records acknowledged", "elections", *faults) if not counts[name]]


def run_many(seeds: range, jobs: int) -> int:
    logging.disable()
    counts, failed = Counter(), 0
    with multiprocessing.Pool(jobs) as pool:
        for seed, more, problem in pool.imap_unordered(attempt, seeds, chunksize=5):
            counts += more
            if problem:
                failed += 1
                print(f"seed {seed}: {problem}", flush=True)
    for name, count in sorted(counts.items()):
        print(f"{count:>12,}  {name}")
    if missing := missing_from(counts):
        print(f"never happened: {', '.join(missing)}")
    print(f"{len(seeds) - failed} passed, {failed} failed")
    return bool(failed or missing)


def replay(seed: int) -> int:
    cluster = make_cluster(seed)

    class Printer(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            standard = vars(logging.makeLogRecord({}))
            fields = {name: value for name, value in vars(record).items() if name not in standard}
            now, process = cluster.scheduler.now, cluster.scheduler.running
            node = process.shard.node_id if record.name.startswith("streamcluster") else ""
            print(f"{now:7.3f} {node:>4}  {record.getMessage()} {fields or ''}")

    logging.basicConfig(level=logging.DEBUG, handlers=[Printer()])
    run_faults(cluster)
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.simulation")
    parser.add_argument("--seeds", type=int, default=10_000, help="how many to run")
    parser.add_argument("--first", type=int, default=0, help="the seed to begin with")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--replay", type=int, metavar="SEED", help="run one, and show all it does")
    options = parser.parse_args()
    if options.replay is not None:
        sys.exit(replay(options.replay))
    sys.exit(run_many(range(options.first, options.first + options.seeds), options.jobs))
