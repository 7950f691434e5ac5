"""Random runs in bulk, and the replay of one."""

import logging
import multiprocessing
from collections import Counter
from collections.abc import Iterable

from tests.simulation import keyed_load
from tests.simulation.random_run import Nemesis, make_cluster, run_faults
from tests.simulation.reshaper import Reshaper
from tests.simulation.transaction_load import EFFECTS


def attempt(seed: int) -> tuple[int, Counter, str | None]:
    cluster = make_cluster(seed)
    try:
        run_faults(cluster)
    except Exception as error:
        return seed, Counter(), f"{type(error).__name__}: {error}"[:200]
    return seed, cluster.counts + Counter(steps=cluster.scheduler.steps), None


def missing_from(counts: Counter) -> list[str]:
    """A run in which one of these never happened has shown less than it claims."""
    faults = (f"fault: {kind.replace('_', ' ')}" for kind in Nemesis.WEIGHTS)
    requests = (f"request: {kind.replace('_', ' ')}" for kind in Reshaper.WEIGHTS)
    effects = "records acknowledged", "elections", "replicas moved", "forgotten brokers returned"
    return [
        name
        for name in (*effects, *EFFECTS, *keyed_load.EFFECTS, *faults, *requests)
        if not counts[name]
    ]


def run_many(seeds: range, jobs: int) -> int:
    counts, failed = Counter(), 0
    with multiprocessing.get_context("fork").Pool(jobs, logging.disable) as pool:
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
    return int(bool(failed or missing))


def run_to_first_failure(seeds: Iterable[int]) -> int:
    logging.disable()
    for seed, _, problem in map(attempt, seeds):
        if problem:
            print(f"seed {seed}: {problem}")
            return 1
    return 0


def replay(seed: int) -> None:
    cluster = make_cluster(seed)
    standard = vars(logging.makeLogRecord({}))

    class Printer(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            fields = {name: value for name, value in vars(record).items() if name not in standard}
            now, process = cluster.scheduler.now, cluster.scheduler.running
            node = process.shard.node_id if record.name.startswith("streamcluster") else ""
            print(f"{now:7.3f} {node:>4}  {record.getMessage()} {fields or ''}")

    logging.basicConfig(level=logging.DEBUG, handlers=[Printer()])
    run_faults(cluster)
